use super::{Machine, millis};
use crate::sys::fake::INIT;
use crate::testing::{cpu, ms};
use crate::{Counter, ErrorKind, Sampler};
use std::time::Duration;

fn spinner(cores: u32) -> (Machine, u32, Counter) {
    let machine = Machine::new();
    let pid = machine.world().spawn(INIT, "spin", cores);
    let counter = machine.build(Counter::builder(pid)).unwrap();
    (machine, pid, counter)
}

#[test]
fn polling_every_10_ms_gives_nothing_and_then_a_fresh_reading_every_250() {
    let (machine, pid, mut counter) = spinner(1);
    let mut seen = Vec::new();
    for step in 1..=75 {
        machine.world().get(pid).cores = if step <= 25 {
            1
        } else if step <= 50 {
            2
        } else {
            0
        };
        machine.world().pass(ms(10));
        seen.push(counter.usage().unwrap().map(|usage| usage.percent_of_core()));
    }
    let expected = [vec![None; 24], vec![Some(100.0); 25], vec![Some(200.0); 25], vec![Some(0.0)]];
    assert_eq!(seen, expected.concat());
}

#[test]
fn a_clock_that_has_not_moved_gives_no_reading() {
    let (machine, pid, _) = spinner(1);
    let mut counter = machine.build(Counter::builder(pid).min_interval(Duration::ZERO)).unwrap();
    assert!(counter.usage().unwrap().is_none());
    let sample = counter.sample().unwrap();
    assert_eq!(sample.usage_since(&sample).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn nothing_jumps_where_32_bit_times_and_clocks_would_wrap() {
    let (machine, pid, mut counter) = spinner(1);
    machine.world().burn(pid, cpu(429_400, 0));
    machine.world().now = ms(u32::MAX.into()) - ms(100);
    counter.usage().unwrap();
    assert_eq!(machine.read_after(ms(500), &mut counter).unwrap().percent_of_core(), 100.0);
}

#[test]
fn sleep_of_the_machine_is_left_out_and_marked() {
    let (machine, _, mut counter) = spinner(1);
    machine.world().asleep += ms(3_600_000);
    let usage = machine.read_after(ms(500), &mut counter).unwrap();
    assert_eq!((usage.percent_of_core(), usage.elapsed(), usage.has_gap()), (100.0, ms(500), true));
    assert!(!machine.read_after(ms(500), &mut counter).unwrap().has_gap());
}

#[test]
fn all_of_192_cpus_count_and_a_change_is_noticed() {
    let (machine, _, mut counter) = spinner(96);
    machine.world().cpus = 192;
    let usage = machine.read_after(ms(11_000), &mut counter).unwrap();
    assert_eq!((usage.percent_of_core(), usage.percent_of_machine()), (9600.0, 50.0));
}

#[test]
fn the_stranger_who_reuses_a_pid_is_never_measured() {
    let (machine, pid, mut counter) = spinner(1);
    machine.world().exit_and_reap(pid);
    machine.world().next_pid_is(pid);
    assert_eq!(machine.world().spawn(INIT, "stranger", 3), pid);
    for _ in 0..2 {
        assert_eq!(
            machine.read_after(ms(300), &mut counter).unwrap_err().kind(),
            ErrorKind::Exited
        );
    }
}

#[test]
fn a_refusal_is_an_error_and_not_a_zero() {
    let (machine, pid, _) = spinner(1);
    machine.world().get(pid).hidden = true;
    for tree in [false, true] {
        let error = machine.build(Counter::builder(pid).tree(tree)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    }
}

#[test]
fn an_exit_ends_the_wait_with_one_last_partial_reading() {
    let (machine, pid, mut counter) = spinner(1);
    machine.later(ms(130), move |world| world.exit(pid));
    let last = counter.next_usage(ms(60_000)).unwrap();
    assert_eq!((last.elapsed(), millis(&last), last.is_final()), (ms(130), 130, true));
    assert_eq!(counter.next_usage(ms(10)).unwrap_err().kind(), ErrorKind::Exited);
    assert_eq!(counter.usage().unwrap_err().kind(), ErrorKind::Exited);
    assert_eq!(counter.sample().unwrap_err().kind(), ErrorKind::Exited);
}

#[test]
fn a_sample_that_finds_the_exit_leaves_the_last_reading_to_be_taken() {
    let (machine, pid, mut counter) = spinner(1);
    machine.world().pass(ms(40));
    machine.world().exit(pid);
    assert!(counter.sample().unwrap().is_final());
    assert_eq!(millis(&counter.usage().unwrap().unwrap()), 40);
}

#[test]
fn measure_refuses_a_window_that_the_process_did_not_outlive() {
    let (machine, pid, mut counter) = spinner(1);
    machine.later(ms(700), move |world| world.exit(pid));
    assert_eq!(counter.measure(ms(750)).unwrap_err().kind(), ErrorKind::Exited);
}

#[test]
fn time_spent_between_calls_does_not_make_deadlines_drift() {
    let (machine, _, mut counter) = spinner(1);
    counter.reset(ms(100)).unwrap();
    let start = machine.world().now;
    for _ in 0..50 {
        assert!(counter.next_usage_timeout(ms(100), ms(5)).unwrap().is_none());
        assert_eq!(counter.next_usage(ms(100)).unwrap().elapsed(), ms(100));
        machine.world().pass(ms(33));
    }
    assert_eq!(machine.world().now - start, ms(5033));
}

#[test]
fn a_reading_aligned_at_both_ends_is_surer_than_one_taken_at_any_moment() {
    let (machine, _, mut counter) = spinner(1);
    assert_eq!(counter.measure(ms(100)).unwrap().uncertainty(), Duration::from_micros(150));
    assert_eq!(machine.read_after(ms(300), &mut counter).unwrap().uncertainty(), ms(4));
}

#[test]
fn one_exit_is_told_at_once_and_does_not_disturb_the_others() {
    let (machine, short, first) = spinner(1);
    let long = machine.world().spawn(INIT, "long", 2);
    let second = machine.build(Counter::builder(long)).unwrap();
    let mut sampler = Sampler::new(vec![first, second], ms(100)).unwrap();
    sampler.stop_after(ms(200));
    machine.later(ms(130), move |world| world.exit(short));
    let mut told = Vec::new();
    while let Some(round) = sampler.next_round().unwrap() {
        told.push(
            round
                .into_iter()
                .map(|(index, usage)| (index, millis(&usage.unwrap())))
                .collect::<Vec<_>>(),
        );
    }
    assert_eq!(told, [vec![(0, 100), (1, 200)], vec![(0, 30)], vec![(1, 200)]]);
}

#[test]
fn a_new_quota_shows_within_2_s_while_busy_and_30_s_while_nearly_idle() {
    for (millis_per_second, seconds) in [(500, 2), (1, 10), (0, 30)] {
        let machine = Machine::new();
        machine.world().limit.affinity = Some(4);
        let pid = machine.world().spawn(INIT, "web", 0);
        let mut counter = machine.build(Counter::builder(pid)).unwrap();
        machine.world().limit.quota = Some(0.5);
        let shown_after = (1..60).find(|_| {
            machine.world().burn(pid, cpu(millis_per_second, 0));
            machine.read_after(ms(1000), &mut counter).unwrap().quota_cores() == Some(0.5)
        });
        assert_eq!(shown_after, Some(seconds));
    }
}

#[test]
fn setting_the_wall_clock_changes_the_label_and_no_number() {
    let (machine, _, mut counter) = spinner(1);
    let mut read_with_boot_at = |seconds| {
        machine.world().booted = Duration::from_secs(seconds);
        machine.read_after(ms(300), &mut counter).unwrap()
    };
    let (forward, back) = (read_with_boot_at(7200), read_with_boot_at(3600));
    assert_eq!(forward.time().duration_since(back.time()).unwrap(), ms(3_600_000 - 300));
    for usage in [forward, back] {
        assert_eq!((usage.elapsed(), millis(&usage), usage.has_gap()), (ms(300), 300, false));
    }
}

use super::Machine;
use crate::sys::fake::{Doing, INIT};
use crate::testing::{cpu, ms};
use crate::{By, Cause, Counter, Row, Usage};
use std::time::Duration;

fn row<'a>(usage: &'a Usage, name: &str) -> &'a Row {
    usage.rows().iter().find(|row| row.name() == Some(name)).unwrap()
}

#[test]
fn each_share_of_a_thread_that_goes_through_phases_is_within_five_points() {
    let phases = [
        (Doing::Running, 120),
        (Doing::Asleep(Cause::Disk), 100),
        (Doing::Asleep(Cause::Lock), 210),
        (Doing::Queued, 60),
        (Doing::Asleep(Cause::Input), 70),
        (Doing::Asleep(Cause::Timer), 140),
    ];
    let machine = Machine::new();
    let pid = machine.world().spawn(INIT, "app", 0);
    let tid = machine.world().start_thread(pid, "splitter", Doing::Running);
    let mut counter = machine.build(Counter::builder(pid).why(true).by(By::Thread)).unwrap();
    let mut at = ms(0);
    for (doing, length) in phases.into_iter().cycle().take(6 * 10) {
        machine.later(at, move |world| world.set_doing(pid, tid, doing));
        at += ms(length);
    }
    let usage = counter.next_usage(at).unwrap();
    let row = row(&usage, "splitter");
    for (doing, length) in phases {
        let measured = match doing {
            Doing::Running => row.cpu_time(),
            Doing::Queued => row.waiting_time().unwrap(),
            Doing::Asleep(cause) => row.blocked().unwrap().time(cause),
        };
        assert!(measured.abs_diff(ms(10 * length)) < at / 20, "{doing:?}: {measured:?}");
    }
    assert_eq!(row.thread_time(), Some(usage.elapsed()));
}

#[test]
fn a_dormant_thread_is_not_sampled_until_the_clock_shows_that_it_has_woken() {
    let machine = Machine::new();
    let pid = machine.world().spawn(INIT, "app", 0);
    let idle = Doing::Asleep(Cause::Lock);
    let tids: Vec<u64> =
        (0..200).map(|_| machine.world().start_thread(pid, "idle", idle)).collect();
    let mut counter = machine.build(Counter::builder(pid).why(true)).unwrap();
    let reads_at_baseline = machine.world().state_reads;
    let usage = counter.next_usage(Duration::from_secs(10)).unwrap();
    assert_eq!(usage.blocked().unwrap().idle_time(Cause::Lock), usage.elapsed() * 200);
    assert!(machine.world().state_reads - reads_at_baseline < 20);

    let tid = tids[77];
    machine.later(ms(1000), move |world| world.set_doing(pid, tid, Doing::Running));
    machine.later(ms(1010), move |world| world.set_doing(pid, tid, Doing::Asleep(Cause::Disk)));
    let usage = counter.next_usage(ms(2000)).unwrap();
    let disk = usage.blocked().unwrap().time(Cause::Disk);
    assert!(disk.abs_diff(ms(990)) < ms(200), "{disk:?}");
    assert_eq!(usage.blocked().unwrap().active_threads(), 1);
}

#[test]
fn a_starved_thread_is_waiting_though_the_kernel_has_not_booked_that_yet() {
    let machine = Machine::new();
    let pid = machine.world().spawn(INIT, "app", 0);
    machine.world().start_thread(pid, "starved", Doing::Queued);
    let mut counter = machine.build(Counter::builder(pid).why(true)).unwrap();
    for _ in 0..3 {
        let usage = counter.next_usage(ms(500)).unwrap();
        assert_eq!(usage.waiting_time(), Some(usage.elapsed()));
    }
}

#[test]
fn a_thread_that_ends_keeps_an_estimate_of_its_last_stretch_and_unseen_threads_mark_the_count() {
    let machine = Machine::new();
    let pid = machine.world().spawn(INIT, "app", 0);
    machine.world().start_thread(pid, "app", Doing::Asleep(Cause::Lock));
    let worker = machine.world().start_thread(pid, "worker", Doing::Running);
    let mut counter = machine.build(Counter::builder(pid).by(By::Pool)).unwrap();
    counter.next_usage(ms(1000)).unwrap();
    machine.later(ms(700), move |world| _ = world.get(pid).threads.remove(&worker));
    let usage = counter.next_usage(ms(1000)).unwrap();
    let ended = row(&usage, "worker");
    assert_eq!([ended.cpu_time(), ended.estimated_time()], [usage.cpu_time(); 2]);
    assert!(ended.is_count_complete() && usage.cpu_time() > ms(690));

    machine.world().start_thread(pid, "worker", Doing::Running);
    machine.world().burn(pid, cpu(300, 0));
    let usage = counter.next_usage(ms(1000)).unwrap();
    assert!(!row(&usage, "worker").is_count_complete());
    assert_eq!(row(&usage, "worker").estimated_time(), ms(0));
}

use super::Machine;
use super::programs::{MAKE, launch, machine};
use crate::sys::fake::INIT;
use crate::testing::{cpu, ms};
use crate::{By, Counter, Launcher, Row, Usage};
use std::time::Duration;

const MIB: u64 = 1 << 20;

/// A master and its forked workers, which all have `shared_mib` and `own_mib` each.
fn server(workers: usize, own_mib: u64, shared_mib: u64) -> (Machine, Vec<u32>) {
    let machine = Machine::new();
    let mut world = machine.world();
    let mut pids = vec![world.spawn(INIT, "server", 0)];
    for _ in 0..workers {
        pids.push(world.fork(pids[0]));
    }
    for &pid in &pids {
        world.hold(pid, own_mib * MIB, shared_mib * MIB);
    }
    drop(world);
    (machine, pids)
}

fn tree(machine: &Machine, root: u32, by: By) -> Counter {
    machine.build(Counter::builder(root).tree(true).by(by).min_interval(Duration::ZERO)).unwrap()
}

fn pss_mib(usage: &Usage) -> (u64, bool) {
    (usage.pss_bytes().unwrap() / MIB, usage.is_pss_estimate())
}

#[test]
fn a_small_server_has_the_kernel_s_pss_which_is_read_once_while_it_sleeps() {
    let (machine, pids) = server(3, 10, 60);
    let mut counter = tree(&machine, pids[0], By::None);
    for _ in 0..20 {
        let usage = machine.read_after(ms(5000), &mut counter).unwrap();
        assert_eq!((pss_mib(&usage), usage.rss_bytes()), ((100, false), Some(280 * MIB)));
    }
    assert_eq!(machine.world().memory_locks.len(), 4);
}

#[test]
fn no_memory_lock_is_held_for_over_5_ms_and_shared_pages_still_count_once() {
    for shared_mib in [100, 118, 119, 2048] {
        let (machine, pids) = server(3, 10, shared_mib);
        let mut counter = tree(&machine, pids[0], By::None);
        let (mib, is_estimate) = pss_mib(&machine.read_after(ms(500), &mut counter).unwrap());
        assert!(mib.abs_diff(shared_mib + 40) <= 1, "{mib} of {shared_mib}");
        let locks = machine.world().memory_locks.clone();
        assert!(locks.iter().all(|&held| held <= ms(5)), "{locks:?}");
        assert_eq!(is_estimate, locks.is_empty());
    }
}

#[test]
fn memory_that_moves_has_a_value_at_every_reading_within_the_budget() {
    let (machine, pids) = server(3, 10, 60);
    let mut counter = tree(&machine, pids[0], By::None);
    let mut estimates = 0;
    for step in 0..1000 {
        let own_mib = 10 + step % 5 * 10;
        machine.world().hold(pids[1], own_mib * MIB, 60 * MIB);
        let (mib, is_estimate) = pss_mib(&machine.read_after(ms(100), &mut counter).unwrap());
        assert_eq!(mib, 90 + own_mib);
        estimates += u32::from(is_estimate);
    }
    assert!(estimates > 700, "{estimates}");
    let spent: Duration = machine.world().memory_locks.iter().sum();
    assert!((ms(50)..ms(120)).contains(&spent), "{spent:?} in 100 s");
}

#[test]
fn a_joint_peak_is_seen_or_marked() {
    for is_held_at_a_reading in [true, false] {
        let (machine, pids) = server(8, 1, 0);
        let mut counter = tree(&machine, pids[0], By::None);
        machine.read_after(ms(1000), &mut counter).unwrap();
        pids[1..].iter().for_each(|&pid| machine.world().hold(pid, 20 * MIB, 0));
        if is_held_at_a_reading {
            machine.read_after(ms(1000), &mut counter).unwrap();
        }
        pids[1..].iter().for_each(|&pid| machine.world().hold(pid, MIB, 0));
        let usage = machine.read_after(ms(1000), &mut counter).unwrap();
        assert_eq!((usage.peak_rss_bytes(), usage.is_peak_rss_complete()), (Some(20 * MIB), true));
        let expected = if is_held_at_a_reading { (161, true) } else { (20, false) };
        assert_eq!(
            (usage.joint_peak_bytes().unwrap() / MIB, usage.is_joint_peak_complete()),
            expected
        );
    }
}

#[test]
fn the_few_page_faults_of_an_unseen_child_bound_its_size_unless_there_are_huge_pages() {
    for (bytes_per_fault, may_lack_peak) in [(4096, false), (2 * MIB, true)] {
        let machine = machine();
        let mut counter = launch(&machine, Launcher::new());
        machine.world().hold(MAKE, 200 * MIB, 0);
        machine.world().get(MAKE).info.faults = Some(200 * MIB / bytes_per_fault);
        assert!(counter.next_usage(ms(100)).unwrap().is_joint_peak_complete());
        machine.world().burn(MAKE, cpu(1, 0));
        machine.world().get(MAKE).info.reap_mark += 1000;
        let usage = counter.next_usage(ms(100)).unwrap();
        assert_eq!(usage.detail.memory.may_lack_joint_peak, may_lack_peak);
    }
}

#[test]
fn a_sleeper_has_a_row_if_it_holds_much_and_each_row_has_its_own_peak() {
    let (machine, pids) = server(3, 10, 60);
    let [cache, tiny, job] =
        ["cache", "tiny", "job"].map(|name| machine.world().spawn(pids[0], name, 0));
    machine.world().hold(cache, 200 * MIB, 0);
    machine.world().hold(tiny, MIB, 0);
    machine.world().hold(job, MIB, 0);
    let mut counter = tree(&machine, pids[0], By::Program);
    machine.world().hold(job, 50 * MIB, 0);
    machine.world().hold(job, 2 * MIB, 0);
    let usage = machine.read_after(ms(1000), &mut counter).unwrap();
    let describe = |row: &Row| {
        let [now, peak] = [row.memory_bytes(), row.peak_rss_bytes()].map(|it| it.unwrap() / MIB);
        format!("{} {now} {peak} {}", row.name().unwrap(), row.is_peak_rss_complete())
    };
    let rows: Vec<String> = usage.rows().iter().map(describe).collect();
    assert_eq!(rows, ["job 2 50 true", "cache 200 200 true", "server 100 70 true"]);

    machine.world().hold(job, 90 * MIB, 0);
    machine.world().get(job).cores = 1;
    machine.read_after(ms(100), &mut counter).unwrap();
    machine.world().pass(ms(100));
    machine.world().exit_and_reap(job);
    let usage = machine.read_after(ms(100), &mut counter).unwrap();
    let row = usage.rows().iter().find(|row| row.name() == Some("job")).unwrap();
    assert_eq!((row.memory_bytes(), row.is_peak_rss_complete()), (None, false));
}

#[test]
fn forks_that_overwrite_what_they_shared_are_followed_between_surveys() {
    let (machine, pids) = server(3, 1, 100);
    let mut counter = tree(&machine, pids[0], By::None);
    assert_eq!(pss_mib(&machine.read_after(ms(100), &mut counter).unwrap()), (104, false));
    pids[1..].iter().for_each(|&pid| machine.world().hold(pid, 101 * MIB, 0));
    let usage = machine.read_after(ms(100), &mut counter).unwrap();
    assert_eq!((pss_mib(&usage), machine.world().memory_locks.len()), ((404, true), 4));
}

#[test]
fn separate_mappings_add_up_or_mark_the_peak() {
    for (mapped_mib, expected) in [(150, (704, true)), (10, (114, false))] {
        let (machine, pids) = server(3, 1, 100);
        let mut counter = tree(&machine, pids[0], By::None);
        machine.read_after(ms(100), &mut counter).unwrap();
        pids.iter().for_each(|&pid| machine.world().map_alone(pid, mapped_mib * MIB));
        let usage = machine.read_after(ms(100), &mut counter).unwrap();
        assert_eq!((pss_mib(&usage).0, usage.is_joint_peak_complete()), expected);
        assert!(usage.is_pss_estimate());
    }
}

//! Memory that processes share, and peaks between readings.

use crate::support::*;
use crate::{turn, until_asleep};
use cpuscope::{Counter, Launcher};
use std::time::Duration;
use workload::{Load, Program};

const MIB: u64 = 1 << 20;

/// The sum of the lines of `/proc/PID/FILE` that start with `key`, in bytes.
fn kernel_figure(pid: u32, file: &str, key: &str) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let size = |line: &str| line.strip_prefix(key)?.split_whitespace().next()?.parse::<u64>().ok();
    text.lines().filter_map(size).sum::<u64>() * 1024
}

#[test]
fn pages_that_forked_children_share_count_once_in_pss_and_for_each_in_rss() {
    let _turn = turn();
    let mut load = Load::start();
    let mut counter = eager(Counter::builder(load.pid()).tree(true));
    assert_eq!(read(&mut counter).pss_bytes(), None);
    load.run("hold 60 repeat 4 [ child [ report sleep 5000 ] ]");
    let mut pids: Vec<u32> = (0..4).map(|_| load.next_report().pid).collect();
    pids.push(load.pid());
    pids.iter().for_each(|&pid| until_asleep(pid));
    let usage = read(&mut counter);
    let truth: u64 = pids.iter().map(|&pid| kernel_figure(pid, "smaps", "Pss:")).sum();
    assert!((60 * MIB..100 * MIB).contains(&truth), "{truth}");
    assert!(usage.pss_bytes().unwrap().abs_diff(truth) < truth / 20, "{truth}: {usage:#?}");
    assert!(usage.rss_bytes().unwrap() > 5 * 58 * MIB, "{usage:#?}");

    // The old figure must not outlive the memory that it stood for.
    load.run("hold 40");
    let pss = read(&mut counter).pss_bytes().unwrap();
    assert!(pss.abs_diff(truth + 40 * MIB) < 5 * MIB, "{pss} after {truth}");
    load.run("kill wait");
}

#[test]
fn the_pss_of_large_processes_is_estimated_to_within_a_tenth() {
    let _turn = turn();
    let mut load = Load::start();
    // The parent grows after the forks, so their sizes alone do not tell how much they share.
    load.run("hold 200 repeat 3 [ child [ hold 100 report sleep 20000 ] ] hold 100");
    let mut pids: Vec<u32> = (0..3).map(|_| load.next_report().pid).collect();
    pids.push(load.pid());
    pids.iter().for_each(|&pid| until_asleep(pid));
    let usage = read(&mut eager(Counter::builder(load.pid()).tree(true)));
    let truth: u64 = pids.iter().map(|&pid| kernel_figure(pid, "smaps_rollup", "Pss:")).sum();
    assert!(usage.is_pss_estimate());
    assert!(usage.pss_bytes().unwrap().abs_diff(truth) < truth / 10, "{truth}: {usage:#?}");
    load.run("kill wait");
}

#[test]
fn rss_is_the_figure_that_ps_shows() {
    let _turn = turn();
    let load = Load::start();
    until_asleep(load.pid());
    for tree in [false, true] {
        let usage = read(&mut eager(Counter::builder(load.pid()).tree(tree)));
        assert_eq!(usage.rss_bytes(), Some(kernel_figure(load.pid(), "status", "VmRSS:")));
    }
}

#[test]
fn the_address_space_of_a_vfork_counts_once() {
    let _turn = turn();
    let mut load = Load::start();
    load.run("hold 60");
    let mut counter = eager(Counter::builder(load.pid()).tree(true));
    load.send("vfork 500 [ ] wait");
    until("there is a child", || read(&mut counter).processes() == 2);
    let usage = read(&mut counter);
    assert_eq!(usage.processes(), 2);
    for bytes in [usage.rss_bytes(), usage.pss_bytes()] {
        assert!((58 * MIB..90 * MIB).contains(&bytes.unwrap()), "{usage:#?}");
    }
    load.done();
}

#[test]
fn a_peak_between_readings_is_found_but_not_one_from_before_the_counter() {
    let _turn = turn();
    let own_size = || kernel_figure(std::process::id(), "status", "VmRSS:");
    let hold_briefly = |megabytes: usize| drop(std::hint::black_box(vec![1_u8; megabytes << 20]));
    for (tree, megabytes) in [(false, 120), (true, 180)] {
        hold_briefly(megabytes - 40);
        let mut counter = eager(Counter::builder(std::process::id()).tree(tree));
        std::thread::sleep(ms(100));
        let before = read(&mut counter);
        assert!(before.peak_rss_bytes().unwrap() < own_size() + 20 * MIB, "{before:#?}");
        assert!(!before.is_peak_rss_complete());
        hold_briefly(megabytes);
        std::thread::sleep(ms(100));
        let after = read(&mut counter);
        assert!(after.peak_rss_bytes().unwrap() >= megabytes as u64 * MIB, "{after:#?}");
        assert!(after.is_peak_rss_complete());
    }
}

#[test]
fn a_peak_that_the_size_of_the_launcher_hides_is_marked() {
    let _turn = turn();
    let _held = std::hint::black_box(vec![1_u8; 100 << 20]);
    let mut command = Program::new().command("child [ hold 40 ] wait");
    let done = Launcher::new().run(&mut command).unwrap();
    assert!(!done.usage().is_peak_rss_complete(), "{done:#?}");
}

#[test]
fn the_peak_of_a_launched_command_is_true_or_marked() {
    let _turn = turn();
    // A child's peak starts from ours, so it must be above all that these tests hold.
    let megabytes = 240;
    for (steps, is_complete) in [
        ("child [ hold SIZE ] wait", true),
        ("orphan [ hold SIZE ]", true),
        ("ignore-sigchld child [ hold SIZE ] wait sleep 300", false),
    ] {
        let mut command = Program::new().command(&steps.replace("SIZE", &megabytes.to_string()));
        let (mut counter, _launched) = Launcher::new().wait_all(true).spawn(&mut command).unwrap();
        let last =
            to_the_end(&mut counter, if is_complete { FOREVER } else { ms(50) }).pop().unwrap();
        assert_eq!(last.is_peak_rss_complete(), is_complete, "{steps}: {last:#?}");
        assert!(is_complete || !last.is_joint_peak_complete(), "{steps}");
        assert!(!is_complete || last.peak_rss_bytes().unwrap() >= megabytes * MIB, "{steps}");
    }

    // The command ends while the process that reaped the large one is still there.
    let (reaped, tell) = std::io::pipe().unwrap();
    let (go_on, mut let_go) = std::io::pipe().unwrap();
    let steps = format!("child [ child [ hold {megabytes} ] wait report sleep 1500 ] obey");
    let mut command = Program::new().command(&steps);
    let (mut counter, _launched) =
        Launcher::new().spawn(command.stdin(go_on).stdout(tell)).unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(reaped));
    assert!(lines.any(|line| line.unwrap().starts_with("report")));
    std::io::Write::write_all(&mut let_go, b"exit 0\n").unwrap();
    let last = to_the_end(&mut counter, Duration::from_secs(1)).pop().unwrap();
    assert!(!last.is_peak_rss_complete() || last.peak_rss_bytes().unwrap() >= megabytes * MIB);
}

#[test]
fn the_joint_peak_of_brief_children_is_marked() {
    let _turn = turn();
    // A child's peak starts from ours, so it must be above all that these tests hold.
    let steps = "sleep 300 repeat 3 [ child [ hold 240 ] ] wait sleep 2000";
    let (mut counter, _launched) =
        Launcher::new().spawn(&mut Program::new().command(steps)).unwrap();
    let last = to_the_end(&mut counter, Duration::from_secs(1)).pop().unwrap();
    let is_seen = last.joint_peak_bytes().unwrap() > 680 * MIB;
    assert!(is_seen || !last.is_joint_peak_complete(), "{last:#?}");
}

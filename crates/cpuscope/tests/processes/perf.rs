//! What only perf can do. Debian and Ubuntu refuse it to ordinary users.

use crate::support::*;
use crate::trial::perf_events;
use cpuscope::{By, Counter, ErrorKind, Sampler, Source, Usage};
use std::time::Duration;
use workload::{Load, Report};

/// The source follows the CPU clock only to within a scheduler tick at each end of a window.
fn within_a_tick(truth: Truth) -> Truth {
    Truth { least: truth.least.saturating_sub(ms(20)), most: truth.most + ms(20) }
}

/// Checks the rows called `name` against the reports of the processes that had that name. perf
/// misses a little of each process, and counts stolen time as used.
#[track_caller]
fn check_named(usage: &Usage, name: &str, reports: &[Report], stolen: Stolen) {
    let reported: Duration = reports.iter().map(|report| report.cpu).sum();
    let exits = ms(1) * reports.len() as u32;
    let truth = Truth { least: reported.mul_f64(0.9), most: reported + exits };
    truth.check_time(time_of(usage, Some(name)), stolen.so_far(), (name, usage.rows()));
}

/// The next `count` reports, split into the half that used less CPU time and the half that used more.
fn light_and_heavy(load: &mut Load, count: u32) -> (Vec<Report>, Vec<Report>) {
    let mut reports: Vec<_> = (0..count).map(|_| load.next_report()).collect();
    reports.sort_by_key(|report| report.cpu);
    let heavy = reports.split_off(reports.len() / 2);
    (reports, heavy)
}

fn traced(load: &mut Load) -> Bracket {
    let builder = Counter::builder(load.pid()).by(By::Program);
    let bracket = Bracket::tree(load, builder);
    assert_eq!(bracket.counter.warnings(), [""; 0]);
    bracket
}

#[test]
#[ignore = "needs perf"]
fn the_source_counts_old_new_and_exited_threads_and_no_children() {
    let mut load = Load::start();
    load.run("thread old [ obey ] join");
    let builder = Counter::builder(load.pid()).source(Source::Perf);
    let mut bracket = Bracket::process(&mut load, builder);
    for steps in [
        "burn 100",
        "sleep 50",
        "burn-kernel 100",
        "thread new [ burn 100 ] join",
        "child [ burn 100 ] wait",
    ] {
        load.run(steps);
        let (usage, truth) = bracket.read(&mut load);
        within_a_tick(truth).check(&usage);
        assert_eq!(usage.source(), Source::Perf);
    }
}

#[test]
#[ignore = "needs perf"]
fn the_source_has_the_last_stretch_even_of_a_reaped_process() {
    let mut load = Load::start();
    let before = load.report();
    let stolen = Stolen::from_now();
    let mut counter = eager(Counter::builder(load.pid()).source(Source::Perf));
    let most = load.run("burn 100").cpu - before.cpu + ms(10);
    load.finish();
    let usage = read(&mut counter);
    stolen.allow(Truth { least: ms(95), most }).check(&usage);
    assert!(usage.is_final());
    fails(counter.usage(), ErrorKind::Exited, &[]);
}

#[test]
#[ignore = "needs perf"]
fn children_that_live_5_ms_are_named_and_counted() {
    let mut load = Load::start();
    let steps =
        "repeat 50 [ child [ name cc burn 5 report ] child [ name ld burn 10 report ] wait ]";
    let stolen = Stolen::from_now();
    let usage = traced(&mut load).check(&mut load, steps);
    let (cc, ld) = light_and_heavy(&mut load, 100);
    for (name, reports) in [("cc", cc), ("ld", ld)] {
        check_named(&usage, name, &reports, stolen);
        let row = usage.rows().iter().find(|row| row.name() == Some(name)).unwrap();
        assert_eq!((row.count(), row.started()), (Some(50), Some(50)));
    }
    assert!(usage.is_complete(), "{usage:?}");
}

#[test]
#[ignore = "needs perf"]
fn siblings_that_take_turns_on_any_cpu_keep_their_own_time() {
    let pair = "child [ name light sleep 31 burn 4 report ] \
                child [ name heavy burn 30 sleep 3 burn 1 report ]";
    for cpu in 0..std::thread::available_parallelism().unwrap().get().min(2) {
        let mut load = Load::start();
        load.run(&format!("pin {cpu}"));
        let steps = format!("child [ repeat 15 [ {pair} wait ] ] wait");
        let stolen = Stolen::from_now();
        let usage = traced(&mut load).check(&mut load, &steps);
        let (light, heavy) = light_and_heavy(&mut load, 30);
        check_named(&usage, "light", &light, stolen);
        check_named(&usage, "heavy", &heavy, stolen);
    }
}

#[test]
#[ignore = "needs perf"]
fn children_that_the_kernel_discards_are_counted() {
    for disown in ["ignore-sigchld", "no-child-wait"] {
        let mut load = Load::start();
        load.run(disown);
        let mut bracket = traced(&mut load);
        let stolen = Stolen::from_now();
        load.run("repeat 20 [ child [ burn 10 report ] wait ]");
        let (usage, truth) = bracket.read(&mut load);
        let truth = (0..20).fold(truth, |truth, _| truth.and(load.next_report()));
        stolen.allow(truth).check_tree(&usage);
        // A complete total may lack 20 ms.
        let is_counted =
            usage.is_complete() && usage.cpu_time() + ms(20) >= truth.least.mul_f64(0.9);
        assert!(is_counted || is_flagged_for_stolen_time(&usage), "{disown}: {truth:?} {usage:?}");
    }
}

#[test]
#[ignore = "needs perf"]
fn too_many_context_switches_cost_names_for_a_while_and_never_the_truth() {
    let restless = "repeat 4 [ child [ repeat 4000 [ sleep 0.05 ] ] ] wait";
    let mut load = Load::start();
    load.run("pin 0");
    let mut bracket = traced(&mut load);
    let usage = bracket.check(&mut load, restless);
    // While perf is silent, the daemon of another test may be taken for a stray of this tree.
    assert!(usage.incomplete_reason().is_none_or(|it| it.contains("double fork")), "{usage:?}");
    let stolen = Stolen::from_now();
    let usage = bracket.check(&mut load, "repeat 5 [ child [ name cc burn 20 report ] wait ]");
    let reports: Vec<_> = (0..5).map(|_| load.next_report()).collect();
    check_named(&usage, "cc", &reports, stolen);

    load.run(&format!("ignore-sigchld {restless}"));
    let (usage, _) = bracket.read(&mut load);
    assert!(usage.incomplete_reason().is_some_and(|it| it.contains("perf could")), "{usage:?}");
}

#[test]
#[ignore = "needs perf"]
fn a_daemon_is_counted_whether_or_not_it_is_still_there() {
    for (afterwards, has_left) in [("sleep 2000", false), ("", true)] {
        let mut load = Load::start();
        let mut bracket = traced(&mut load);
        let stolen = Stolen::from_now();
        load.run(&format!("daemon [ name daemon burn 150 report {afterwards} ]"));
        let daemon = load.next_report();
        until("it has exited", || !has_left || state(daemon.pid).is_none_or(|state| state == 'Z'));
        let (usage, truth) = bracket.read(&mut load);
        stolen.allow(truth.and(daemon)).check_tree(&usage);
        check_named(&usage, "daemon", &[daemon], stolen);
        assert!(usage.is_complete() || is_flagged_for_stolen_time(&usage), "{usage:?}");
    }
}

#[test]
#[ignore = "needs perf"]
fn a_target_removed_from_a_sampler_releases_its_events() {
    // Other tests hold perf events too, so this one runs again in a process of its own.
    const ALONE: &str = "CPUSCOPE_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut again = workload::command_for(std::env::current_exe().unwrap());
        again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
        let output = again.env(ALONE, "1").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains("ok. 1 passed"), "{printed}");
        return;
    }

    let mut loads = [Load::start(), Load::start()];
    let kept = traced(&mut loads[0]).counter;
    let events_of_kept = perf_events();
    let removed = traced(&mut loads[1]).counter;
    assert!(perf_events() > events_of_kept);

    let mut sampler = Sampler::new(vec![kept, removed], ms(10)).unwrap();
    sampler.remove(1);
    assert_eq!(perf_events(), events_of_kept);
    let round = sampler.next_round().unwrap().unwrap();
    assert!(matches!(round[..], [(0, Ok(_))]), "{round:?}");
}

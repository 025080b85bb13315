//! The source `perf`. Debian and Ubuntu refuse it to ordinary users.

use crate::support::*;
use cpuscope::{Counter, ErrorKind, Source};
use workload::Load;

/// The source follows the CPU clock only to within a scheduler tick at each end of a window.
fn within_a_tick(truth: Truth) -> Truth {
    Truth { least: truth.least.saturating_sub(ms(20)), most: truth.most + ms(20) }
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

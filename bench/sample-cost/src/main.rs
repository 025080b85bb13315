//! The cost of `Counter::sample`, beside sysinfo's leanest refresh of one PID.

use std::alloc::System as Allocator;
use std::error::Error;
use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<Allocator> = &INSTRUMENTED_SYSTEM;

const BATCHES: usize = 31;
const CALLS: u32 = 1000;

/// Microseconds and allocations per call.
fn batch(mut call: impl FnMut() -> bool) -> (f64, f64) {
    let (allocations, start) = (Region::new(ALLOCATOR), Instant::now());
    assert!((0..CALLS).all(|_| black_box(call())), "the target has gone");
    let micros = start.elapsed().as_secs_f64() * 1e6;
    (micros / f64::from(CALLS), allocations.change().allocations as f64 / f64::from(CALLS))
}

fn median(mut batches: Vec<(f64, f64)>) -> (f64, f64) {
    batches.sort_by(|a, b| a.0.total_cmp(&b.0));
    batches[batches.len() / 2]
}

fn compare(target: &str, pid: u32) -> Result<(), Box<dyn Error>> {
    let mut counter = cpuscope::Counter::new(pid)?;
    let (mut system, pids) = (System::new()?, [Pid::from_u32(pid)]);
    let cpu_only = ProcessRefreshKind::nothing().without_tasks().with_cpu();
    let mut refresh =
        || system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), false, cpu_only) == 1;
    let (ours, theirs) =
        (0..BATCHES).map(|_| (batch(|| counter.sample().is_ok()), batch(&mut refresh))).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    println!(
        "| {target} | {:.2} µs, {} allocations | {:.1} µs, {:.0} allocations | {:.1}× |",
        ours.0,
        ours.1,
        theirs.0,
        theirs.1,
        theirs.0 / ours.0
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("| target | `Counter::sample` | sysinfo | ratio |\n| --- | --- | --- | --- |");
    for (target, step) in [("asleep", "sleep"), ("busy on another CPU", "spin")] {
        let mut load = Command::new("workload").args([step, "30000"]).spawn()?;
        std::thread::sleep(Duration::from_millis(100));
        let compared = compare(target, load.id());
        load.kill()?;
        load.wait()?;
        compared?;
    }
    // Only here does every sample find new time, and so read the user/system split.
    compare("the caller itself", std::process::id())
}

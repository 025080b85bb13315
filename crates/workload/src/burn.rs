//! Ways to use a CPU.

use crate::os;
use std::fmt::Write;
use std::hint::black_box;
use std::io;
use std::time::Duration;

/// Long enough that reading a clock between two of them adds little kernel time.
fn compute(rounds: u32) {
    let mut left = rounds;
    while black_box(left) > 0 {
        left -= 1;
    }
}

pub(crate) fn in_user_mode(time: Duration) {
    let end = os::thread_cpu() + time;
    while os::thread_cpu() < end {
        compute(20_000);
    }
}

pub(crate) fn in_the_kernel(time: Duration) -> io::Result<()> {
    let end = os::thread_cpu() + time;
    let mut work = os::kernel_work()?;
    while os::thread_cpu() < end {
        work()?;
    }
    Ok(())
}

pub(crate) fn spin_until(end: Duration) {
    while os::monotonic() < end {
        compute(500);
    }
}

/// A spinning thread that loses this much of the clock was not running.
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);

/// Returns the `ran` and `paused` lines. Printing them on the way would use CPU that they do not show.
pub(crate) fn duty_cycle(percent: f64, period: Duration, length: Duration) -> String {
    let busy = period.mul_f64(percent.clamp(0.0, 100.0) / 100.0);
    let period = period.max(Duration::from_micros(100));
    let mut bursts = Vec::with_capacity(length.div_duration_f64(period) as usize + 1);
    let mut pauses = Vec::new();
    let mut due = os::monotonic();
    let end = due + length;
    while due < end {
        let (start, cpu_start) = (os::monotonic(), os::process_cpu());
        let mut seen = start;
        while seen < end.min(start + busy) {
            compute(500);
            let before = std::mem::replace(&mut seen, os::monotonic());
            pauses.extend((seen - before > SHORTEST_PAUSE).then_some([before, seen]));
        }
        bursts.push([start, os::monotonic(), cpu_start, os::process_cpu()]);
        let now = os::monotonic();
        due = now.max(due + period);
        std::thread::sleep(due - now);
    }
    let mut log = String::new();
    for [start, end, from, to] in bursts.into_iter().map(|burst| burst.map(|time| time.as_nanos()))
    {
        _ = writeln!(log, "ran start_ns={start} end_ns={end} cpu_start_ns={from} cpu_end_ns={to}");
    }
    for [start, end] in pauses.into_iter().map(|pause| pause.map(|time| time.as_nanos())) {
        _ = writeln!(log, "paused start_ns={start} end_ns={end}");
    }
    log
}

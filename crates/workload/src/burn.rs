//! Ways to use a CPU.

use crate::os;
use std::fmt::Write;
use std::hint::black_box;
use std::io;
use std::time::Duration;

/// Callers ask for enough rounds that reading a clock between two calls adds little kernel time.
fn compute(rounds: u32) {
    let mut left = rounds;
    while black_box(left) > 0 {
        left -= 1;
    }
}

pub(crate) fn in_user_mode(time: Duration) {
    // Under Wine a read of the clock is costly. On Windows it moves only at a tick in any case.
    let rounds = if cfg!(windows) { 400_000 } else { 20_000 };
    let end = os::thread_cpu() + time;
    while os::thread_cpu() < end {
        compute(rounds);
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

/// If this long passes between two looks at the clock, the spinning thread was off the CPU.
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);

/// Returns the `ran` and `paused` lines instead of printing them as it goes, since printing would
/// use CPU time that the lines do not show.
pub(crate) fn duty_cycle(percent: f64, period: Duration, length: Duration) -> String {
    let busy = period.mul_f64(percent.clamp(0.0, 100.0) / 100.0);
    let period = period.max(Duration::from_micros(100));
    let mut bursts = Vec::with_capacity(length.div_duration_f64(period) as usize + 1);
    let mut pauses = Vec::new();
    let mut due = os::monotonic();
    let end = due + length;
    while due < end {
        let start = os::monotonic();
        let cpu_start = os::process_cpu();
        let mut seen = start;
        while seen < end.min(start + busy) {
            compute(500);
            let now = os::monotonic();
            if now - seen > SHORTEST_PAUSE {
                pauses.push([seen, now]);
            }
            seen = now;
        }
        bursts.push([start, os::monotonic(), cpu_start, os::process_cpu()]);
        let now = os::monotonic();
        due = now.max(due + period);
        std::thread::sleep(due - now);
    }
    let mut log = String::new();
    for burst in bursts {
        let [start, end, from, to] = burst.map(|time| time.as_nanos());
        _ = writeln!(log, "ran start_ns={start} end_ns={end} cpu_start_ns={from} cpu_end_ns={to}");
    }
    for pause in pauses {
        let [start, end] = pause.map(|time| time.as_nanos());
        _ = writeln!(log, "paused start_ns={start} end_ns={end}");
    }
    log
}

//! The text of `--size` and `--quota`.

use super::advice::Advice;
use super::memory::{Basis, MemoryAdvice};
use crate::doc::{Block, Phrase};
use crate::facts::Figure;
use crate::record::{Sizing, Throttling};

/// The answer to `--quota` comes first if that was asked, and then the settings if they were.
pub fn blocks(title: &str, advice: &Advice, wants_settings: bool) -> Vec<Block> {
    let sizing = advice.line();
    let mut blocks = Vec::new();
    if let Some(asked) = advice.cpu.asked {
        let quota = format!(": a quota of {} would have ", cores(asked.quota_cores));
        blocks.push(Block::Answer(Phrase::name(title).then(quota).then(throttled(asked))));
    }
    if wants_settings {
        blocks.push(Block::Answer(headline(title, &sizing)));
        blocks.extend(memory(&advice.memory).into_iter().map(Block::Sentence));
    }
    let lead = if advice.cpu.was_busy {
        "Its need for CPU may be higher than was recorded"
    } else {
        "Its need for CPU is unknown"
    };
    for (index, doubt) in advice.cpu.doubts.iter().enumerate() {
        let lead = if index == 0 { lead } else { "Also" };
        blocks.push(Block::Sentence(format!("{lead}: {doubt}.").into()));
    }
    if !advice.cpu.knows_waiting && advice.cpu.doubts.is_empty() {
        let proviso = "This assumes that it had CPUs to spare; a recording with --why would tell.";
        blocks.push(Block::Sentence(proviso.into()));
    }
    if wants_settings && advice.cpu.was_busy {
        let lead = Phrase::from("That CPU limit would have ");
        let request = " Given only the requested CPU, no work would have waited over a second.";
        blocks.push(Block::Sentence(lead.then(throttled(advice.cpu.limit)).then(request)));
    }
    if wants_settings {
        blocks.extend(settings(&sizing));
    }
    blocks
}

/// A setting is exact, so it is not rounded as a figure would be.
fn cores(count: f64) -> String {
    if count == 1.0 { "1 core".to_owned() } else { format!("{count} cores") }
}

fn headline(title: &str, sizing: &Sizing) -> Phrase {
    let cpu = sizing.cpu_request_cores.zip(sizing.cpu_limit_cores).map(|(request, limit)| {
        format!("request {}, and limit it to {}", cores(request), cores(limit))
    });
    let answer = match (cpu, sizing.memory_limit_bytes.map(|bytes| bytes >> 20)) {
        (Some(cpu), Some(mebibytes)) => format!("{cpu} and {mebibytes} MiB"),
        (Some(cpu), None) => format!("{cpu}; its memory cannot be sized"),
        (None, Some(mebibytes)) => format!("limit it to {mebibytes} MiB; its CPU cannot be sized"),
        (None, None) => "neither its CPU nor its memory can be sized".to_owned(),
    };
    Phrase::name(title).then(format!(": {answer}"))
}

fn throttled(outcome: Throttling) -> Phrase {
    let [periods, throttled] = [outcome.periods, outcome.throttled_periods].map(Figure::count);
    if outcome.throttled_periods == 0 {
        return Phrase::from("throttled it in none of ").then(periods).then(" periods.");
    }
    let count = Phrase::from("throttled it in ").then(throttled).then(" of ").then(periods);
    let share = Figure::share(throttled.value, periods.value);
    let delay = Figure::seconds(outcome.longest_delay_s);
    count.then(" periods (").then(share).then("), and delayed work by up to ").then(delay).then(".")
}

fn memory(advice: &MemoryAdvice) -> Vec<Phrase> {
    match *advice {
        MemoryAdvice::Unknown { least_bytes: 0, .. } => {
            vec!["The recording does not tell its memory.".into()]
        }
        MemoryAdvice::Unknown { least_bytes, reason } => {
            let least = Figure::bytes(least_bytes).at_least_unless(false);
            vec![Phrase::from("It held ").then(least).then(format!(", but {reason}."))]
        }
        MemoryAdvice::Limit { most_bytes, basis, .. } => {
            let what: Phrase = match basis {
                Basis::HighestReading => "its peak".into(),
                Basis::SumOfPeaks { seen_bytes } => {
                    let seen = Phrase::from(Figure::bytes(seen_bytes)).then(" was seen)");
                    Phrase::from("which it held if its processes peaked at once (").then(seen)
                }
                Basis::Cgroup => "the most that its cgroup was charged for, with page cache".into(),
            };
            let left_out = match basis {
                Basis::Cgroup => "That memory leaves out any load heavier than the recorded one.",
                _ => {
                    "That memory leaves out tmpfs and memfd files, kernel memory, page cache and any heavier load: add those."
                }
            };
            let lead = Phrase::from("The memory limit leaves room above ");
            vec![
                left_out.into(),
                lead.then(Figure::bytes(most_bytes)).then(", ").then(what).then("."),
            ]
        }
    }
}

/// `None` if nothing could be sized.
fn settings(sizing: &Sizing) -> Option<Block> {
    let (mut requests, mut limits) = (Vec::new(), Vec::new());
    let (mut docker, mut systemd) = (Vec::new(), Vec::new());
    if let Some((request, limit)) = sizing.cpu_request_cores.zip(sizing.cpu_limit_cores) {
        let millicores = |cores: f64| (cores * 1000.0).round();
        requests.push(format!("cpu: {}m", millicores(request)));
        limits.push(format!("cpu: {}m", millicores(limit)));
        docker.push(format!("--cpus {limit}"));
        systemd.push(format!("CPUQuota={}%", millicores(limit) / 10.0));
    }
    if let Some(mebibytes) = sizing.memory_limit_bytes.map(|bytes| bytes >> 20) {
        requests.push(format!("memory: {mebibytes}Mi"));
        limits.push(format!("memory: {mebibytes}Mi"));
        docker.push(format!("--memory {mebibytes}m"));
        systemd.push(format!("MemoryMax={mebibytes}M"));
    }
    if limits.is_empty() {
        return None;
    }
    let (requests, limits) = (requests.join(", "), limits.join(", "));
    let kubernetes = format!("resources: {{requests: {{{requests}}}, limits: {{{limits}}}}}");
    Some(Block::Facts(vec![
        ("Kubernetes", Phrase::name(&kubernetes)),
        ("Docker", Phrase::name(&docker.join(" "))),
        ("systemd", Phrase::name(&systemd.join(" "))),
    ]))
}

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
    }
    for doubt in &advice.cpu.doubts {
        blocks.push(Block::Sentence(format!("It may need more CPU than that: {doubt}.").into()));
    }
    if !advice.cpu.knows_waiting && advice.cpu.doubts.is_empty() {
        let proviso = "This assumes that it had CPUs to spare; a recording with --why would tell.";
        blocks.push(Block::Sentence(proviso.into()));
    }
    if wants_settings {
        let lead = Phrase::from("That CPU limit would have ");
        let request = " At the request alone, no work would have waited over a second.";
        blocks.push(Block::Sentence(lead.then(throttled(advice.cpu.limit)).then(request)));
        blocks.extend(memory(&advice.memory).into_iter().map(Block::Sentence));
        blocks.push(settings(&sizing));
    }
    blocks
}

/// A setting is exact, so it is not rounded as a figure would be.
fn cores(count: f64) -> String {
    if count == 1.0 { "1 core".to_owned() } else { format!("{count} cores") }
}

fn headline(title: &str, sizing: &Sizing) -> Phrase {
    let (request, limit) = (cores(sizing.cpu_request_cores), cores(sizing.cpu_limit_cores));
    let memory = match sizing.memory_limit_bytes {
        Some(bytes) => format!(" and {} MiB", bytes >> 20),
        None => "; its memory cannot be sized".to_owned(),
    };
    Phrase::name(title).then(format!(": request {request}, and limit it to {limit}{memory}"))
}

fn throttled(outcome: Throttling) -> Phrase {
    let [periods, throttled] = [outcome.periods, outcome.throttled_periods].map(Figure::count);
    if outcome.throttled_periods == 0 {
        return Phrase::from("throttled it in none of ").then(periods).then(" periods.");
    }
    let count = Phrase::from("throttled it in ").then(throttled).then(" of ").then(periods);
    let share = Figure::share(throttled.value, periods.value);
    let delay = Figure::seconds(outcome.longest_delay_s);
    count.then(" periods (").then(share).then("), and put work off by up to ").then(delay).then(".")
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
                Basis::Cgroup => "It leaves out any load heavier than the recorded one.",
                _ => "It leaves out tmpfs files, kernel memory, page cache and any heavier load.",
            };
            let lead = Phrase::from("The memory limit leaves room above ");
            vec![
                lead.then(Figure::bytes(most_bytes)).then(", ").then(what).then("."),
                left_out.into(),
            ]
        }
    }
}

fn settings(sizing: &Sizing) -> Block {
    let [request, limit] =
        [sizing.cpu_request_cores, sizing.cpu_limit_cores].map(|it| (it * 1000.0).round());
    let mebibytes = sizing.memory_limit_bytes.map(|bytes| bytes >> 20);
    let memory = |before: &str, unit: &str| {
        mebibytes.map(|size| format!("{before}{size}{unit}")).unwrap_or_default()
    };
    let pod_memory = memory(", memory: ", "Mi");
    let kubernetes = format!(
        "resources: {{requests: {{cpu: {request}m{pod_memory}}}, limits: {{cpu: {limit}m{pod_memory}}}}}"
    );
    let docker = format!("--cpus {}{}", sizing.cpu_limit_cores, memory(" --memory ", "m"));
    let systemd = format!("CPUQuota={}%{}", limit / 10.0, memory(" MemoryMax=", "M"));
    Block::Facts(vec![
        ("Kubernetes", Phrase::name(&kubernetes)),
        ("Docker", Phrase::name(&docker)),
        ("systemd", Phrase::name(&systemd)),
    ])
}

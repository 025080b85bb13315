//! The text of one reading, which `get` prints.

use cpuscope::{FindingKind, Quantity};

use super::blocks::{Block, Phrase};
use super::measured::{cgroup_memory, incomplete, labelled_memory, memory};
use super::style::Style;
use super::{tables, why};
use crate::facts::{Figure, Memory, ThreadStates, Title, rate_of_reading, rate_of_row};
use crate::record::{Reading, Row, round_thousandths};
use crate::scale::{Capacity, Scale};

/// From this share of its quota, in percent, a target is at it. A window seldom covers a whole
/// number of the quota's periods, so one that is throttled can read a little less than 100.
const AT_QUOTA: f64 = 90.0;

/// The answer is on `scale`, or on that of a core if the limit is not known.
pub fn blocks(reading: &Reading, scale: Scale, style: Style) -> Vec<Block> {
    let capacity = Capacity::of_this_machine(reading.limit_cores);
    let (scale, cores) = scale.cores(capacity).map_or((Scale::Core, 1.0), |cores| (scale, cores));
    let cpus = Some(cpuscope::cpu_count());
    let rate = rate_of_reading(reading, cpus);
    let total = rate.divided_by(cores);
    let mut blocks = vec![Block::Answer(headline(reading, total, scale))];
    if !reading.complete {
        blocks.push(Block::Sentence(incomplete(reading.incomplete_reason.as_deref())));
    }
    let evidence = reading.evidence.as_deref();
    let mut findings = evidence.into_iter().flat_map(cpuscope::Evidence::findings);
    let is_quota_found = findings.any(|finding| finding.kind() == FindingKind::Quota);
    let mut sentences = Vec::from_iter(left_out(reading));
    sentences.extend(why::sentences(evidence, ThreadStates::of_reading(reading)));
    sentences.extend(quota(reading).filter(|_| !is_quota_found));
    sentences.extend(cgroup_memory("Its cgroup holds ", &reading.amounts.0));
    blocks.extend(sentences.into_iter().map(Block::Sentence));
    if style.is_verbose {
        blocks.push(Block::Facts(facts(reading, rate)));
    }
    let percent = |row: &Row| vec![rate_of_row(row, reading, cpus).divided_by(cores).into()];
    let rows = reading.by.as_deref().unwrap_or_default();
    let heading = format!("of {}", scale.whole());
    blocks.extend(tables::who(rows, style, &[&heading], percent));
    blocks.extend(why::details(evidence, &reading.amounts.0, style));
    blocks
}

/// `postgres: 146% of a core in 10 processes, memory 33.6 MiB`
fn headline(reading: &Reading, total: Figure, scale: Scale) -> Phrase {
    let mut line = Phrase::name(&Title::of_reading(reading).to_string()).then(": ");
    if reading.found_no_process() {
        return line.then("no process is running");
    }
    line = line.then(total).then(format!(" of {}", scale.whole()));
    if let Some(count) = reading.processes.filter(|&count| count > 1) {
        line = line.then(" in ").then(Figure::count(count.into())).then(" processes");
    }
    if let Some(in_use) = Memory::of_reading(reading) {
        line = line.then(", memory ").then(memory(in_use));
    }
    line
}

/// How much the reading is known to lack.
pub fn left_out(reading: &Reading) -> Option<Phrase> {
    let percent = reading.percent_of_core_for(reading.left_out_s?);
    if percent < 1.0 {
        return None;
    }
    let missing = Figure::percent(percent).at_least_unless(false);
    Some(Phrase::from("That leaves out ").then(missing).then(" of a core."))
}

fn quota(reading: &Reading) -> Option<Phrase> {
    let cores = reading.quota_cores?;
    let quota = format!("its quota of {}", cpus(cores));
    let share = Figure::share(reading.percent_of_core / 100.0, cores)?;
    if share.value >= AT_QUOTA {
        return Some(format!("It is at {quota}.").into());
    }
    let share = share.at_least_unless(reading.complete);
    Some(Phrase::from("That is ").then(share).then(format!(" of {quota}.")))
}

fn cpus(cores: f64) -> String {
    if cores == 1.0 { "1 CPU".to_owned() } else { format!("{} CPUs", round_thousandths(cores)) }
}

fn facts(reading: &Reading, rate: Figure) -> Vec<(&'static str, Phrase)> {
    let time = |seconds| Figure::seconds(seconds).at_least_unless(reading.complete);
    let window = Figure::seconds(reading.window_s);
    let mut facts = vec![("CPU time", Phrase::from(time(reading.cpu_s)).then(" in ").then(window))];
    facts.extend(reading.user_s.map(|seconds| ("user", time(seconds).into())));
    facts.extend(reading.system_s.map(|seconds| ("system", time(seconds).into())));
    if let Some(seconds) = reading.uncertainty_s {
        facts.push(("uncertainty", Phrase::from(Figure::seconds(seconds)).then(" either way")));
    }
    let capacity = Capacity::of_this_machine(reading.limit_cores);
    for (label, scale, whose) in
        [("of machine", Scale::Machine, "online"), ("of limit", Scale::Limit, "that it may use")]
    {
        if let Some(cores) = scale.cores(capacity) {
            let share = Phrase::from(rate.divided_by(cores));
            facts.push((label, share.then(format!(" of the {} {whose}", cpus(cores)))));
        }
    }
    facts.extend(Memory::of_reading(reading).map(|in_use| ("memory", labelled_memory(in_use))));
    let charged = reading.amounts.get(Quantity::CgroupMemory);
    facts.extend(charged.map(|it| ("cgroup memory", Figure::bytes(it).into())));
    facts.push(("source", reading.source.as_str().into()));
    facts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doc::text::write;

    #[test]
    fn a_process_at_its_quota_says_so() {
        let text = |cpu_s, scale| {
            let reading = Reading {
                pid: Some(7),
                name: Some("app".into()),
                rss_bytes: Some(80 << 20),
                quota_cores: Some(0.2),
                limit_cores: Some(0.2),
                ..Reading::new(jiff::Timestamp::UNIX_EPOCH, "7", 1.0, cpu_s)
            };
            write(&blocks(&reading, scale, Style::default()))
        };
        assert_eq!(
            text(0.195, Scale::Core),
            "app [7]: 19.5% of a core, memory 80.0 MiB\nIt is at its quota of 0.2 CPUs.\n"
        );
        assert_eq!(
            text(0.046, Scale::Limit),
            "app [7]: 23.0% of the limit, memory 80.0 MiB\nThat is 23% of its quota of 0.2 CPUs.\n"
        );
    }
}

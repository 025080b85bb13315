//! What held a target back: the library's findings, the working threads by pool, and the next step.

use cpuscope::{Evidence, FindingKind, Pool, Quantities, TotalRule};

use super::blocks::{Block, Phrase, Table};
use super::style::Style;
use crate::facts::{Figure, NOTHING_STANDS_OUT, ThreadState, ThreadStates};
use crate::text::{printable, truncate};

const MOST_POOLS: usize = 5;
const NAME_COLUMNS: usize = 24;
/// A smaller share of a pool's time would be shown as 0%.
const LEAST_SHARE: f64 = 0.005;
/// Fewer threads than this in a state, on average, is ordinary scheduling.
const LEAST_THREADS: f64 = 0.05;

/// The findings, with what could not be seen. A recording of the first release has no evidence, so
/// it gets the mean `states` of its threads, and no verdict.
pub fn sentences(evidence: Option<&Evidence>, states: Option<ThreadStates>) -> Vec<Phrase> {
    let Some(evidence) = evidence else { return states.map(mean_states).into_iter().collect() };
    let mut texts: Vec<String> =
        evidence.findings().iter().map(|it| it.text().to_owned()).collect();
    texts.extend(evidence.remarks());
    if texts.is_empty() {
        texts.push(NOTHING_STANDS_OUT.to_owned());
    }
    texts.iter().map(|text| with_names_apart(text)).collect()
}

fn mean_states(states: ThreadStates) -> Phrase {
    let mut notable: Vec<(ThreadState, Figure)> =
        states.iter().map(|(state, _)| (state, states.threads(state))).collect();
    notable.retain(|(state, it)| it.value >= LEAST_THREADS || *state == ThreadState::Running);
    let mut sentence = Phrase::from("Its threads, on average");
    for (place, (state, threads)) in notable.into_iter().enumerate() {
        sentence.push(if place == 0 { ": " } else { ", " });
        sentence = sentence.then(state.label()).then(" ").then(threads);
    }
    sentence.then(".")
}

/// A finding holds names that processes chose. Any word that could become a link or a mention in
/// Markdown is set apart as a name.
fn with_names_apart(text: &str) -> Phrase {
    let mut phrase = Phrase::default();
    for piece in text.split_inclusive(' ') {
        let word = piece.trim_end_matches([' ', '.', ',', ':', ';']);
        let is_number =
            word.starts_with(|c: char| c.is_ascii_digit()) && word.matches('.').count() < 2;
        if word.contains(['@', '#', '/', ':']) || (word.contains('.') && !is_number) {
            phrase = phrase.then(Phrase::name(word)).then(&piece[word.len()..]);
        } else {
            phrase.push(piece);
        }
    }
    phrase
}

/// The breakdown, and the step that follows from the most important finding.
pub fn details(evidence: Option<&Evidence>, quantities: &Quantities, style: Style) -> Vec<Block> {
    let Some(evidence) = evidence else { return Vec::new() };
    let pools = evidence.pools();
    let shown = if style.is_verbose { pools.len() } else { pools.len().min(MOST_POOLS) };
    let first = evidence.findings().into_iter().next();
    let is_idle = first.as_ref().is_some_and(|finding| finding.kind() == FindingKind::Idle);
    let heading = if is_idle { "ran briefly" } else { "at work" };
    let mut table = Table::new("pools", heading).figures("threads").words("their time");
    for pool in &pools[..shown] {
        let name = Phrase::name(&truncate(&printable(pool.name()), NAME_COLUMNS));
        table.add_row(None, vec![name, Figure::count(pool.threads().into()).into(), shares(pool)]);
    }
    let mut blocks = Vec::from_iter(table.into_block());
    if shown < pools.len() {
        blocks.push(Block::Note(
            format!("{} more with less work: see -v.", pools.len() - shown).into(),
        ));
    }
    let other = if pools.is_empty() { "" } else { "other " };
    match evidence.idle_threads() {
        0 => {}
        1 => blocks.push(Block::Note(format!("1 {other}thread was idle.").into())),
        count => blocks.push(Block::Note(format!("{count} {other}threads were idle.").into())),
    }
    if style.is_verbose {
        blocks.extend(counts(quantities));
    }
    if let Some(next) = first.as_ref().and_then(|finding| finding.next()) {
        blocks.push(Block::Sentence(Phrase::from("Next: ").then(Phrase::name(next))));
    }
    blocks
}

fn shares(pool: &Pool) -> Phrase {
    let shares = pool.shares().into_iter().filter(|&(_, share)| share >= LEAST_SHARE);
    let parts: Vec<String> =
        shares.map(|(words, share)| format!("{:.0}% {words}", 100.0 * share)).collect();
    parts.join(", ").into()
}

fn counts(quantities: &Quantities) -> Option<Block> {
    let mut facts = Vec::new();
    for (quantity, value) in quantities.iter().filter(|(it, _)| it.total() == TotalRule::Sum) {
        let figure =
            if quantity.is_in_bytes() { Figure::bytes(value) } else { Figure::count(value) };
        facts.push((quantity.key(), figure.into()));
    }
    (!facts.is_empty()).then_some(Block::Facts(facts))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::doc::{markdown, text};

    /// These keys are in recordings, so this evidence must be understood for ever.
    fn awaiting(peer: &str) -> Evidence {
        let us = json!({"running": 720_000, "reply": 9_360_000, "input": 1_920_000});
        let who = json!({"name": peer, "pid": 812, "address": "127.0.0.1:5432"});
        serde_json::from_value(json!({
            "window_us": 3_000_000, "cpu_us": 720_000, "working_us": us, "idle_threads": 1,
            "pools": [{"name": "gunicorn", "threads": 4, "us": us}],
            "culprits": [{"activity": "reply", "who": who, "us": 2_900_000, "looks": 29}],
            "queued_us": 42_000_000, "socket_looks": 30, "a_later_key": 1,
        }))
        .unwrap()
    }

    fn blocks(evidence: &Evidence) -> Vec<Block> {
        let answer = sentences(Some(evidence), None).into_iter().map(Block::Sentence);
        answer.chain(details(Some(evidence), &Quantities::default(), Style::default())).collect()
    }

    #[test]
    fn the_finding_comes_first_then_the_breakdown_and_the_next_step() {
        let expected = "\
It awaited replies from postgres [812] at 127.0.0.1:5432 at least 78% of the time, and 14 of its own clients are waiting.

  at work   threads  their time
  gunicorn        4  78% awaiting a reply, 16% waiting for input, 6% running
  1 other thread was idle.

Next: cpuscope why 812
";
        assert_eq!(text::write(&blocks(&awaiting("postgres"))), expected);
    }

    #[test]
    fn a_culprit_s_name_stays_text() {
        let blocks = blocks(&awaiting("@team www.example.com \u{1b}[2J"));
        assert!(markdown::write(&blocks).contains("`@team` `www.example.com`"));
        assert!(!text::write(&blocks).contains('\u{1b}'));
    }
}

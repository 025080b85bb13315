//! What the text of `run` tells people besides its figures.

use crate::doc::{Block, Phrase};
use crate::facts::Breakdown;
use crate::record::{Row, Summary};

/// `--commands` is offered if the runs of one program together use this part of the CPU time, and
/// this much.
const NOTABLE_SHARE: f64 = 0.25;
const NOTABLE_S: f64 = 1.0;

/// Offers `--commands` if one program ran many times, and is costly. The next step of a finding
/// takes its place.
pub fn offer_of_commands(summary: &Summary) -> Option<Block> {
    let findings =
        summary.evidence.as_deref().map(cpuscope::Evidence::findings).unwrap_or_default();
    if findings.first().is_some_and(|finding| finding.next().is_some()) {
        return None;
    }
    let rows = summary.by.as_deref().filter(|rows| Breakdown::of(rows) == Breakdown::Program)?;
    let least_s = NOTABLE_S.max(NOTABLE_SHARE * summary.cpu_s);
    let row: &Row = rows.iter().find(|row| row.count > Some(1) && row.cpu_s >= least_s)?;
    let offer =
        Phrase::from("Next: --commands tells which runs of ").then(Phrase::name(row.label()));
    Some(Block::Sentence(offer.then(" cost the most.")))
}

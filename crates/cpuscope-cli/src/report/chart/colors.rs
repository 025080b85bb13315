//! The colours of curves and layers. They hold up on both a light and a dark background.

use crate::record::{Row, RowKind};
use crate::report::timeline::RowId;
use crate::report::track::Track;

pub const PALETTE: [&str; 8] =
    ["#3b82c4", "#f0923b", "#45a776", "#dc5f66", "#9673d3", "#4fc0cc", "#dfbd45", "#dd8ac0"];
pub const OTHERS: &str = "#7f8b9b";
pub const UNATTRIBUTED: &str = "#b7bfca";
/// For user and system time on a page where the palette already stands for programs.
pub const USER_AND_SYSTEM: [&str; 2] = ["#2c7373", "#a5793f"];

/// A row with a smaller share of the CPU time would be a key to a layer that cannot be seen.
const LEAST_SHARE: f64 = 0.01;

/// For each row of the track's summary, the colour of its layer if it has one to itself.
pub fn of_rows(track: &Track) -> Vec<Option<&'static str>> {
    let made_a_spike = |row: &Row| {
        let mut culprits = track.spikes.iter().flat_map(|spike| &spike.who);
        culprits.any(|culprit| RowId::of(culprit) == RowId::of(row))
    };
    let is_visible =
        |row: &Row| row.cpu_s >= LEAST_SHARE * track.summary.cpu_s || made_a_spike(row);
    let mut unused = PALETTE.into_iter();
    let color = |row: &Row| match row.kind() {
        RowKind::Unattributed => Some(UNATTRIBUTED),
        RowKind::Named | RowKind::Children if unused.len() > 0 && is_visible(row) => unused.next(),
        _ => None,
    };
    track.summary.by.iter().flatten().map(color).collect()
}

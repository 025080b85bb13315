//! The colours of curves and layers. They hold up on both a light and a dark background.

use crate::record::Row;

pub const PALETTE: [&str; 8] =
    ["#3b82c4", "#f0923b", "#45a776", "#dc5f66", "#9673d3", "#4fc0cc", "#dfbd45", "#dd8ac0"];
pub const OTHERS: &str = "#7f8b9b";
pub const UNATTRIBUTED: &str = "#b7bfca";
/// For user and system time on a page where the palette already stands for programs.
pub const USER_AND_SYSTEM: [&str; 2] = ["#2c7373", "#a5793f"];

/// The colour of each row's layer, for the rows that have one to themselves.
pub fn of_rows(rows: &[Row]) -> Vec<Option<&'static str>> {
    let mut unused = PALETTE.into_iter();
    let color = |row: &Row| match row.name {
        None => Some(UNATTRIBUTED),
        Some(_) if row.is_others() => None,
        Some(_) => unused.next(),
    };
    rows.iter().map(color).collect()
}

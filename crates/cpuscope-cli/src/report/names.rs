//! Shortening names so that they can still be told apart.

use crate::record::Row;
use crate::text::{printable, truncate, width};

/// How many characters to keep before the place where a name differs from the one most like it.
const CONTEXT: usize = 4;

/// Each row's printable name in at most `columns`, then its thread or process id if it has one.
pub fn row_labels(rows: &[Row], columns: usize) -> Vec<String> {
    let names: Vec<&str> = rows.iter().map(Row::label).collect();
    let mut labels = shorten_apart(&names, columns);
    for (label, row) in labels.iter_mut().zip(rows) {
        if let Some(id) = row.id() {
            *label += &format!(" [{id}]");
        }
    }
    labels
}

/// Printable names of at most `columns`. Where cutting off their ends would make different names
/// look alike, their middles are cut, up to the part that differs.
pub fn shorten_apart(names: &[&str], columns: usize) -> Vec<String> {
    let names: Vec<_> = names.iter().map(|name| printable(name)).collect();
    let cuts: Vec<_> = names.iter().map(|name| truncate(name, columns)).collect();
    let mut short = Vec::new();
    for (name, cut) in names.iter().zip(&cuts) {
        let lookalikes = (0..names.len()).filter(|&n| cuts[n] == *cut && names[n] != *name);
        let shared: Vec<usize> = lookalikes.map(|n| shared_start(name, &names[n])).collect();
        let (Some(&first), Some(&last)) = (shared.iter().min(), shared.iter().max()) else {
            short.push(cut.to_string());
            continue;
        };
        let head = truncate(name, columns / 3);
        let room = columns - width(&head);
        // Show every place where it differs if there is room, and otherwise the last.
        let differs_at = if last - first + 2 * CONTEXT < room { first } else { last };
        let tail: String = name.chars().skip(differs_at.saturating_sub(CONTEXT)).collect();
        short.push(format!("{head}{}", truncate(&tail, room)));
    }
    short
}

/// The number of characters with which both start.
fn shared_start(a: &str, b: &str) -> usize {
    a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_part_that_differs_is_kept() {
        let names = [
            "x86_64-unknown-linux-gnu-gcc",
            "x86_64-unknown-linux-gnu-ld",
            "a-long-name-that-is-like-no-other",
            "sh\n",
        ];
        assert_eq!(
            shorten_apart(&names, 18),
            ["x86_..gnu-gcc", "x86_..gnu-ld", "a-long-name-that..", r"sh\n"]
        );
    }
}

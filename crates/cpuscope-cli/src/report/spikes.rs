//! What a report says of spikes.

use super::spike_finder::Spike;
use super::track::Track;
use crate::args::Rows;
use crate::doc::{Block, Phrase, Subject, Table};
use crate::facts::{Figure, peak_to_show, row_name, row_time};
use crate::record::{Row, RowKind};
use crate::text::{printable, truncate};

const NAME_COLUMNS: usize = 28;

/// The machine is recorded in order to find spikes, so its answer is whose the largest was, and
/// `totals` only follows. For any other target, `totals` is the answer.
pub fn answer(track: &Track, totals: Vec<Block>) -> Vec<Block> {
    if !track.is_machine {
        return totals;
    }
    let mut blocks = Vec::new();
    let culprit = if let Some(spike) = track.spikes.first() {
        blocks.push(Block::Answer(largest(spike, track.cpus)));
        spike.who.first()
    } else {
        let mut line = Phrase::from("No spike stands out from the machine's usual use.");
        let busiest = track.summary.by.iter().flatten().next().filter(|row| row.has_origin());
        line.push(busiest.map(|row| Phrase::from(" The busiest was ").then(whose(row)).then(".")));
        blocks.push(Block::Answer(line));
        busiest
    };
    if let Some(row) = culprit
        && let Some(words) = &row.command
    {
        let subject = if row.kind() == RowKind::Children { "Their parent's" } else { "Its" };
        let command = Phrase::from(subject).then(" command: ").then(Phrase::name(&words.join(" ")));
        blocks.push(Block::Sentence(command));
    }
    blocks.extend(totals.into_iter().map(|block| match block {
        Block::Answer(headline) => Block::Sentence(headline),
        other => other,
    }));
    blocks
}

/// `The largest spike was xz (started by backup.sh, user root, in cron.service): 9.00 s of CPU in
/// 10.0 s, from 2026-01-02 03:15:00 UTC.`
fn largest(spike: &Spike, cpus: Option<u32>) -> Phrase {
    let length = Figure::seconds(spike.length_s);
    let line = match spike.who.first() {
        Some(row) => {
            let who = Phrase::from("The largest spike was ").then(whose(row));
            who.then(": ").then(row_time(row)).then(" of CPU in ").then(length)
        }
        None => {
            let peak = peak(spike, cpus).map(|peak| Phrase::from(" and reached ").then(peak));
            let peak = peak.map(|peak| peak.then(" of a core"));
            Phrase::from("The largest spike lasted ").then(length).then(peak)
        }
    };
    line.then(spike.start.strftime(", from %F %T UTC.").to_string())
}

/// The name of a row, and what is known of its origin.
fn whose(row: &Row) -> Phrase {
    let name = Phrase::name(&row_name(row, 2 * NAME_COLUMNS));
    let facts = [
        ("started by ", starter(row)),
        ("user ", row.user.as_deref()),
        // The name of a program already tells which container it is in.
        ("in ", row.unit.as_deref().filter(|unit| !row.label().contains(&format!(" in {unit}")))),
    ];
    let known = facts
        .iter()
        .filter_map(|(label, fact)| Some(Phrase::from(*label).then(Phrase::name((*fact)?))));
    let Some(list) = known.reduce(|list, next| list.then(", ").then(next)) else { return name };
    let opening = if row.kind() == RowKind::Children { " (their parent: " } else { " (" };
    name.then(opening).then(list).then(")")
}

/// That a worker was started by its own program tells nothing.
fn starter(row: &Row) -> Option<&str> {
    row.started_by.as_deref().filter(|&starter| starter != row.label())
}

fn peak(spike: &Spike, cpus: Option<u32>) -> Option<Figure> {
    let peak = peak_to_show(spike.peak, spike.peak_uncertainty, cpus)?;
    Some(peak.at_least_unless(spike.complete))
}

/// Gives `None` if there are no spikes. Repeated runs have none, as each would repeat them.
pub fn table(track: &Track, rows: Rows) -> Option<Block> {
    if track.is_repeated() {
        return None;
    }
    let table = Table::new("spikes", "largest spikes, UTC").figures("from start");
    let table = table.figures("for").figures("peak").words("who");
    let mut table = table.words("started by").words("user").words("unit");
    let cell = |name: Option<&str>| {
        Phrase::from(name.map(|name| Phrase::name(&truncate(&printable(name), NAME_COLUMNS))))
    };
    for spike in track.spikes.iter().take(rows.most) {
        let first = spike.who.first();
        let named =
            |row: &Row| Phrase::name(&row_name(row, NAME_COLUMNS)).then(" ").then(row_time(row));
        let cells = vec![
            spike.start.strftime("%F %T").to_string().into(),
            Figure::seconds(track.seconds_from_start(spike.start)).into(),
            Figure::seconds(spike.length_s).into(),
            peak(spike, track.cpus).into(),
            spike.who.iter().map(named).reduce(|list, next| list.then(", ").then(next)).into(),
            cell(first.and_then(starter)),
            cell(first.and_then(|row| row.user.as_deref())),
            cell(first.and_then(|row| row.unit.as_deref())),
        ];
        let start_s = spike.start.duration_since(track.origin.unwrap_or(spike.start)).as_secs_f64();
        table.add_row(Some(Subject::Stretch { start_s, end_s: start_s + spike.length_s }), cells);
    }
    table.into_block()
}

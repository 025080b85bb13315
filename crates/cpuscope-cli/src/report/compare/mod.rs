//! Tracks side by side: a verdict, then their differences in total, by program and by command.

mod commands;
pub mod gate;
mod rows;
mod sample;
mod totals;
mod verdict;

use super::names::shorten_apart;
use super::track::{MOST_COMPARED, Track, labels};
use crate::doc::runs::{may_differ, median_and_range, odd_runs};
use crate::doc::tables::{CHILDREN_NOTE, ESTIMATE_NOTE};
use crate::doc::{Block, Phrase, Style, Table};
use crate::facts::Mark;
use crate::record::{OTHERS, RowKind};
use crate::statistics::{Method, trimmed_from_each_end};
use rows::{LABEL_COLUMNS, Named};
use sample::{Change, Sample, UNKNOWN};

#[derive(Debug)]
pub struct Comparison {
    /// Places in the list of tracks. The first is the baseline.
    pub members: Vec<usize>,
    /// The verdict on each other member. Different targets of one recording have none.
    pub answer: Vec<Block>,
    /// The tables of differences, and their notes.
    pub details: Vec<Block>,
}

/// All the tracks make one comparison, unless there are several files with several targets. Then
/// each target is compared with those of the same label.
pub fn comparisons(tracks: &[Track], style: Style) -> Vec<Comparison> {
    let one_file = tracks.iter().all(|track| track.file_index == tracks[0].file_index);
    let one_each = tracks.windows(2).all(|pair| pair[0].file_index != pair[1].file_index);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, track) in tracks.iter().enumerate() {
        let fits = |group: &&mut Vec<usize>| {
            one_file || one_each || tracks[group[0]].summary.target == track.summary.target
        };
        match groups.iter_mut().find(fits) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups.retain(|group| group.len() > 1);
    let all_labels = labels(&tracks.iter().collect::<Vec<_>>(), LABEL_COLUMNS);
    let compare = |mut members: Vec<usize>| {
        let count = members.len();
        members.truncate(MOST_COMPARED);
        let sides = Sides {
            tracks: members.iter().map(|&index| &tracks[index]).collect(),
            labels: members.iter().map(|&index| all_labels[index].as_str()).collect(),
            method: Method::APART,
        };
        let has_verdict = !one_file || totals::are_runs(&sides.tracks);
        let answer = if has_verdict { sides.verdicts() } else { Vec::new() };
        let mut details = sides.tables(style);
        if count > MOST_COMPARED {
            let note = format!("Only the first {MOST_COMPARED} of {count} are compared.");
            details.push(Block::Note(note.into()));
        }
        Comparison { members, answer, details }
    };
    groups.into_iter().map(compare).collect()
}

/// Compares two tracks that were run in turns, and whose files' names are their labels. `answer`
/// takes the place of the usual one.
pub fn of_turns(
    tracks: &[Track],
    answer: Option<Phrase>,
    method: Method,
    style: Style,
) -> Comparison {
    let names: Vec<&str> = tracks.iter().map(|track| track.file.as_str()).collect();
    let labels = shorten_apart(&names, LABEL_COLUMNS);
    let sides = Sides {
        tracks: tracks.iter().collect(),
        labels: labels.iter().map(String::as_str).collect(),
        method,
    };
    let members = vec![0, 1];
    // The turns end as soon as work is missing, so tables would have little in them to trust.
    if tracks.iter().flat_map(|track| &track.runs).any(gate::may_lack_work) {
        let refusal = Phrase::from("Cannot compare: ").then(gate::obstacle(tracks));
        let answer = vec![Block::Answer(answer.unwrap_or(refusal))];
        return Comparison { members, answer, details: Vec::new() };
    }
    let answer = match answer {
        Some(answer) => [vec![Block::Answer(answer)], sides.caveats()].concat(),
        None => sides.verdicts(),
    };
    Comparison { members, answer, details: sides.tables(style) }
}

struct Sides<'a> {
    tracks: Vec<&'a Track>,
    /// One for each track.
    labels: Vec<&'a str>,
    method: Method,
}

impl<'a> Sides<'a> {
    fn iter(&self) -> impl Iterator<Item = (&'a Track, &'a str)> {
        self.tracks.iter().copied().zip(self.labels.iter().copied())
    }

    fn verdicts(&self) -> Vec<Block> {
        let base = (self.tracks[0], self.labels[0]);
        let verdicts = self.iter().skip(1).flat_map(|new| verdict::blocks(base, new, self.method));
        verdicts.chain(self.caveats()).collect()
    }

    /// The sentences without which a verdict would mislead.
    fn caveats(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (track, label) in self.iter() {
            if !track.summary.complete {
                let reason = track.summary.incomplete_reason.as_deref();
                let words =
                    format!(" is incomplete: {}.", reason.unwrap_or("some time was not seen"));
                blocks.push(Block::Sentence(Phrase::name(label).then(words)));
            }
            if track.runs.iter().any(|run| run.left_running.is_some()) {
                let sentence = Phrase::name(label).then(gate::LEFT_RUNNING).then(".");
                blocks.push(Block::Sentence(sentence));
            }
            blocks.extend(may_differ(&track.runs).map(Block::Sentence));
            blocks.extend(odd_runs(&track.runs, Some(label)).map(Block::Sentence));
            if let Some(code) = track.failure() {
                let subject = Phrase::from("The command of ").then(Phrase::name(label));
                blocks.push(Block::Sentence(
                    subject.then(format!(" failed, with exit status {code}.")),
                ));
            }
        }
        blocks.push(Block::Sentence(self.noise().into()));
        blocks
    }

    fn noise(&self) -> String {
        if self.tracks.iter().all(|track| track.is_repeated()) {
            let mut counts: Vec<_> =
                self.tracks.iter().map(|it| it.runs.len().to_string()).collect();
            if counts.iter().all(|count| *count == counts[0]) {
                counts.truncate(1);
            }
            let order = if self.method.is_paired { " each, taken in turns" } else { "" };
            let most = self.tracks.iter().map(|track| track.runs.len()).max().unwrap_or(0);
            let left_out = match trimmed_from_each_end(most) {
                0 => "",
                1 => ", without the highest and the lowest",
                _ => ", without the highest and the lowest tenth",
            };
            return format!(
                "These are the means of {} runs{order}{left_out}.",
                counts.join(" and ")
            );
        }
        if totals::are_runs(&self.tracks) {
            "The noise of a single run is unknown: record with --repeat 10 to tell.".into()
        } else {
            "The noise of a single recording is unknown, so a change may be chance.".into()
        }
    }

    fn tables(&self, style: Style) -> Vec<Block> {
        let totals = totals::totals(&self.tracks, style.is_verbose);
        let totals = totals.into_iter().map(|(label, samples)| (label.into(), samples));
        let mut blocks = Vec::from_iter(self.table("in total", totals));

        blocks.extend(self.scatter());

        let (breakdown, by_row) = rows::by_name(&self.tracks);
        let by_command = commands::by_command(&self.tracks);
        let notes = self.notes(by_row.iter().chain(&by_command), style);
        let lines = rows::largest_changes(by_row, style, rows::name_labels);
        blocks.extend(self.table(&format!("by {}", breakdown.name()), lines));
        let lines = rows::largest_changes(by_command, style, commands::command_labels);
        blocks.extend(self.table("by command", lines));
        blocks.extend(notes.into_iter().map(Block::Note));
        blocks
    }

    /// The median and the range of each side that has several runs.
    fn scatter(&self) -> Option<Block> {
        let mut table =
            Table::new("scatter", "CPU time of a run").figures("median").figures("range");
        for (track, label) in self.iter().filter(|(track, _)| track.is_repeated()) {
            let [median, range] = median_and_range(&track.runs)?;
            table.add_row(None, vec![Phrase::name(label), median, range]);
        }
        table.into_block()
    }

    /// Each side after the first has a second column, its change from the first.
    fn table(
        &self,
        title: &str,
        lines: impl IntoIterator<Item = (Phrase, Vec<Option<Sample>>)>,
    ) -> Option<Block> {
        let mut table = Table::new("differences", title).figures(Phrase::name(self.labels[0]));
        for label in &self.labels[1..] {
            table = table.figures(Phrase::name(label)).figures("change");
        }
        let value = |sample: &Option<Sample>| match sample {
            Some(sample) => Phrase::from(sample.figure()),
            None => UNKNOWN.into(),
        };
        for (name, samples) in lines {
            // The interval of the total must be the one that the verdict gives.
            let is_total = name == Phrase::from(totals::CPU_TIME);
            let method = if is_total { self.method } else { self.method.for_details() };
            let mut cells = vec![name, value(&samples[0])];
            for sample in &samples[1..] {
                let change = Change::between(samples[0].as_ref(), sample.as_ref(), method);
                cells.extend([value(sample), change.cell()]);
            }
            table.add_row(None, cells);
        }
        table.into_block()
    }

    fn notes<'n>(&self, named: impl Iterator<Item = &'n Named>, style: Style) -> Vec<Phrase> {
        let mut notes = Vec::new();
        for (track, label) in self.iter() {
            if track.runs_or_whole().iter().any(rows::may_hide_namesakes) {
                let words = format!(" are lower bounds: the rest is in {OTHERS}.");
                notes.push(Phrase::from("The rows of ").then(Phrase::name(label)).then(words));
            }
        }
        if !style.is_verbose {
            return notes;
        }
        if self.tracks.iter().all(|track| track.is_repeated()) {
            notes.push("A change has its 95% interval, and is noise if that holds zero.".into());
        }
        let mut samples = named.flat_map(|named| named.samples.iter().flatten());
        if samples.any(|sample| sample.figure().mark() == Mark::Estimate) {
            notes.push(ESTIMATE_NOTE.into());
        }
        let mut rows = self.tracks.iter().flat_map(|track| track.summary.by.iter().flatten());
        if rows.any(|row| row.kind() == RowKind::Children) {
            notes.push(CHILDREN_NOTE.into());
        }
        notes
    }
}

//! The processes of one track, in the compact form that the page's script reads.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::facts::{Breakdown, Figure, Mark};
use crate::report::chart::{Series, colors};
use crate::report::timeline::Process;
use crate::report::timeline::lanes::{arrange, microseconds};
use crate::report::track::Track;
use crate::text::{Command, printable, quoted, telling_arguments};

/// Columns with an entry for each process, sorted by row and then by time. Times are in
/// microseconds. Text is given by its place in `names` or `words`, since most of it is repeated.
#[derive(Debug, Default, Serialize)]
pub struct ProcessTable {
    /// The place of its track in the list of tracks.
    track: usize,
    label: String,
    names: Vec<String>,
    /// Arguments, quoted as they would be typed.
    words: Vec<String>,
    colors: Vec<&'static str>,
    /// The place of the first process of each row, and then the number of processes.
    row_starts: Vec<usize>,

    pid: Vec<u32>,
    /// Places in this table.
    parent: Vec<Option<usize>>,
    /// These two are keyed by place, since few processes have them: the PID of a parent that is
    /// not in the table, and the place of the program that one replaced by `exec`.
    outside_parent_pid: BTreeMap<usize, u32>,
    replaced: BTreeMap<usize, usize>,
    name: Vec<usize>,
    /// Places in `colors`.
    color: Vec<usize>,
    command: Vec<Option<Vec<usize>>>,
    /// The place in its command of the argument that labels it, or 0 if none does.
    telling: Vec<usize>,
    start: Vec<i64>,
    /// `None` if it outlived the recording.
    length: Vec<Option<i64>>,
    own: Vec<i64>,
    estimated: Vec<i64>,
    /// These two are 0 for a lower bound and otherwise 1, which is shorter than `true`.
    own_complete: Vec<u8>,
    peak_complete: Vec<u8>,
    peak_kib: Vec<Option<u64>>,
    /// When the recording ended.
    end: i64,
}

impl ProcessTable {
    /// `alone` is false if the graph compares several tracks, which its colours then stand for.
    pub fn new(track: &Track, series: &Series, alone: bool) -> ProcessTable {
        let processes = &track.timeline.processes;
        let places = arrange(processes);
        let mut order: Vec<usize> = (0..processes.len()).collect();
        order.sort_by_key(|&n| {
            let end = processes[n].end_s.map_or(i64::MAX, microseconds);
            (places[n].row, microseconds(processes[n].start_s), end)
        });
        let mut place_in_table = vec![0; processes.len()];
        for (place, &n) in order.iter().enumerate() {
            place_in_table[n] = place;
        }
        let colored = if alone { colored_programs(track) } else { Vec::new() };

        let mut commands: Vec<Command> = Vec::new();
        for process in processes {
            commands.push((&process.name, process.command.as_ref().map(|it| it.words().collect())));
        }
        let telling = telling_arguments(&commands);

        let mut names = Words::default();
        let mut words = Words::default();
        let mut table = ProcessTable::default();
        for n in order {
            let process = &processes[n];
            while table.row_starts.len() <= places[n].row {
                table.row_starts.push(table.pid.len());
            }
            let start = microseconds(process.start_s);
            let length = |end_s: f64| microseconds(end_s).saturating_sub(start).max(0);
            let color = colored.iter().position(|program| program.is(process));
            table.pid.push(process.pid);
            if let (None, Some(pid)) = (places[n].parent, process.parent_pid) {
                table.outside_parent_pid.insert(place_in_table[n], pid);
            }
            table.parent.push(places[n].parent.map(|parent| place_in_table[parent]));
            if let Some(replaced) = places[n].replaced {
                table.replaced.insert(place_in_table[n], place_in_table[replaced]);
            }
            table.name.push(names.place_of(&process.name));
            table.color.push(color.unwrap_or(colored.len()));
            table.command.push(commands[n].1.as_deref().map(|command| words.places_of(command)));
            table.telling.push(telling[n].unwrap_or(0));
            table.start.push(start);
            table.length.push(process.end_s.map(length));
            table.own.push(microseconds(process.own_s));
            table.own_complete.push(process.own_complete.into());
            table.peak_complete.push(process.peak_rss_complete.into());
            table.peak_kib.push(process.peak_rss_bytes.map(|bytes| bytes / 1024));
            // An estimate that is too small to be marked is not told of.
            let time = Figure::seconds(process.own_s).give_or_take(process.estimated_s);
            let estimated_s = if time.mark() == Mark::Estimate { process.estimated_s } else { 0.0 };
            table.estimated.push(microseconds(estimated_s));
        }
        table.row_starts.push(processes.len());
        table.track = series.track;
        table.label = series.label.clone();
        table.names = names.printable;
        table.words = words.printable.iter().map(|word| quoted(word).into_owned()).collect();
        table.colors = colored.iter().map(|program| program.color).collect();
        table.colors.push(colors::OTHERS);
        table.end = microseconds(track.timeline.end_s());
        table
    }
}

/// Each distinct name or argument, once.
#[derive(Default)]
struct Words<'a> {
    places: HashMap<&'a str, usize>,
    printable: Vec<String>,
}

impl<'a> Words<'a> {
    fn place_of(&mut self, word: &'a str) -> usize {
        *self.places.entry(word).or_insert_with(|| {
            self.printable.push(printable(word).into_owned());
            self.printable.len() - 1
        })
    }

    fn places_of(&mut self, words: &[&'a str]) -> Vec<usize> {
        words.iter().map(|word| self.place_of(word)).collect()
    }
}

struct ColoredProgram<'a> {
    name: &'a str,
    /// Set if the colour is that of one process.
    pid: Option<u32>,
    color: &'static str,
}

impl ColoredProgram<'_> {
    fn is(&self, process: &Process) -> bool {
        self.name == process.name && self.pid.is_none_or(|pid| pid == process.pid)
    }
}

/// A colour means the same here as in the graph above. If the graph is not divided into rows, the
/// palette is free, and goes to the programs that used the most CPU time.
fn colored_programs(track: &Track) -> Vec<ColoredProgram<'_>> {
    let mut colored = Vec::new();
    let rows = track.summary.by.as_deref().unwrap_or_default();
    if rows.is_empty() {
        for (name, color) in
            costliest_first(&track.timeline.processes).into_iter().zip(colors::PALETTE)
        {
            colored.push(ColoredProgram { name, pid: None, color });
        }
    } else if matches!(Breakdown::of(rows), Breakdown::Process | Breakdown::Program) {
        for (row, color) in rows.iter().zip(colors::of_rows(track)) {
            if let (Some(name), Some(color)) = (&row.name, color) {
                colored.push(ColoredProgram { name, pid: row.pid, color });
            }
        }
    }
    colored
}

fn costliest_first(processes: &[Process]) -> Vec<&str> {
    let mut times: HashMap<&str, f64> = HashMap::new();
    for process in processes {
        *times.entry(&process.name).or_default() += process.own_s;
    }
    let mut names: Vec<&str> = times.keys().copied().collect();
    names.sort_by(|a, b| times[b].total_cmp(&times[a]).then(a.cmp(b)));
    names
}

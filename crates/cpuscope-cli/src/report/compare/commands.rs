//! CPU time by command, matched across the sides of a comparison.
//!
//! The same step of two builds seldom has the same arguments: they hold temporary file names,
//! hashes, PIDs and the folder of the checkout. No list of patterns could know them all. Instead,
//! a run of letters and digits that some side never uses is taken to be such a part, and becomes
//! `*`. So `as /tmp/ccX3fQ1z.s -o parser.o` matches its twin, and no other `as`.

use std::collections::{HashMap, HashSet};

use super::rows::{Named, largest, nothing_in};
use super::sample::Sample;
use crate::record::OTHERS;
use crate::report::timeline::{CommandLine, Process};
use crate::report::track::Track;
use crate::text;

const COMMAND_COLUMNS: usize = 44;

/// A program's name, and the [`pattern`] of its command.
type Key<'a> = (&'a str, Option<CommandLine>);

/// Empty unless the baseline and another side have commands.
pub fn by_command(sides: &[&Track]) -> Vec<Named> {
    let has_commands = |side: &&Track| side.has_all_commands();
    if !has_commands(&sides[0]) || !sides[1..].iter().any(has_commands) {
        return Vec::new();
    }
    let vocabularies = sides.iter().copied().filter(has_commands).map(vocabulary);
    let shared = vocabularies.reduce(|a, b| &a & &b).unwrap_or_default();

    let nothing = |side: &&Track| {
        if !has_commands(side) {
            return None;
        }
        Some(nothing_in(side.runs_or_whole()))
    };
    // Each key gets a number, so that the pattern of a process is worked out only once.
    let mut numbers: HashMap<Key, usize> = HashMap::new();
    let mut numbers_of_sides: Vec<Vec<usize>> = Vec::new();
    for side in sides {
        let number_of = |process| {
            let next = numbers.len();
            *numbers.entry(key_of(process, &shared)).or_insert(next)
        };
        numbers_of_sides.push(side.timeline.processes.iter().map(number_of).collect());
    }
    let processes = sides.iter().flat_map(|side| &side.timeline.processes);
    let numbered = numbers_of_sides.iter().flatten().copied();
    let kept = largest(numbered.zip(processes.map(|process| process.own_s)), sides);

    // The commands that there is no room for are summed under `None`.
    let mut times: HashMap<Option<usize>, Vec<Option<Sample>>> = HashMap::new();
    for (column, side) in sides.iter().enumerate() {
        let mut numbered = numbers_of_sides[column].iter().copied();
        for (run, processes) in side.processes_by_run().into_iter().enumerate() {
            for process in processes {
                let number = numbered.next().filter(|number| kept.contains(number));
                let entry = times.entry(number);
                let samples = entry.or_insert_with(|| sides.iter().map(nothing).collect());
                if let Some(sample) = &mut samples[column] {
                    sample.values[run] += process.own_s;
                    sample.estimated += process.estimated_s;
                    sample.is_complete &= process.own_complete;
                }
            }
        }
    }
    let others = (("", Some(CommandLine::new(&[OTHERS]))), None);
    let keys = numbers.into_iter().map(|(key, number)| (key, Some(number)));
    let mut all = Vec::with_capacity(times.len());
    for ((name, command), number) in keys.chain([others]) {
        if let Some(samples) = times.remove(&number) {
            all.push(Named { name: name.into(), command, samples });
        }
    }
    all
}

pub fn command_labels(named: &[Named]) -> Vec<String> {
    let mut commands: Vec<text::Command> = Vec::new();
    for Named { name, command, .. } in named {
        commands.push((name, command.as_ref().map(|line| line.words().collect())));
    }
    text::shorten_commands(&commands, COMMAND_COLUMNS, text::unicode_ok())
}

fn is_separator(c: char) -> bool {
    !c.is_alphanumeric() && c != '_'
}

fn arguments(process: &Process) -> impl Iterator<Item = &str> {
    process.command.iter().flat_map(|line| line.words().skip(1))
}

/// Every run of letters and digits in the arguments of a side.
fn vocabulary(side: &Track) -> HashSet<&str> {
    let arguments = side.timeline.processes.iter().flat_map(arguments);
    let distinct: HashSet<&str> = arguments.collect();
    distinct.into_iter().flat_map(|argument| argument.split(is_separator)).collect()
}

fn key_of<'a>(process: &'a Process, shared: &HashSet<&str>) -> Key<'a> {
    (&process.name, pattern(process, shared))
}

/// The program's name, then its arguments with `*` for each part that is not `shared`.
fn pattern(process: &Process, shared: &HashSet<&str>) -> Option<CommandLine> {
    process.command.as_ref()?;
    let mut line = process.name.replace('\0', "") + "\0";
    for argument in arguments(process) {
        for piece in argument.split_inclusive(is_separator) {
            let part = piece.trim_end_matches(is_separator);
            if part.is_empty() || shared.contains(part) {
                line += piece;
            } else {
                line.push('*');
                line += &piece[part.len()..];
            }
        }
        line.push('\0');
    }
    Some(CommandLine::from_joined(&line))
}

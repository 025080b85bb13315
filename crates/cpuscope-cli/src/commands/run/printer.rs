//! Writing the result of `run` or `compare`, to a stream or to the file of `--output`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::doc::{self, Block};
use crate::failure::Failure;
use crate::messages::say;
use crate::output::json::JsonSink;
use crate::output::recorder::open_for_writing;
use crate::output::{Sink, csv};
use crate::record::{Comparison, Line, Statistics, Summary, round_thousandths};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// For a pull request, or the summary of a CI job
    Markdown,
    /// The mean, as a bare number
    Raw,
    /// A header, then a row for each run
    Csv,
    /// JSON Lines
    Json,
}

/// The result, in the forms that the formats need.
pub struct Outcome<'a> {
    /// At least one.
    pub runs: &'a [Summary],
    /// One for each command that was repeated.
    pub statistics: Vec<Statistics>,
    pub comparison: Option<Comparison>,
    /// On the scale that was asked for. `None` if that is a limit which is not known.
    pub mean: Option<f64>,
    pub blocks: Vec<Block>,
}

pub struct Printer {
    out: Box<dyn Write>,
    /// The place for people.
    name: String,
    is_stream: bool,
    /// Whether the command writes to the same place.
    pub follows_output: bool,
    format: Format,
}

impl Printer {
    pub fn open(path: Option<&Path>, format: Format, has_arguments: bool) -> Result<Printer> {
        let (out, name, is_stream): (Box<dyn Write>, String, bool) = match path {
            None => (Box::new(io::stderr()), "standard error".into(), true),
            Some(path) if path == "-" => (Box::new(io::stdout()), "standard output".into(), true),
            Some(path) => {
                (Box::new(create(path, has_arguments)?), path.display().to_string(), false)
            }
        };
        Ok(Printer { out, name, is_stream, follows_output: is_stream, format })
    }

    pub fn print(&mut self, outcome: Outcome) -> Result<()> {
        // A blank line sets text apart from what the command wrote.
        let gap = if self.follows_output { "\n" } else { "" };
        let written = match self.format {
            Format::Text => write!(self.out, "{gap}{}", doc::text::write(&outcome.blocks)),
            Format::Markdown => write!(self.out, "{gap}{}", doc::markdown::write(&outcome.blocks)),
            Format::Raw => writeln!(self.out, "{}", raw(&outcome)?),
            Format::Csv => csv::write_summaries(&mut self.out, outcome.runs),
            Format::Json => {
                let mut sink = JsonSink::new(&mut self.out);
                let summaries = outcome.runs.iter().cloned().map(Line::Summary);
                let statistics = outcome.statistics.into_iter().map(Line::Statistics);
                let written = summaries.chain(statistics).try_for_each(|line| sink.line(&line));
                written.and_then(|()| outcome.comparison.iter().try_for_each(|it| sink.write(it)))
            }
        };
        match written {
            // A reader that has gone away, as `head` does, must not change the command's status.
            Err(error) if self.is_stream && error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.with_context(|| format!("cannot write {}", self.name)),
        }
    }
}

fn raw(outcome: &Outcome) -> Result<f64> {
    let Some(mean) = outcome.mean else {
        bail!("the limit of the command is not known; use --scale core or machine");
    };
    // A bare number cannot be marked as a lower bound, so that is said apart from it.
    if let Some(reason) = outcome.runs.iter().find_map(|run| run.incomplete_reason.as_ref()) {
        say(format_args!("the command may have used more than is shown: {reason}"));
    }
    Ok(round_thousandths(mean))
}

/// Replaces any file but a recording, which may have been meant for `--record` and cannot be redone.
fn create(path: &Path, has_arguments: bool) -> Result<File> {
    const START: &[u8] = br#"{"type":"start""#;
    let mut head = [0; START.len()];
    let has_head =
        path.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut head)).is_ok();
    if has_head && head == START {
        bail!(Failure::usage(format!("--output would replace the recording {}", path.display())));
    }
    let cannot = || format!("cannot write {}", path.display());
    let file = open_for_writing(path, has_arguments).with_context(cannot)?;
    if path.is_file() {
        file.set_len(0).with_context(cannot)?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_number_that_is_not_known_is_a_failure() {
        let runs = [Summary::default()];
        let outcome = Outcome {
            runs: &runs,
            statistics: Vec::new(),
            comparison: None,
            mean: None,
            blocks: Vec::new(),
        };
        let error = Printer::open(None, Format::Raw, false).unwrap().print(outcome).unwrap_err();
        assert!(error.to_string().contains("--scale core"));
    }
}

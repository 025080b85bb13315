//! Writing the result of `run`, to stderr or to the file of `--output`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::args::Rows;
use crate::failure::Failure;
use crate::messages::say;
use crate::output::json::JsonSink;
use crate::output::statistics_text::StatisticsView;
use crate::output::summary_text::SummaryView;
use crate::output::{Sink, summary_csv};
use crate::record::{Line, Statistics, Summary, round_thousandths};
use crate::summary::Summarizer;
use crate::text;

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

type Notes = Vec<(&'static str, String)>;

pub struct Printer {
    out: Box<dyn Write>,
    /// Whether the command writes to the same place.
    is_shared: bool,
    format: Format,
    rows: Rows,
}

impl Printer {
    pub fn open(path: Option<&Path>, format: Format, rows: Rows) -> Result<Printer> {
        let (out, is_shared): (Box<dyn Write>, bool) = match path {
            None => (Box::new(io::stderr()), true),
            Some(path) if path.as_os_str() == "-" => (Box::new(io::stdout()), true),
            Some(path) => (Box::new(create(path)?), false),
        };
        Ok(Printer { out, is_shared, format, rows })
    }

    /// `mean` is on the scale that was asked for.
    pub fn single(
        &mut self,
        summary: Option<&Summary>,
        mean: Option<f64>,
        summarizer: &Summarizer,
        notes: Notes,
    ) -> io::Result<()> {
        let Some(summary) = summary else { return Ok(()) };
        let view = SummaryView {
            summary,
            notes,
            outline: summarizer.outline(),
            commands: Some(summarizer.commands()),
            rows: self.rows,
            unicode: self.format == Format::Markdown || text::unicode_ok(),
        };
        match self.format {
            Format::Text => self.for_people(&view.text()),
            Format::Markdown => self.for_people(&view.markdown()),
            Format::Raw => self.raw(mean, summary.incomplete_reason.as_deref()),
            Format::Csv => summary_csv::write(&mut self.out, std::slice::from_ref(summary)),
            Format::Json => JsonSink::new(&mut self.out).line(&Line::Summary(summary.clone())),
        }
    }

    pub fn repeated(
        &mut self,
        summaries: &[Summary],
        statistics: &Statistics,
        mean: Option<f64>,
        notes: Notes,
    ) -> io::Result<()> {
        let view = StatisticsView { statistics, notes, rows: self.rows };
        match self.format {
            Format::Text => self.for_people(&view.text()),
            Format::Markdown => self.for_people(&view.markdown()),
            Format::Raw => self.raw(mean, statistics.incomplete_reason.as_deref()),
            Format::Csv => summary_csv::write(&mut self.out, summaries),
            Format::Json => {
                let mut sink = JsonSink::new(&mut self.out);
                for summary in summaries {
                    sink.line(&Line::Summary(summary.clone()))?;
                }
                sink.line(&Line::Statistics(statistics.clone()))
            }
        }
    }

    fn for_people(&mut self, text: &str) -> io::Result<()> {
        // A blank line sets it apart from what the command wrote.
        let gap = if self.is_shared { "\n" } else { "" };
        write!(self.out, "{gap}{text}")
    }

    fn raw(&mut self, mean: Option<f64>, incomplete_reason: Option<&str>) -> io::Result<()> {
        // A bare number cannot be marked as a lower bound, so that is said apart from it.
        if let Some(reason) = incomplete_reason {
            say(format_args!("the command may have used more than is shown: {reason}"));
        }
        match mean {
            Some(mean) => writeln!(self.out, "{}", round_thousandths(mean)),
            None => Ok(()),
        }
    }
}

/// Replaces any file but a recording, which may have been meant for `--record` and cannot be redone.
fn create(path: &Path) -> Result<File> {
    const START: &[u8] = br#"{"type":"start""#;
    let mut head = [0; START.len()];
    let has_head =
        path.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut head)).is_ok();
    if has_head && head == START {
        bail!(Failure::usage(format!("--output would replace the recording {}", path.display())));
    }
    File::create(path).with_context(|| format!("cannot write {}", path.display()))
}

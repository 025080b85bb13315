//! Writing the result of `run`, to stderr or to the file of `--output`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::args::Rows;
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
    file: Option<File>,
    format: Format,
    rows: Rows,
}

impl Printer {
    pub fn open(path: Option<&Path>, format: Format, rows: Rows) -> Result<Printer> {
        let create = |path: &Path| {
            File::create(path).with_context(|| format!("cannot write {}", path.display()))
        };
        Ok(Printer { file: path.map(create).transpose()?, format, rows })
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
            Format::Csv => summary_csv::write(self.out(), std::slice::from_ref(summary)),
            Format::Json => JsonSink::new(self.out()).line(&Line::Summary(summary.clone())),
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
            Format::Csv => summary_csv::write(self.out(), summaries),
            Format::Json => {
                let mut sink = JsonSink::new(self.out());
                for summary in summaries {
                    sink.line(&Line::Summary(summary.clone()))?;
                }
                sink.line(&Line::Statistics(statistics.clone()))
            }
        }
    }

    fn out(&mut self) -> Box<dyn Write + '_> {
        match &mut self.file {
            Some(file) => Box::new(file),
            None => Box::new(io::stderr().lock()),
        }
    }

    fn for_people(&mut self, text: &str) -> io::Result<()> {
        // On stderr, a blank line sets it apart from what the command wrote.
        let gap = if self.file.is_none() { "\n" } else { "" };
        write!(self.out(), "{gap}{text}")
    }

    fn raw(&mut self, mean: Option<f64>, incomplete_reason: Option<&str>) -> io::Result<()> {
        // A bare number cannot be marked as a lower bound, so that is said apart from it.
        if let Some(reason) = incomplete_reason {
            say(format_args!("the command may have used more than is shown: {reason}"));
        }
        match mean {
            Some(mean) => writeln!(self.out(), "{}", round_thousandths(mean)),
            None => Ok(()),
        }
    }
}

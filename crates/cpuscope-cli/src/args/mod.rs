//! Options that several commands share. They are plain values, and know nothing of outputs.

mod targets;
mod unused;
pub mod values;

pub use crate::scale::Scale;
pub use targets::{TargetArg, TargetKind, Targets, pid_or_name};
pub use unused::refuse_unused;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use cpuscope::{By, CounterBuilder, Source, Target};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// A bare number per line
    Raw,
    /// A header, then a row per line
    Csv,
    /// JSON Lines
    Json,
}

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// What to print
    #[arg(long, value_enum)]
    pub format: Option<Format>,

    /// What is 100% in text, raw output and graphs
    #[arg(long, value_enum, default_value_t)]
    pub scale: Scale,
}

impl Output {
    pub fn is_for_people(self) -> bool {
        self.format.unwrap_or_default() == Format::Text
    }
}

/// How many rows text shows.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Rows {
    /// How many rows to show in text, or `all`
    #[arg(long = "rows", id = "rows", value_name = "N", default_value = "10", value_parser = values::count_or_all, allow_hyphen_values = true)]
    pub most: usize,
}

impl Default for Rows {
    fn default() -> Rows {
        Rows { most: 10 }
    }
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Verbose {
    /// Add uncertainties, percentiles, counts, sources and small rows to text
    #[arg(short = 'v', long = "verbose", id = "verbose")]
    pub is_on: bool,
}

/// How much of a target to measure.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Targets")]
pub struct Reach {
    /// Include descendants: short-lived, reaped and orphaned ones too
    #[arg(long)]
    pub tree: bool,

    /// Wait for a target that is not running, and pick up new matches and restarts
    #[arg(long)]
    pub follow: bool,
}

/// What to find out, and from where.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Detail")]
pub struct Detail {
    /// Show who used the time
    #[arg(long, value_name = "WHAT", value_parser = by_parser())]
    pub by: Option<By>,

    /// Tell what held it back: the CPU, a quota, a disk, a lock
    #[arg(long)]
    pub why: bool,

    /// Force a source of CPU time; `cpuscope doctor` lists them
    #[arg(long, value_name = "NAME", default_value_t)]
    pub source: Source,

    /// Whether to keep the arguments of each process. Only some commands have the option.
    #[arg(skip)]
    pub commands: bool,

    /// Whether to find out what the children of a target use, for a hint about them.
    #[arg(skip)]
    pub has_children_hint: bool,
}

fn by_parser() -> impl TypedValueParser<Value = By> {
    PossibleValuesParser::new(
        [By::Thread, By::Pool, By::Process, By::Program, By::Unit, By::None].map(By::name),
    )
    .try_map(|name| name.parse())
}

impl Detail {
    pub fn builder(self, target: &Target, reach: Reach) -> CounterBuilder {
        let builder = target.clone().counter().tree(reach.tree).follow(reach.follow);
        let by = match self.by {
            // The threads are read anyway. Their rows are not shown, but give `busiest_thread_s`.
            None | Some(By::None) if self.why && !reach.tree => By::Thread,
            by => by.unwrap_or_default(),
        };
        let builder = builder.commands(self.commands);
        builder.by(by).why(self.why).source(self.source)
    }

    /// What the rows of readings are to be.
    pub fn breakdown(self) -> By {
        self.by.unwrap_or_default()
    }

    pub fn has_rows(self) -> bool {
        self.breakdown() != By::None
    }
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct RecordTo {
    /// Write every reading to FILE as JSON Lines, for `cpuscope report`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,

    /// Overwrite the file of --record if it is not empty
    #[arg(long, requires = "record")]
    pub force: bool,
}

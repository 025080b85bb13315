//! `cpuscope why`: one reading of a whole tree, long enough for findings.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::get;
use crate::args::{Detail, Format, Output, Reach, Rows, Targets, Verbose, values};
use crate::failure::Failure;

const EXAMPLES: &str = "\
It is `cpuscope get --tree --why` over a longer window. Ask while the program is slow.

Examples:
  cpuscope why gunicorn                   a server, with all its workers
  cpuscope why 1234 --window 10s          longer, for a load that comes in bursts
  cpuscope why --unit app --format json   the findings, for a script";

/// Tell what holds a program back, who is to blame, and what to try next
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How long to measure for
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = values::interval, allow_hyphen_values = true)]
    window: Duration,

    #[command(flatten)]
    targets: Targets,

    /// Wait for a target that is not running, and pick up new matches and restarts
    #[arg(long)]
    follow: bool,

    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    verbose: Verbose,
}

pub fn run(Args { window, targets, follow, output, verbose }: Args) -> Result<ExitCode> {
    if output.format == Some(Format::Raw) {
        return Err(Failure::usage("a bare number cannot tell why; use --format json").into());
    }
    let reach = Reach { tree: true, follow };
    let detail = Detail { why: true, ..Detail::default() };
    get::run(get::Args { window, targets, reach, detail, output, rows: Rows::default(), verbose })
}

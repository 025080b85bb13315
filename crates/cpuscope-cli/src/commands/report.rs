//! `cpuscope report`.

use std::path::PathBuf;
use std::process::ExitCode;

/// Summarise, plot and compare recordings
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Recordings to read; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

pub fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("report is not written yet")
}

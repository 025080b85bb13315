//! `cpuscope serve` in a build without the `serve` feature, where it only says how to get it.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::failure::Failure;

/// Serve metrics to Prometheus (left out of this build: add `--features serve`)
#[derive(Debug, clap::Args)]
pub struct Args {
    // Any options are taken, so that the user hears of the feature and not of an unknown option.
    #[arg(hide = true, allow_hyphen_values = true, trailing_var_arg = true)]
    _ignored: Vec<OsString>,
}

pub fn run(_: Args) -> Result<ExitCode> {
    bail!(Failure::left_out("`serve`", "serve"))
}

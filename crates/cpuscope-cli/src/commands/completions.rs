//! `cpuscope completions`: a completion script for a shell.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

const EXAMPLES: &str = "\
Example:
  cpuscope completions bash > ~/.local/share/bash-completion/completions/cpuscope";

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

/// `command_line` describes all of `cpuscope`.
pub fn run(args: Args, mut command_line: clap::Command) -> Result<ExitCode> {
    // The generator panics if a write fails, so it does not write to stdout itself.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command_line, "cpuscope", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

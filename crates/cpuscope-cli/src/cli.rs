//! The command line as a whole: parsing it, and turning the outcome into an exit status.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::commands;
use crate::failure::{self, USAGE};
use crate::messages::say;

const USAGE_LINES: &str = "cpuscope <PID>...\n       cpuscope <COMMAND> [OPTIONS]";

const AFTER_HELP: &str = "\
Examples:
  cpuscope 1234                    how much CPU is process 1234 using?
  cpuscope watch firefox --tree    a live graph of a program and its children
  cpuscope run -- make -j8         a build's true total, and the programs that used it

100% is one busy logical CPU. `cpuscope help COMMAND` tells more.";

/// How much CPU is this process using, who used it, and what held it back?
#[derive(Debug, Parser)]
#[command(name = "cpuscope", version, override_usage = USAGE_LINES, after_help = AFTER_HELP, max_term_width = 100)]
pub enum Cli {
    Get(commands::get::Args),
    Watch(commands::watch::Args),
    Top(commands::top::Args),
    Run(commands::run::Args),
    Report(commands::report::Args),
    Wait(commands::wait::Args),
    Serve(commands::serve::Args),
    Doctor(commands::doctor::Args),
    Completions(commands::completions::Args),
}

impl Cli {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Cli::Get(args) => commands::get::run(args),
            Cli::Watch(args) => commands::watch::run(args),
            Cli::Top(args) => commands::top::run(args),
            Cli::Run(args) => commands::run::run(args),
            Cli::Report(args) => commands::report::run(args),
            Cli::Wait(args) => commands::wait::run(args),
            Cli::Serve(args) => commands::serve::run(args),
            Cli::Doctor(args) => commands::doctor::run(args),
            Cli::Completions(args) => commands::completions::run(args, Cli::command()),
        }
    }
}

pub fn main() -> ExitCode {
    crate::privilege::enable();
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if words.get(1).and_then(|word| word.to_str()).is_some_and(is_number) {
        words.insert(1, "get".into());
    }
    match Cli::try_parse_from(words).map(Cli::run) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) if failure::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            say(&error);
            failure::status_of(&error).into()
        }
        Err(error) => refuse(&error),
    }
}

/// A negative number counts too, so that it is refused as a bad PID and not as an unknown option.
fn is_number(word: &str) -> bool {
    let digits = word.strip_prefix('-').unwrap_or(word);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// Prints help as clap made it, and a usage error as one line.
fn refuse(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let _ = error.print();
        return if error.use_stderr() { USAGE.into() } else { ExitCode::SUCCESS };
    }
    let text = error.render().to_string();
    // The tip to put `--` before an unknown option would only make a target or a command of it.
    let unhelpful = ["Usage:", "For more information", "tip: to pass"];
    let is_helpful =
        |part: &&str| !unhelpful.iter().any(|start| part.trim_start().starts_with(start));
    let one_line = |part: &str| part.split_whitespace().collect::<Vec<_>>().join(" ");
    let parts: Vec<String> =
        text.trim_start_matches("error: ").split("\n\n").filter(is_helpful).map(one_line).collect();
    let remedy = match error.kind() {
        ErrorKind::InvalidSubcommand if parts.len() == 1 => {
            "; to measure a program by name, use `cpuscope get NAME`"
        }
        ErrorKind::UnknownArgument if parts.len() == 1 => "; see --help",
        _ => "",
    };
    say(parts.join("; ") + remedy);
    USAGE.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_options_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}

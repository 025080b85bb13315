//! The command line as a whole: parsing it, and turning the outcome into an exit status.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::args::refuse_unused;
use crate::commands::{self, for_python};
use crate::failure::{self, USAGE};
use crate::messages::say;

const USAGE_LINES: &str = "cpuscope <PID|NAME>... [OPTIONS]\n       cpuscope <COMMAND> [OPTIONS]";

const AFTER_HELP: &str = "\
Examples:
  cpuscope 1234                    how much CPU is process 1234 using?
  cpuscope postgres --tree         and a server, with all its children?
  cpuscope why gunicorn            it is slow: what holds it back?
  cpuscope watch firefox --tree    a live graph of a program and its children
  cpuscope run -- make -j8         a build's true total, and the programs that used it

100% is one busy logical CPU. `cpuscope help COMMAND` tells more.";

/// How much CPU is this process using, who used it, and what held it back?
#[derive(Debug, Parser)]
#[command(name = "cpuscope", version, override_usage = USAGE_LINES, after_help = AFTER_HELP, max_term_width = 100)]
pub enum Cli {
    Get(commands::get::Args),
    Why(commands::why::Args),
    Watch(commands::watch::Args),
    Top(commands::top::Args),
    Run(commands::run::Args),
    Compare(commands::compare::Args),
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
            Cli::Why(args) => commands::why::run(args),
            Cli::Watch(args) => commands::watch::run(args),
            Cli::Top(args) => commands::top::run(args),
            Cli::Run(args) => commands::run::run(args),
            Cli::Compare(args) => commands::compare::run(args),
            Cli::Report(args) => commands::report::run(args),
            Cli::Wait(args) => commands::wait::run(args),
            Cli::Serve(args) => commands::serve::run(args),
            Cli::Doctor(args) => commands::doctor::run(args),
            Cli::Completions(args) => commands::completions::run(args, Cli::command()),
        }
    }
}

pub fn main() -> ExitCode {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    // As a subcommand, even a hidden one, this would be offered by the shell completions.
    if words.get(1).is_some_and(|word| word == for_python::OPTION) {
        return for_python::run(&words[2..]).unwrap_or_else(|error| report(&error));
    }
    crate::privilege::enable();
    let first = words.get(1).map(|word| word.to_string_lossy().into_owned());
    let target = first.filter(|word| !is_command_or_help(word));
    if target.is_some() {
        words.insert(1, "get".into());
    }
    let status = match Cli::command().try_get_matches_from(words).map(|matches| run(&matches)) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) if failure::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Ok(Err(error)) => report(&error),
        Err(error) => refuse(&error),
    };
    if status != ExitCode::SUCCESS
        && let Some(command) = target.as_deref().and_then(similar_command)
    {
        say(format_args!("did you mean `cpuscope {command}`?"));
    }
    status
}

fn report(error: &anyhow::Error) -> ExitCode {
    say(error);
    failure::status_of(error).into()
}

fn run(matches: &clap::ArgMatches) -> anyhow::Result<ExitCode> {
    if let Some((command, options)) = matches.subcommand() {
        refuse_unused(command, options)?;
    }
    Cli::from_arg_matches(matches)?.run()
}

/// Any other first word is for `get`.
fn is_command_or_help(word: &str) -> bool {
    Cli::has_subcommand(word) || ["help", "-h", "--help", "-V", "--version"].contains(&word)
}

/// The command that `word` is one slip of the fingers away from.
fn similar_command(word: &str) -> Option<String> {
    let cli = Cli::command();
    let mut names = cli.get_subcommands().map(clap::Command::get_name);
    names.find(|name| strsim::damerau_levenshtein(name, word) == 1).map(String::from)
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

use std::process::ExitCode;

use clap::Parser;
use cpuscope_cli::{commands, failure};

#[derive(Debug, Parser)]
#[command(name = "cpuscope", version, about)]
enum Command {
    Report(commands::report::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Report(args) => commands::report::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("cpuscope: {error:#}");
        ExitCode::from(failure::status_of(&error))
    })
}

//! `cpuscope completions`: a completion script for a shell.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

const EXAMPLES: &str = "\
Example:
  cpuscope completions bash > ~/.local/share/bash-completion/completions/cpuscope";

/// Wraps the generated function `_cpuscope`, so that Bash completes the names of running units.
/// As file names, those have their backslashes quoted.
const BASH_UNITS: &str = r#"
_cpuscope_with_units() {
    if [[ $3 != --unit ]]; then
        _cpuscope "$@"
        return
    fi
    compopt -o filenames +o default +o bashdefault 2>/dev/null
    mapfile -t COMPREPLY < <(systemctl list-units --plain --no-legend --full \
        --type=service,scope,slice,timer -- "$2*" 2>/dev/null | cut -d ' ' -f 1)
}
complete -F _cpuscope_with_units -o bashdefault -o default cpuscope
"#;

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
    if args.shell == clap_complete::Shell::Bash {
        script.extend(BASH_UNITS.as_bytes());
    }
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

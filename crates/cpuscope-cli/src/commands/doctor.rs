//! `cpuscope doctor`: what works here.

use std::io::Write;
use std::process::ExitCode;

use anstyle::AnsiColor;
use anyhow::Result;

/// Show which sources work here, their resolution, and how to unlock the rest
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let mut out = anstream::stdout().lock();
    let (version, os, arch) =
        (env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
    let checks = cpuscope::diagnose();
    let missing: Vec<&str> = checks.iter().filter(|it| !it.works()).map(|it| it.name()).collect();
    let but =
        if missing.is_empty() { String::new() } else { format!(" but {}", missing.join(", ")) };
    let cpus = cpuscope::cpu_count();
    writeln!(
        out,
        "Everything works{but} (cpuscope {version} on {os} {arch}, logical CPUs: {cpus})\n"
    )?;
    let columns = checks.iter().map(|check| check.name().len()).max().unwrap_or(0);
    for check in checks {
        let (word, colour) =
            if check.works() { ("yes", AnsiColor::Green) } else { ("no ", AnsiColor::Yellow) };
        let (name, style) = (check.name(), colour.on_default().bold());
        let resolution =
            check.resolution().map(|step| format!("resolution {step:?}; ")).unwrap_or_default();
        writeln!(out, "{name:columns$}  {style}{word}{style:#}  {resolution}{}", check.detail())?;
    }
    Ok(ExitCode::SUCCESS)
}

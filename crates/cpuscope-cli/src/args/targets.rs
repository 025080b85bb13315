//! The targets on a command line.

use std::path::PathBuf;

use cpuscope::Target;
use regex::Regex;

use crate::failure::Failure;

/// A target, with the label that it has in all output.
#[derive(Clone, Debug)]
pub struct Named {
    pub label: String,
    pub target: Target,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pid,
    Name,
    PidFile,
    Match,
    Cgroup,
}

impl Named {
    fn new(kind: Kind, target: Target) -> Named {
        Named { label: target.to_string(), target, kind }
    }

    pub fn pid(pid: u32) -> Named {
        Named::new(Kind::Pid, Target::pid(pid))
    }

    /// Whether it stands for one process at a time, whose own name says more than the label.
    pub fn is_one_process(&self) -> bool {
        matches!(self.kind, Kind::Pid | Kind::PidFile)
    }

    pub fn is_name(&self) -> bool {
        self.kind == Kind::Name
    }
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Targets")]
pub struct Targets {
    /// A PID, or the whole name of a program or script; all its processes are summed
    #[arg(value_name = "TARGET", value_parser = pid_or_name, allow_negative_numbers = true)]
    plain: Vec<Named>,

    /// The process whose PID is in FILE
    #[arg(long, value_name = "FILE")]
    pidfile: Vec<PathBuf>,

    /// The processes whose command line matches REGEX
    #[arg(long = "match", value_name = "REGEX", value_parser = matching)]
    matching: Vec<Named>,

    /// A cgroup and all below it (Linux)
    #[arg(long, value_name = "PATH")]
    cgroup: Vec<PathBuf>,
}

impl Targets {
    /// At least one target, each once, with labels that differ.
    pub fn list(&self) -> Result<Vec<Named>, Failure> {
        let files =
            self.pidfile.iter().map(|path| Named::new(Kind::PidFile, Target::pid_file(path)));
        let cgroups = self.cgroup.iter().map(|path| Named::new(Kind::Cgroup, Target::cgroup(path)));
        let mut list: Vec<Named> = Vec::new();
        for mut named in self
            .plain
            .iter()
            .cloned()
            .chain(files)
            .chain(self.matching.iter().cloned())
            .chain(cgroups)
        {
            let same =
                |other: &Named| other.kind == named.kind && other.target.to_string() == named.label;
            if list.iter().any(same) {
                continue;
            }
            while list.iter().any(|other| other.label == named.label) {
                named.label = format!("{:?}:{}", named.kind, named.label).to_lowercase();
            }
            list.push(named);
        }
        if list.is_empty() {
            return Err(Failure::usage(
                "no target; give a PID or a program name, or --pidfile, --match or --cgroup",
            ));
        }
        Ok(list)
    }
}

fn pid_or_name(text: &str) -> Result<Named, String> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if text.is_empty() {
        Err("a target cannot be empty; give a PID or a program name".into())
    } else if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        text.parse().map(Named::pid).map_err(|_| {
            "that is out of range for a PID; `cpuscope top` lists those running".into()
        })
    } else if text.contains([' ', '\n', ','])
        && text.split([' ', '\n', ',']).all(|word| word.bytes().all(|b| b.is_ascii_digit()))
    {
        Err("give each PID as an argument of its own".into())
    } else {
        Ok(Named::new(Kind::Name, Target::name(text)))
    }
}

fn matching(pattern: &str) -> Result<Named, String> {
    let regex = Regex::new(pattern).map_err(|error| {
        let text = error.to_string();
        let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("that is not a regular expression: {cause}")
    })?;
    // The `sudo` or shell that started us has the pattern among its arguments too.
    let is_our_caller =
        |line: &str| line.find("cpuscope").is_some_and(|at| line[at..].contains("--match"));
    let target =
        Target::command_line(pattern, move |line| regex.is_match(line) && !is_our_caller(line));
    Ok(Named::new(Kind::Match, target))
}

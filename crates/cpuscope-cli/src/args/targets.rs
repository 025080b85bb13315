//! The targets on a command line.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PathBufValueParser, TypedValueParser};
use clap::{ArgMatches, Command, ValueHint};
use cpuscope::Target;
use regex::Regex;

use super::Reach;
use crate::failure::Failure;
use crate::record::is_pid;

/// A target, with the label that it has in all output.
#[derive(Clone, Debug)]
pub struct TargetArg {
    pub label: String,
    pub target: Target,
    pub kind: TargetKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Pid,
    Name,
    PidFile,
    Match,
    Cgroup,
    Unit,
    Container,
    User,
}

impl TargetKind {
    /// Goes before a label that an earlier target of another kind already has.
    fn prefix(self) -> &'static str {
        match self {
            TargetKind::Pid => "pid",
            TargetKind::Name => "name",
            TargetKind::PidFile => "pidfile",
            TargetKind::Match => "match",
            TargetKind::Cgroup => "cgroup",
            TargetKind::Unit => "unit",
            TargetKind::Container => "container",
            TargetKind::User => "user",
        }
    }
}

impl TargetArg {
    /// Whether every descendant of its processes is measured with it.
    pub fn is_whole_tree(&self, reach: Reach) -> bool {
        reach.tree
            || matches!(self.kind, TargetKind::Cgroup | TargetKind::Unit | TargetKind::Container)
    }

    fn new(kind: TargetKind, target: Target) -> TargetArg {
        let mut label = target.to_string();
        // Whoever reads the output would take a uid, or an id that has no letter, for a PID.
        let may_be_number =
            matches!(kind, TargetKind::Unit | TargetKind::Container | TargetKind::User);
        if may_be_number && is_pid(&label) {
            label = format!("{}:{label}", kind.prefix());
        }
        TargetArg { label, target, kind }
    }

    pub fn pid(pid: u32) -> TargetArg {
        TargetArg::new(TargetKind::Pid, Target::pid(pid))
    }

    /// Whether it stands for one process at a time, whose own name says more than the label.
    pub fn is_one_process(&self) -> bool {
        matches!(self.kind, TargetKind::Pid | TargetKind::PidFile)
    }

    /// Whether the target is waited for, and found again after a restart. A PID never comes back.
    pub fn is_followed(&self, reach: Reach) -> bool {
        reach.follow && self.kind != TargetKind::Pid
    }
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Targets")]
struct ByKind {
    /// A PID, or the whole name of a program or script; all its processes are summed
    #[arg(value_name = "TARGET", value_parser = pid_or_name, allow_negative_numbers = true)]
    plain: Vec<TargetArg>,

    /// The processes whose PIDs are in FILE
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, value_parser = path_of(TargetKind::PidFile, Target::pid_file))]
    pidfile: Vec<TargetArg>,

    /// The processes whose command line matches REGEX
    #[arg(long = "match", value_name = "REGEX", value_parser = matching)]
    matching: Vec<TargetArg>,

    /// A cgroup and all below it (Linux)
    #[arg(long, value_name = "PATH", value_hint = ValueHint::DirPath, value_parser = path_of(TargetKind::Cgroup, Target::cgroup))]
    cgroup: Vec<TargetArg>,

    /// A systemd unit, with all its processes (Linux)
    #[arg(long, value_name = "NAME", value_parser = name_of(TargetKind::Unit, Target::unit))]
    unit: Vec<TargetArg>,

    /// A Docker, Podman or Kubernetes container (Linux)
    #[arg(long, value_name = "NAME|ID", value_parser = name_of(TargetKind::Container, Target::container))]
    container: Vec<TargetArg>,

    /// All the processes of a user (Linux, macOS)
    #[arg(long, value_name = "NAME|UID", value_hint = ValueHint::Username, value_parser = name_of(TargetKind::User, Target::user))]
    user: Vec<TargetArg>,
}

/// The targets in the order in which they were typed. Raw output has no labels, so only that
/// order tells its numbers apart.
#[derive(Clone, Debug)]
pub struct Targets(Vec<TargetArg>);

impl clap::Args for Targets {
    fn augment_args(command: Command) -> Command {
        ByKind::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        ByKind::augment_args_for_update(command)
    }
}

impl clap::FromArgMatches for Targets {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Targets, clap::Error> {
        let ByKind { plain, pidfile, matching, cgroup, unit, container, user } =
            ByKind::from_arg_matches(matches)?;
        let mut placed = BTreeMap::new();
        for (id, values) in [
            ("plain", plain),
            ("pidfile", pidfile),
            ("matching", matching),
            ("cgroup", cgroup),
            ("unit", unit),
            ("container", container),
            ("user", user),
        ] {
            placed.extend(matches.indices_of(id).into_iter().flatten().zip(values));
        }
        Ok(Targets(placed.into_values().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Targets::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Targets {
    /// The targets without repeats, each with a label of its own. Fails if there is none.
    pub fn list(&self) -> Result<Vec<TargetArg>, Failure> {
        let mut list: Vec<TargetArg> = Vec::new();
        for mut target in self.0.iter().cloned() {
            let same = |other: &TargetArg| {
                other.kind == target.kind && other.target.to_string() == target.target.to_string()
            };
            if list.iter().any(same) {
                continue;
            }
            while list.iter().any(|other| other.label == target.label) {
                target.label = format!("{}:{}", target.kind.prefix(), target.label);
            }
            list.push(target);
        }
        if list.is_empty() {
            return Err(Failure::usage(
                "no target; give a PID or a program name, or --unit, --container, --user, --pidfile, --match or --cgroup",
            ));
        }
        Ok(list)
    }
}

fn path_of(
    kind: TargetKind,
    target: fn(PathBuf) -> Target,
) -> impl TypedValueParser<Value = TargetArg> {
    PathBufValueParser::new().map(move |path| TargetArg::new(kind, target(path)))
}

fn name_of(
    kind: TargetKind,
    target: fn(String) -> Target,
) -> impl TypedValueParser<Value = TargetArg> {
    NonEmptyStringValueParser::new().map(move |name| TargetArg::new(kind, target(name)))
}

pub fn pid_or_name(text: &str) -> Result<TargetArg, String> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if text.is_empty() {
        Err("a target cannot be empty; give a PID or a program name".into())
    } else if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        text.parse().map(TargetArg::pid).map_err(|_| {
            "that is out of range for a PID; `cpuscope top` lists those running".into()
        })
    } else if text.contains([' ', '\n', ','])
        && text.split([' ', '\n', ',']).all(|word| word.bytes().all(|b| b.is_ascii_digit()))
    {
        Err("give each PID as an argument of its own".into())
    } else {
        Ok(TargetArg::new(TargetKind::Name, Target::name(text)))
    }
}

fn matching(pattern: &str) -> Result<TargetArg, String> {
    if pattern.is_empty() {
        return Err("a pattern cannot be empty; `.` matches every process".into());
    }
    let regex = Regex::new(pattern).map_err(|error| {
        let text = error.to_string();
        let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("that is not a regular expression: {cause}")
    })?;
    let text = pattern.to_owned();
    let matches = move |line: &str| regex.is_match(line) && !is_cpuscope_seeking(&text, line);
    Ok(TargetArg::new(TargetKind::Match, Target::command_line(pattern, matches)))
}

/// Whether `line` is that of another cpuscope with the same `--match`. Such a line contains the
/// pattern, but it is not what the user is looking for.
fn is_cpuscope_seeking(pattern: &str, line: &str) -> bool {
    let Some((command, rest)) = line.split_once(" --match") else { return false };
    let is_cpuscope = |word: &str| {
        let name = word.trim_matches(['"', '\'']).rsplit(['/', '\\', ';']).next();
        matches!(name, Some("cpuscope" | "cpuscope.exe"))
    };
    rest.contains(pattern) && command.split(' ').any(is_cpuscope)
}

#[cfg(test)]
mod tests {
    use super::is_cpuscope_seeking;

    #[test]
    fn only_cpuscope_itself_is_passed_over() {
        for (line, passed_over) in [
            ("sudo /usr/bin/cpuscope serve --match=abc", true),
            (r#""C:\My Tools\cpuscope.exe" get --match x --match abc"#, true),
            ("cpuscope run -- abc --match x", false),
            ("/src/cpuscope/tool --match abc", false),
        ] {
            assert_eq!(is_cpuscope_seeking("abc", line), passed_over, "{line}");
        }
    }
}

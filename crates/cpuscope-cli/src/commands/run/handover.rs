//! Noticing that a command has handed work to a daemon, where it is outside the measured tree.

use std::path::Path;
use std::time::Duration;

use cpuscope::Counter;

use crate::args::TargetArg;
use crate::record::{Line, Summary};

/// A program that has a daemon do its work.
struct Client {
    names: &'static [&'static str],
    /// The option with which it does the work in its own tree.
    own_work_option: Option<&'static str>,
    /// Whether `--also` can add the daemon. A container or a unit is no child of its manager.
    can_be_added: bool,
    remedy: &'static str,
}

const CLIENTS: [Client; 5] = [
    Client {
        names: &["sccache"],
        own_work_option: None,
        can_be_added: true,
        remedy: "add --also sccache",
    },
    Client {
        names: &["gradle", "gradlew", "GradleWrapperMain", "gradle-wrapper.jar"],
        own_work_option: Some("--no-daemon"),
        can_be_added: true,
        remedy: "add --also GradleDaemon",
    },
    Client {
        names: &["bazel", "bazelisk"],
        own_work_option: Some("--batch"),
        can_be_added: true,
        remedy: "add --also with the PID from `bazel info server_pid`",
    },
    Client {
        names: &["docker", "docker-compose", "docker-buildx", "nerdctl", "podman-remote"],
        own_work_option: None,
        can_be_added: false,
        remedy: "run cpuscope inside the container, or use `cpuscope watch --container`",
    },
    Client {
        names: &["systemd-run"],
        own_work_option: Some("--scope"),
        can_be_added: false,
        remedy: "run cpuscope inside the unit, or use `cpuscope watch --unit`",
    },
];

/// What the known arguments of a client say about the times that it was called.
#[derive(Clone, Copy, Default)]
struct Calls {
    /// How many only asked for its version or its help.
    questions: u32,
    does_own_work: bool,
    hands_over: bool,
}

impl Calls {
    /// Takes in a command, if one of its `words` is the client.
    fn add(&mut self, client: &Client, words: &[&str]) {
        let Some(at) = words.iter().position(|word| client.is(word)) else { return };
        let arguments = &words[at + 1..];
        if matches!(arguments.first(), Some(&("--version" | "--help"))) {
            self.questions += 1;
        } else if client.own_work_option.is_some_and(|option| arguments.contains(&option)) {
            self.does_own_work = true;
        } else {
            self.hands_over = true;
        }
    }
}

impl Client {
    fn is(&self, program: &str) -> bool {
        let name = Path::new(program).file_name().and_then(|name| name.to_str()).unwrap_or("");
        self.names.contains(&name.trim_end_matches(".exe").trim_end_matches(".bat"))
    }
}

/// Watches one run of a command.
pub struct Handover {
    /// The trees of `--also`, each with its CPU time before the run.
    daemons: Vec<(Counter, Duration)>,
    /// For each client, the calls that `--commands` has shown.
    seen: [Calls; CLIENTS.len()],
}

impl Handover {
    /// Call it just before the launch, which reports a target of `also` that cannot be opened.
    pub fn new(also: &[TargetArg]) -> Handover {
        let open = |daemon: &TargetArg| {
            let mut counter = daemon.target.clone().counter().tree(true).build().ok()?;
            let before = counter.sample().ok()?.cpu_time();
            Some((counter, before))
        };
        Handover { daemons: also.iter().filter_map(open).collect(), seen: Default::default() }
    }

    pub fn add(&mut self, line: &Line) {
        let Line::Process(process) = line else { return };
        for (client, seen) in CLIENTS.iter().zip(&mut self.seen) {
            if client.is(&process.name) {
                let words = process.command.iter().flatten().map(String::as_str);
                seen.add(client, &words.collect::<Vec<_>>());
            }
        }
    }

    /// Makes the total a lower bound if a client may have handed work over. `typed` is the command
    /// line, which has the arguments of the clients in it, and tells of one too brief to be seen.
    pub fn mark(mut self, summary: &mut Summary, typed: &str) {
        if !summary.complete {
            return;
        }
        let commands = simple_commands(typed);
        for (client, seen) in CLIENTS.iter().zip(self.seen) {
            if !may_have_handed_over(client, seen, &commands, summary) {
                continue;
            }
            let mut remedy = client.remedy.to_owned();
            if client.can_be_added && !self.daemons.is_empty() {
                if self.has_a_daemon_worked() {
                    continue;
                }
                remedy = format!("the target of --also did no work, so {remedy}");
            }
            let name = client.names[0];
            summary.complete = false;
            summary.incomplete_reason =
                Some(format!("the work that {name} hands to a daemon is not counted; {remedy}"));
            return;
        }
    }

    fn has_a_daemon_worked(&mut self) -> bool {
        let mut daemons = self.daemons.iter_mut();
        daemons.any(|(counter, before)| counter.sample().is_ok_and(|now| now.cpu_time() > *before))
    }
}

fn may_have_handed_over(
    client: &Client,
    seen: Calls,
    commands: &[Vec<&str>],
    summary: &Summary,
) -> bool {
    let rows = summary.by.iter().flatten();
    let rows = rows.filter(|row| row.name.as_deref().is_some_and(|name| client.is(name)));
    let processes: u32 = rows.map(|row| row.count.unwrap_or(1)).sum();
    let is_the_command = commands.first().is_some_and(|words| client.is(words[0]));
    if processes == 0 && !is_the_command {
        return false;
    }
    let mut typed = Calls::default();
    commands.iter().for_each(|words| typed.add(client, words));
    if typed.hands_over || seen.hands_over {
        return true;
    }
    // A script that is given the option is taken to pass it on.
    let has_option = commands.iter().flatten().any(|&word| Some(word) == client.own_work_option);
    // A question does not excuse the calls of other commands, whose arguments are unknown.
    let has_only_asked = (typed.questions > 0 && commands.len() == 1)
        || typed.questions.max(seen.questions) >= processes.max(1);
    !(has_option || seen.does_own_work || has_only_asked)
}

/// The words of each command in a shell's line, roughly: quotes do not keep words together.
fn simple_commands(line: &str) -> Vec<Vec<&str>> {
    let mut commands = Vec::new();
    for command in line.split([';', '|', '&', '(', ')', '\n']) {
        let words = command.split_whitespace().map(|word| word.trim_matches(['\'', '"']));
        commands.push(words.collect::<Vec<_>>());
    }
    commands.retain(|words| !words.is_empty());
    commands
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Process, Row, RowKind};

    /// `seen` are the commands of the `count` processes of `row`, if they are known.
    fn is_complete_with(typed: &str, row: &str, count: u32, seen: &[&str]) -> bool {
        let by = Some(vec![Row { count: Some(count), ..Row::new(RowKind::Named, row) }]);
        let mut summary = Summary { complete: true, by, ..Summary::default() };
        let mut handover = Handover::new(&[]);
        for command in seen {
            let command = Some(command.split(' ').map(String::from).collect());
            handover.add(&Line::Process(Process {
                name: row.into(),
                command,
                ..Process::default()
            }));
        }
        handover.mark(&mut summary, typed);
        summary.complete
    }

    fn is_complete(typed: &str, row: &str) -> bool {
        is_complete_with(typed, row, 1, &[])
    }

    #[test]
    fn a_client_is_known_by_its_row_or_as_the_command() {
        assert!(!is_complete("make", "docker.exe"));
        assert!(!is_complete("/usr/bin/systemd-run --wait job", "sh"));
        assert!(!is_complete("docker build .", "sccache"));
        assert!(is_complete("grep docker notes", "grep"));
    }

    #[test]
    fn a_client_is_judged_by_its_own_arguments() {
        assert!(is_complete("systemd-run --scope job", "job"));
        assert!(is_complete("./gradlew --no-daemon test", "gradlew"));
        assert!(is_complete("sh -c cd app && gradle --no-daemon test", "gradle"));
        assert!(!is_complete("sh -c gradle --no-daemon test; gradle jar", "gradle"));
        assert!(is_complete("docker --version", "docker"));
        assert!(!is_complete("docker run image --version", "docker"));
        assert!(!is_complete_with("sh -c docker --version; make", "docker", 2, &[]));
        assert!(is_complete_with("make", "docker", 1, &["docker --version"]));
        assert!(!is_complete_with("make", "docker", 2, &["docker --version", "docker build ."]));
    }
}

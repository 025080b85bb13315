//! Noticing that a command has handed work to a daemon, where it is outside the measured tree.

use std::path::Path;

use crate::record::Summary;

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

/// Makes the total a lower bound if a client has run. `words` are those of the command, which
/// tell of a client that was too brief to be seen. `has_daemons` is whether `--also` was given.
pub fn mark(summary: &mut Summary, words: &[String], has_daemons: bool) {
    if !summary.complete {
        return;
    }
    let program = words.first().and_then(|word| Path::new(word).file_name()?.to_str());
    let rows = summary.by.iter().flatten().filter_map(|row| row.name.as_deref());
    let programs: Vec<&str> = rows.chain(program).map(without_extension).collect();
    for client in &CLIENTS {
        let has_run = client.names.iter().any(|name| programs.contains(name));
        let does_own_work = words.iter().any(|word| Some(word.as_str()) == client.own_work_option);
        let is_added = client.can_be_added && has_daemons;
        if has_run && !does_own_work && !is_added {
            let (name, remedy) = (client.names[0], client.remedy);
            summary.complete = false;
            summary.incomplete_reason =
                Some(format!("the work that {name} hands to a daemon is not counted; {remedy}"));
            return;
        }
    }
}

fn without_extension(program: &str) -> &str {
    program.trim_end_matches(".exe").trim_end_matches(".bat")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Row, RowKind};

    fn is_complete(command: &str, row: &str, has_daemons: bool) -> bool {
        let by = Some(vec![Row::new(RowKind::Named, row)]);
        let mut summary = Summary { complete: true, by, ..Summary::default() };
        let words: Vec<String> = command.split(' ').map(String::from).collect();
        mark(&mut summary, &words, has_daemons);
        summary.complete
    }

    #[test]
    fn a_client_is_known_by_its_row_or_as_the_command() {
        assert!(!is_complete("make", "docker.exe", false));
        assert!(!is_complete("/usr/bin/systemd-run --wait job", "sh", false));
        assert!(is_complete("grep docker notes", "grep", false));
    }

    #[test]
    fn work_that_is_in_a_measured_tree_is_not_missing() {
        assert!(is_complete("systemd-run --scope job", "job", false));
        assert!(is_complete("./gradlew --no-daemon test", "gradlew", false));
        assert!(is_complete("cargo build", "sccache", true));
        assert!(!is_complete("docker build .", "sccache", true));
    }
}

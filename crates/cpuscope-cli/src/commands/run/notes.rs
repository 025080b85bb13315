//! What a summary of `run` tells people besides its figures.

use super::measurement::Measurement;
use super::{Args, left_running};
use crate::output::summary_text::row_kind;
use crate::record::{Row, Summary};

/// Programs that hand their work to a daemon, each with the way to measure that.
const DAEMON_CLIENTS: [(&[&str], &str); 4] = [
    (&["sccache"], "add --also sccache"),
    (&["gradle", "gradlew", "GradleWrapperMain", "gradle-wrapper.jar"], "add --also GradleDaemon"),
    (&["bazel", "bazelisk"], "add --also with the PID from `bazel info server_pid`"),
    (
        &["docker", "docker-compose", "docker-buildx"],
        "measure it with `cpuscope watch --container`",
    ),
];

/// `--commands` is offered if the runs of one program together use this part of the CPU time, and
/// this much.
const NOTABLE_SHARE: f64 = 0.25;
const NOTABLE_S: f64 = 1.0;

/// Labels with printable values. `summary` is that of a single run.
pub fn of(
    args: &Args,
    measurement: &Measurement,
    summary: Option<&Summary>,
) -> Vec<(&'static str, String)> {
    let mut notes = Vec::new();
    if let Some(left) = left_running(args, measurement) {
        let note = format!("{left} still running, counted up to now; --wait-all waits for them");
        notes.push(("left behind", note));
    }
    let rows = measurement.summarizer.summary().and_then(|it| it.by).unwrap_or_default();
    if args.also.is_empty()
        && let Some(note) = about_daemon(&rows)
    {
        notes.push(("elsewhere", note));
    }
    if !args.commands && summary.is_some_and(has_program_to_take_apart) {
        notes.push(("more", "--commands tells which runs of a program cost the most".to_owned()));
    }
    if summary.is_none() && args.repeat.is_some() && (args.commands || args.detail.why) {
        let note = "for --why and --commands of repeated runs, use --record and `cpuscope report`";
        notes.push(("more", note.to_owned()));
    }
    notes
}

fn about_daemon(rows: &[Row]) -> Option<String> {
    for (clients, remedy) in DAEMON_CLIENTS {
        let has_run = |client: &&&str| {
            rows.iter().any(|row| row.label().trim_end_matches(".exe") == **client)
        };
        if clients.iter().any(|client| has_run(&client)) {
            let client = clients[0];
            return Some(format!(
                "the work of a {client} daemon that was already running is not in the total; {remedy}"
            ));
        }
    }
    None
}

fn has_program_to_take_apart(summary: &Summary) -> bool {
    let rows = summary.by.as_deref().unwrap_or_default();
    let is_notable = |row: &Row| {
        row.count > Some(1) && row.cpu_s >= NOTABLE_S.max(NOTABLE_SHARE * summary.cpu_s)
    };
    row_kind(rows) == "program" && rows.iter().any(is_notable)
}

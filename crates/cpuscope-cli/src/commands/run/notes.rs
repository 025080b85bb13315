//! What the text of `run` tells people besides its figures.

use crate::doc::{Block, Phrase};
use crate::facts::Breakdown;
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

/// Warns if the command seems to have handed its work to a daemon.
pub fn about_daemon(summary: &Summary) -> Option<Phrase> {
    let rows = summary.by.as_deref()?;
    let has_run =
        |client: &&str| rows.iter().any(|row| row.label().trim_end_matches(".exe") == *client);
    let (clients, remedy) =
        DAEMON_CLIENTS.iter().find(|(clients, _)| clients.iter().any(has_run))?;
    let daemon = format!("a {} daemon that was already running", clients[0]);
    Some(format!("The work of {daemon} is not in the total; {remedy}.").into())
}

/// Offers `--commands` if one program ran many times, and is costly.
pub fn offer_of_commands(summary: &Summary) -> Option<Block> {
    let rows = summary.by.as_deref().filter(|rows| Breakdown::of(rows) == Breakdown::Program)?;
    let least_s = NOTABLE_S.max(NOTABLE_SHARE * summary.cpu_s);
    let row: &Row = rows.iter().find(|row| row.count > Some(1) && row.cpu_s >= least_s)?;
    let offer =
        Phrase::from("Next: --commands tells which runs of ").then(Phrase::name(row.label()));
    Some(Block::Sentence(offer.then(" cost the most.")))
}

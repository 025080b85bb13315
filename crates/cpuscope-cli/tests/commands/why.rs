//! `why`, and the same findings from a recording. The clinic in `bench/` has the real programs.

use crate::support::*;
use serde_json::Value;
use std::process::{Child, Command, Stdio};

/// A process that is blocked on a pipe which this process holds and never reads.
struct Writer(Child);

impl Writer {
    fn start() -> Writer {
        let mut command = Command::new("head");
        let child = command.args(["-c", "100000000", "/dev/zero"]).stdout(Stdio::piped()).spawn();
        let writer = Writer(child.unwrap());
        let wchan = format!("/proc/{}/wchan", writer.0.id());
        until("the pipe is full", || std::fs::read_to_string(&wchan).unwrap().contains("pipe_w"));
        writer
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[track_caller]
fn check_blames_us(line: &Value) {
    let finding = &line["findings"][0];
    let us = std::process::id();
    assert!(finding["kind"] == "output" && finding["who"]["pid"] == us, "{line}");
    assert!(finding["next"] == format!("cpuscope why {us}") && finding["share"] == 1.0, "{line}");
}

#[test]
fn why_names_the_culprit_in_text_and_in_json() {
    let writer = Writer::start();
    let why = format!("why {} --window 200ms", writer.0.id());
    let text = cpuscope(&why).finish().exits(0).stdout;
    assert!(text.lines().nth(1).unwrap().contains("blocked on a full pipe"), "{text}");
    assert!(text.contains("100% blocked on output"), "{text}");
    assert!(text.ends_with(&format!("Next: cpuscope why {}\n", std::process::id())), "{text}");
    let reading = cpuscope(&format!("{why} --format json")).finish().reading();
    check_blames_us(&reading);
    assert!(reading["wakeups"] == 0 && number(&reading["blocked_s"], "output") > 0.1, "{reading}");
    cpuscope(&format!("{why} --format raw")).finish().refuses(2, &["json"]);
}

#[test]
fn a_recording_and_any_part_of_it_give_the_findings_of_the_summary() {
    let writer = Writer::start();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("r.jsonl");
    let watch = format!("watch {} --why --interval 100ms --count 6 --format json", writer.0.id());
    let watched = cpuscope(&format!("{watch} --record")).arg(&file).finish().exits(0);
    check_blames_us(watched.lines().last().unwrap());
    for part in ["", "--from 300ms"] {
        let report = cpuscope(&format!("report {part} --format json")).arg(&file).finish().exits(0);
        check_blames_us(report.lines().last().unwrap());
    }
}

#[test]
fn run_has_findings_and_counts_page_faults() {
    let steps = "hold 20 sleep 500";
    let mut run = cpuscope("run --why --format json --");
    let summary =
        run.arg(workload::Program::new().command(steps).get_program()).args(steps.split(' '));
    let summary = summary.finish().exits(0).summary();
    assert!(summary["findings"].is_array() && number(&summary, "minor_faults") > 10.0, "{summary}");
}

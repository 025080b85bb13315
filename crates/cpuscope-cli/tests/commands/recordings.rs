//! `--record`, and what is left when it goes wrong.

use crate::support::*;
use std::fs;
use std::path::Path;
use workload::Load;

/// Checks that `report` can plot the file and finds all its whole readings. Returns their number.
#[track_caller]
pub fn survives(path: &Path, scratch: &Path) -> usize {
    let text = fs::read_to_string(path).unwrap();
    let lines = json_lines(&text[..text.rfind('\n').unwrap()]);
    let readings: Vec<_> = lines.iter().filter(|line| line["type"] == "reading").collect();
    let summaries = cpuscope("report --format json").arg(path).finish().exits(0).lines();
    let cpu: f64 = readings.iter().map(|reading| number(reading, "cpu_s")).sum();
    assert!(number(&summaries[0], "cpu_s") >= cpu - 1e-4, "{summaries:?}");
    let plot = scratch.join("plot.svg");
    cpuscope("report -o").arg(&plot).arg(path).finish().exits(0);
    assert!(fs::read_to_string(plot).unwrap().contains("<svg"));
    readings.len()
}

#[test]
fn the_file_is_what_json_prints_and_is_overwritten_only_by_force() {
    let (load, directory) = (Load::start(), tempfile::tempdir().unwrap());
    let path = directory.path().join("out.jsonl");
    let watch = |options: &str| {
        let watch = format!("watch {} --interval 10ms --count 3 --format json", load.pid());
        cpuscope(&format!("{watch} {options} --record")).arg(&path).finish()
    };
    let first = watch("").exits(0).stdout;
    watch("").refuses(2, &["out.jsonl", "--force"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), first);
    cpuscope(&format!("watch {} --force --record", unique("none"))).arg(&path).finish().exits(3);
    assert_eq!(fs::read_to_string(&path).unwrap(), first, "a failed start loses nothing");
    let second = watch("--force").exits(0).stdout;
    assert_eq!(fs::read_to_string(&path).unwrap(), second);
}

#[test]
fn a_bad_path_fails_before_anything_is_measured_or_run() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("missing").join("out.jsonl");
    let watch = format!("watch {} --count 1 --record", std::process::id());
    cpuscope(&watch).arg(&path).finish().refuses(1, &["out.jsonl"]);
    cpuscope("run --record").arg(&path).launching("report").refuses(125, &["out.jsonl"]);
}

#[test]
fn killing_the_recorder_loses_nothing_that_it_had_printed() {
    let (load, directory) = (Load::spinning(1), tempfile::tempdir().unwrap());
    let path = directory.path().join("out.jsonl");
    let arguments = format!("watch {} --interval 10ms --record", load.pid());
    let mut watch = Watch::start(cpuscope(&arguments).arg(&path));
    (0..5).for_each(|_| _ = watch.reading());
    drop(watch);
    assert!(survives(&path, directory.path()) >= 5);
}

#[test]
fn run_records_its_readings_and_the_summary_that_it_prints() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.jsonl");
    let mut run = cpuscope("run --interval 20ms --format json --record");
    let summary = run.arg(&path).launching("burn 100 exit 3").exits(3).summary();
    assert_eq!(json_lines(&fs::read_to_string(&path).unwrap()).last(), Some(&summary));
    assert!(survives(&path, directory.path()) >= 1);
}

#[cfg(unix)]
#[test]
fn a_file_that_can_grow_no_more_keeps_its_lines_and_the_command_carries_on() {
    const LIMITED: &str = "trap '' XFSZ; ulimit -f 4";
    let (load, directory) = (Load::start(), tempfile::tempdir().unwrap());
    let path = directory.path().join("out.jsonl");
    let watch = format!("watch {} --interval 1ms --count 500 --format json --record", load.pid());
    let outcome = cpuscope_in_shell(LIMITED, &watch).arg(&path).finish();
    let printed = outcome.exits(1).says(&["cannot record"]).lines();
    assert_eq!(printed.last().unwrap()["readings"], printed.len() - 2, "stdout is still whole");
    assert!(survives(&path, directory.path()) >= 2);

    let mut run = cpuscope_in_shell(LIMITED, "run --interval 1ms --force --record");
    let outcome = run.arg(&path).launching("sleep 1000 report").exits(125).says(&["carries on"]);
    assert_eq!(outcome.reports().len(), 1);
    assert!(survives(&path, directory.path()) >= 2);
}

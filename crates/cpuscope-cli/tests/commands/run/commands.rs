//! `run --commands`, `--also` and `--rows`, on real processes.

use crate::support::*;
use serde_json::Value;
use std::path::Path;
use workload::{Load, Program};

const SECRET: &str = "hunter2";

/// Records a script that is read from a file, so that its words are not in the target's label.
/// `$0` in the script is the load.
fn record_script(folder: &Path, options: &str, script: &str) -> (Outcome, String) {
    let start = Program::new().args("").join(" ".as_ref());
    let script = script.replace("$0", start.to_str().unwrap());
    std::fs::write(folder.join("build.sh"), script).unwrap();
    let arguments = format!("run --record run.jsonl --force {options} -- sh build.sh");
    let outcome = cpuscope(&arguments).current_dir(folder).finish().exits(0);
    (outcome, std::fs::read_to_string(folder.join("run.jsonl")).unwrap())
}

/// The `process` line whose arguments hold `word`.
#[track_caller]
fn process_with(recording: &str, word: &str) -> Value {
    let has_word = |line: &Value| line["command"].to_string().contains(word);
    let mut found = json_lines(recording).into_iter().filter(has_word);
    let line = found.next().expect(recording);
    assert!(line["type"] == "process" && found.next().is_none(), "{recording}");
    line
}

#[test]
fn the_arguments_of_a_child_reach_no_output_unless_they_are_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("$0 burn 100 sleep 100 thread {SECRET} [ ] join; :");
    for format in ["text", "markdown", "json", "csv"] {
        let options = format!("--format {format}");
        let (outcome, recording) = record_script(folder.path(), &options, &script);
        assert!(!outcome.stderr.contains(SECRET) && !recording.contains(SECRET), "{outcome:?}");
        assert!(!recording.contains(r#""type":"process""#), "{recording}");
    }
    let (_, recording) = record_script(folder.path(), "--commands", &script);
    assert!(recording.contains(SECRET), "{recording}");
}

#[test]
fn each_program_has_its_parent_its_life_and_its_own_time() {
    let folder = tempfile::tempdir().unwrap();
    let script = "$0 burn 201 report sleep 200; $0 burn 52 report sleep 200; :";
    let (outcome, recording) = record_script(folder.path(), "--commands", script);
    let lines = json_lines(&recording);
    let lives = ["\"201\"", "\"52\""].map(|word| process_with(&recording, word));
    for (life, report) in lives.iter().zip(outcome.reports()) {
        assert_eq!(life["pid"], report.pid);
        Truth::default().and(report).check_time(seconds(life, "own_s"), ms(20), life);
        let is_parent =
            |line: &&Value| line["pid"] == life["parent_pid"] && line["end"].is_string();
        assert_eq!(lines.iter().find(is_parent).expect(&recording)["command"][1], "build.sh");
    }
    let time = |life: &Value, key: &str| life[key].as_str().unwrap().parse::<jiff::Timestamp>();
    let (start, end) = (time(&lives[0], "start").unwrap(), time(&lives[0], "end").unwrap());
    assert!(end.duration_since(start).as_millis() >= 380, "{}", lives[0]);
    assert!(time(&lives[1], "start").unwrap() > start);

    let costliest = outcome.stderr.split_once("costliest commands").unwrap().1;
    assert!(costliest.lines().nth(1).unwrap().contains("201"), "{costliest}");
}

#[test]
fn a_program_that_outlives_the_recording_has_no_end() {
    let folder = tempfile::tempdir().unwrap();
    let script = "$0 sleep 3001 >/dev/null 2>&1 & $0 sleep 500; :";
    let (_, recording) = record_script(folder.path(), "--commands", script);
    assert!(process_with(&recording, "\"3001\"")["end"].is_null(), "{recording}");
    assert!(process_with(&recording, "\"500\"")["end"].is_string(), "{recording}");
}

#[test]
fn long_arguments_are_cut_and_hostile_ones_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let filler = "sleep 0 ".repeat(5000);
    let script = format!("$0 thread '\x1b[2J|<b>' [ ] join burn 101 {filler} sleep 202; :");
    let (outcome, recording) = record_script(folder.path(), "--commands", &script);
    let line = process_with(&recording, "\"202\"");
    assert!(line["command_cut"] == true && line.to_string().len() < 20_000, "{line}");
    assert!(!outcome.stderr.contains('\x1b') && !recording.contains('\x1b'), "{outcome:?}");
}

#[test]
fn also_adds_the_work_that_a_daemon_does_meanwhile() {
    let mut daemon = Load::start();
    let before = daemon.run("burn 300");
    let mut run = cpuscope("run --format json --also");
    let output = tempfile::NamedTempFile::new().unwrap();
    run.arg(daemon.pid().to_string()).arg("--output").arg(output.path());
    run.arg("--").args(Program::new().args("obey"));
    let mut client = Load::spawn(run);
    daemon.run("burn 100 child [ burn 100 ] wait sleep 50");
    let of_client = client.report();
    assert!(client.finish().success());

    let of_daemon = daemon.report().with_children() - before.with_children();
    let truth =
        Truth { least: of_daemon + of_client.cpu, most: of_daemon + of_client.cpu + ms(10) };
    let summary = json_lines(&std::fs::read_to_string(output).unwrap()).remove(0);
    truth.check_time(seconds(&summary, "cpu_s"), ms(25), &summary);
}

#[test]
fn a_missing_daemon_is_refused_before_the_command_starts() {
    let arguments = format!("run --also {}", unique("daemon"));
    cpuscope(&arguments).launching("report").refuses(125, &["no process is named"]);
}

#[test]
fn the_client_of_a_daemon_gets_one_note() {
    let folder = tempfile::tempdir().unwrap();
    let client = Program::named(folder.path(), "sccache").args("burn 50 sleep 100");
    let outcome = cpuscope("run --").args(client).finish().exits(0);
    assert_eq!(outcome.stderr.matches("add --also sccache").count(), 1, "{outcome:?}");
    assert!(!cpuscope("run").launching("burn 50").stderr.contains("--also"));
}

#[test]
fn rows_says_how_many_are_shown() {
    let steps = "repeat 14 [ child [ burn 20 sleep 300 ] ] wait";
    let run = |rows: &str| cpuscope(&format!("run --by process {rows}")).launching(steps).stderr;
    let count = |text: &str| text.lines().filter(|line| line.contains("] ")).count();
    let (few, all) = (run("--rows 3"), run("--rows all"));
    assert!(count(&few) <= 4 && few.contains(" more)"), "{few}");
    assert!(count(&all) >= 14 && !all.contains(" more)"), "{all}");
}

#[test]
fn a_peak_of_memory_that_was_missed_is_marked() {
    let steps = "ignore-sigchld child [ hold 80 ] sleep 300";
    let mut run = cpuscope("run --interval 10s --format json");
    let summary = run.launching(steps).exits(0).summary();
    let is_whole = summary["peak_rss_bytes"].as_u64().is_some_and(|peak| peak >= 80_000_000);
    assert!(is_whole || summary["peak_rss_complete"] == false, "{summary}");
}

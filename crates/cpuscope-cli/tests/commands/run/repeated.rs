//! `run` in CI: repeated runs, an output file, Markdown and the verdict on a budget.

use crate::support::*;
use serde_json::Value;

const WORK: &str = "burn 60 report sleep 120";

fn lines_in(path: &std::path::Path, kind: &str) -> Vec<Value> {
    let mut lines = json_lines(&std::fs::read_to_string(path).unwrap());
    lines.retain(|line| line["type"] == kind);
    lines
}

#[test]
fn one_recording_holds_every_run_but_the_warm_ups_and_ends_with_their_statistics() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.jsonl");
    let mut run = cpuscope("run --interval 20ms --repeat 3 --warmup 2 --record");
    let outcome = run.arg(&path).launching(WORK).exits(0).says(&["mean of 3 runs"]);
    assert!(outcome.stderr.contains("95% interval"), "{outcome:?}");
    // Progress is for a terminal only.
    assert!(!outcome.stderr.contains("run 1 of"), "{outcome:?}");

    let (reports, summaries) = (outcome.reports(), lines_in(&path, "summary"));
    assert_eq!((reports.len(), summaries.len()), (5, 3));
    let mut times = Vec::new();
    for (summary, &report) in summaries.iter().zip(&reports[2..]) {
        let tolerance = ms(if cfg!(windows) { 40 } else { 10 });
        Truth::default().and(report).check_time(seconds(summary, "cpu_s"), tolerance, summary);
        times.push(number(summary, "cpu_s"));
    }
    let [statistics] = &lines_in(&path, "statistics")[..] else { panic!("{outcome:?}") };
    let mean = times.iter().sum::<f64>() / 3.0;
    let stddev = (times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / 2.0).sqrt();
    // Student's t for 95% and two degrees of freedom.
    let high = mean + 4.3027 * stddev / 3f64.sqrt();
    for (key, expected) in [("mean", mean), ("stddev", stddev), ("high", high)] {
        assert!((number(&statistics["cpu"], key) - expected).abs() < 1e-5, "{key}: {statistics}");
    }
    assert!(statistics["runs"] == 3 && number(&statistics["wall"], "mean") >= 0.15, "{statistics}");
}

#[test]
fn a_failing_run_stops_the_rest_and_leaves_no_statistics() {
    let outcome = cpuscope("run --repeat 5 --format json").launching("report exit 7").exits(7);
    let outcome = outcome.says(&["stopped at run 1 of 5"]);
    assert!(outcome.reports().len() == 1 && !outcome.stderr.contains("statistics"), "{outcome:?}");
    let outcome = cpuscope("run --warmup 2").launching("report exit 7").exits(7);
    assert_eq!(outcome.says(&["warm-up run failed"]).reports().len(), 1);
}

#[test]
fn the_output_file_has_the_summary_alone_with_the_verdict_on_each_budget() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let verdict = |options: &str, status: i32, kind: &str| {
        let mut run = cpuscope(&format!("run --interval 20ms --format json {options} --output"));
        let outcome = run.arg(file.path()).launching(WORK).exits(status);
        assert!(!outcome.stderr.contains('{'), "{outcome:?}");
        lines_in(file.path(), kind)[0]["over_budget"].to_string()
    };
    assert_eq!(verdict("", 0, "summary"), "null");
    assert_eq!(verdict("--max-cpu-time 1m", 0, "summary"), "[]");
    let over = "--max-cpu-time 1ms --max-mean 900";
    assert_eq!(verdict(over, 124, "summary"), r#"["max-cpu-time"]"#);
    assert_eq!(verdict(&format!("{over} --repeat 2"), 124, "statistics"), r#"["max-cpu-time"]"#);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_command_starts() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = cpuscope("run --output");
    run.arg(folder.path().join("no/such/file")).launching("report").refuses(125, &["cannot write"]);
    for same in ["runs", "./runs"] {
        let mut run = cpuscope(&format!("run --record runs --output {same}"));
        run.current_dir(folder.path()).launching("report").refuses(2, &["the same file"]);
    }
}

#[test]
fn the_output_may_be_stdout_and_never_replaces_a_recording() {
    let folder = tempfile::tempdir().unwrap();
    let run = |words: &str| cpuscope(words).current_dir(folder.path()).launching("");
    let outcome = run("run --record kept.jsonl --format json --output -").exits(0);
    assert_eq!(outcome.lines()[0]["type"], "summary");
    run("run --output kept.jsonl").refuses(2, &["would replace the recording"]);
    assert_eq!(lines_in(&folder.path().join("kept.jsonl"), "start").len(), 1);
}

#[test]
#[cfg(unix)]
fn the_gate_gives_statistics_and_cannot_judge_a_command_that_leaves_work_running() {
    let folder = tempfile::tempdir().unwrap();
    for (file, steps) in [("base", "burn 50"), ("new", "burn 50 child [ sleep 300 burn 50 ]")] {
        let mut run = cpuscope(&format!("run --repeat 3 --record {file}"));
        run.current_dir(folder.path()).launching(steps).exits(0);
    }
    let mut report = cpuscope("report base new --max-increase 50% --format json");
    let outcome = report.current_dir(folder.path()).finish().exits(1);
    let lines = outcome.says(&["Cannot judge", "--wait-all"]).lines();
    let kinds: Vec<_> = lines.iter().map(|line| line["type"].as_str().unwrap()).collect();
    assert_eq!(kinds[..4], ["summary", "summary", "statistics", "statistics"]);
}

#[test]
fn a_report_of_the_recording_keeps_the_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = cpuscope("run --interval 20ms --max-cpu-time 1ms --record run.jsonl");
    run.current_dir(folder.path()).launching(WORK).exits(124);
    let report = cpuscope("report run.jsonl").current_dir(folder.path()).finish().exits(0);
    assert!(report.stdout.contains("over --max-cpu-time"), "{report:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn names_stay_text_in_markdown() {
    let steps = "child [ name a|%60<b>%0A[x](y) burn 60 sleep 200 ] wait";
    for options in ["", "--repeat 2"] {
        let arguments = format!("run --interval 20ms --by thread --format markdown {options}");
        let markdown = cpuscope(&arguments).launching(steps).exits(0).stderr;
        let row = markdown.lines().find(|line| line.contains("<b>")).expect(&markdown);
        assert!(row.starts_with("| `` ") && row.contains(r"a\|`<b>\n[x](y)"), "{markdown}");
    }
}

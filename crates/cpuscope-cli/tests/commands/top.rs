//! `cpuscope top` on a pipe.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::cpuscope;
use serde_json::Value;
use workload::Load;

fn top(options: &str) -> Command {
    cpuscope(&format!("top --interval 100ms {options}"))
}

fn printed(options: &str) -> String {
    let output = top(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The CPU time that `top` sees `load` use during `steps`, and what it and its children report.
fn seen_and_true(load: &mut Load, options: &str, steps: &str, children: usize) -> (f64, f64) {
    let mut child = top(&format!("--format json --count 600 {options}"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let target = load.pid().to_string();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut readings = lines
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
        .inspect(|line| {
            assert!(line["type"] == "reading" && line["target"] == line["pid"].to_string().as_str())
        })
        .filter(|line| line["target"] == target.as_str());
    let before = load.report();
    readings.next().unwrap();
    let mut used = load.run(steps).cpu - before.cpu;
    used += (0..children).map(|_| load.next_report().cpu).sum();
    let done = jiff::Timestamp::now();
    let (mut seen, mut later) = (0.0, 0);
    while later < 2 {
        let reading = readings.next().unwrap();
        seen += reading["cpu_s"].as_f64().unwrap();
        later +=
            i32::from(reading["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > done);
    }
    drop(readings);
    assert!(child.wait().unwrap().success(), "a closed pipe is a normal end");
    (seen, used.as_secs_f64())
}

#[test]
fn the_readings_of_a_process_add_up_to_its_own_time() {
    let (seen, used) = seen_and_true(&mut Load::start(), "", "burn 300", 0);
    assert!((seen - used).abs() < 0.05, "{seen} against {used}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_tree_has_the_time_of_its_children() {
    let steps = "child [ burn 300 report ] wait";
    let (seen, used) = seen_and_true(&mut Load::start(), "--tree", steps, 1);
    assert!((seen - used).abs() < 0.1, "{seen} against {used}");
}

#[test]
fn every_format_is_busiest_first() {
    let _busy = Load::spinning(1);
    let raw = printed("--count 1 --format raw").lines().map(|it| it.parse().unwrap()).collect();
    let csv = printed("--count 1 --format csv");
    let mut csv = csv::Reader::from_reader(csv.as_bytes());
    let column = csv.headers().unwrap().iter().position(|it| it == "percent_of_core").unwrap();
    let csv = csv.records().map(|record| record.unwrap()[column].parse().unwrap()).collect();
    let core = |row: &str| match row.split_whitespace().nth(1).unwrap() {
        "<0.1%" => 0.01,
        cell => cell.trim_end_matches('%').parse().unwrap(),
    };
    let text = printed("--count 1").lines().skip(2).map(core).collect();
    for percents in [raw, csv, text] as [Vec<f64>; 3] {
        assert!(percents.len() >= 3 && percents.is_sorted_by(|a, b| a >= b), "{percents:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_process_is_in_every_list_with_its_name_as_text() {
    let directory = tempfile::tempdir().unwrap();
    let load =
        Load::spawn(workload::Program::named(directory.path(), "a\x1b[2J\nb").command("obey"));
    let text = printed("--count 3");
    let rows = text.lines().filter(|row| row.starts_with(&format!("{:>7} ", load.pid())));
    assert_eq!(rows.filter(|row| row.ends_with(r"  a\x1b[2J\nb")).count(), 3, "{text}");
}

#[test]
fn the_scale_of_the_limit_is_refused() {
    assert_eq!(top("--scale limit").output().unwrap().status.code(), Some(2));
}

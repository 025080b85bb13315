//! What `report` reads, and what it refuses.

use std::io::Write;

use crate::support::report::*;
use serde_json::json;

fn sample() -> String {
    recording([reading_by(1, &[("é🦀", 0.5)]), reading(2, 100.0), reading(3, 25.0)])
}

#[test]
fn every_way_of_saving_gives_the_same_summary() {
    let text = sample();
    let expected = summarise(&text).summaries();
    assert_eq!(
        (&expected[0]["cpu_s"], &expected[0]["by"][1]["name"]),
        (&json!(1.75), &json!("é🦀"))
    );
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let forms: [(&str, Vec<u8>); 8] = [
        ("BOM and CRLF", windows.clone().into()),
        ("PowerShell", utf16(&windows, u16::to_le_bytes)),
        ("big-endian", utf16(&windows, u16::to_be_bytes)),
        ("blank lines", format!("\n \n{}", text.replace('\n', "\n\t\n")).into()),
        ("no last newline", text.trim_end().into()),
        ("joined files", text.replace("\n{", "\n\u{feff}{").into()),
        ("new keys", text.replace("\"pid\"", "\"new\":{\"a\":[1]},\"pid\"").into()),
        ("new types", format!("{{\"type\":\"new\"}}\n{text}{}\n", event(3.0, "new")).into()),
    ];
    for (form, bytes) in forms {
        assert_eq!(summarise(bytes).summaries(), expected, "{form}");
    }
}

#[test]
fn utf16_without_a_byte_order_mark_is_refused_with_the_cause() {
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = sample().encode_utf16().flat_map(bytes_of).collect();
        summarise(bytes).refuses(1, &["UTF-16 without a byte order mark"]);
    }
}

#[test]
fn readings_that_do_not_add_up_to_their_summary_get_a_warning() {
    let whole = include_str!("../fixtures/v1-run.jsonl");
    let lines: Vec<&str> = whole.lines().collect();
    let without_summary = lines[..lines.len() - 1].join("\n");
    for sound in [whole.to_owned(), whole.repeat(2), format!("{without_summary}\n{whole}")] {
        assert_eq!(summarise(sound).stderr, "");
    }
    let five_lost = [&lines[..3], &lines[8..]].concat();
    let one_repeated = [&lines[..4], &lines[3..]].concat();
    for (damaged, count) in [(five_lost, "in 35 of them"), (one_repeated, "in 41 of them")] {
        let line = format!("their summary on line {}", damaged.len());
        summarise(damaged.join("\n")).exits(0).says(&["do not add up", &line, count]);
    }
}

#[test]
fn a_comparison_marks_lower_bounds_and_rounds_them_down() {
    let partial = with(reading(1, 99.99), json!({"complete": false}));
    let (old, new) = (recording([reading(1, 99.99)]), recording([partial]));
    let text = Folder::with(&[("old", &old), ("new", &new)]).report("old new").ok();
    let squeezed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(squeezed.contains("CPU time 1.00 s >999 ms"), "{text}");
    assert!(squeezed.contains("mean cores 1.00 >0.99"), "{text}");
}

#[test]
fn a_last_line_torn_anywhere_costs_only_that_line() {
    use cpuscope_cli::for_tests::Reader;
    let (whole, last) = (sample(), reading_by(4, &[("é🦀", 1e-7)]).to_string());
    for cut in 1..last.len() {
        for ending in ["", "\r\n", "\0\0\0"] {
            let bytes = [whole.as_bytes(), &last.as_bytes()[..cut], ending.as_bytes()].concat();
            let mut reader = Reader::new(&bytes[..]);
            let lines = std::iter::from_fn(|| reader.next_line().unwrap()).count();
            assert_eq!((lines, reader.warnings().len()), (4, 1), "cut at {cut}");
        }
    }
    let outcome = summarise(whole.clone() + &last[..20]);
    assert_eq!((outcome.status, outcome.stdout), (Some(0), summarise(whole).ok()));
    assert!(
        outcome.stderr.contains("warning: standard input: skipped line 5"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn messages_mixed_in_by_the_shell_are_skipped_with_a_warning() {
    let outcome = summarise(format!("nohup: ignoring input\n{}cpuscope: app exited\n", sample()));
    assert_eq!((outcome.status, outcome.stdout), (Some(0), summarise(sample()).ok()));
    assert!(outcome.stderr.contains("first on line 1"));
}

#[test]
fn a_reading_with_a_spoiled_type_is_not_dropped_in_silence() {
    let outcome = summarise(sample().replacen("\"reading\"", "\"Reading\"", 1));
    assert_eq!(outcome.status, Some(0));
    assert!(outcome.stderr.contains("not \"reading\", first on line 2"));
}

#[test]
fn damage_names_the_line() {
    let changed = |changes| with(reading(2, 1.0), changes).to_string();
    for (damaged, words) in [
        (reading(2, 1.0).to_string()[..50].to_owned(), "it is unfinished"),
        ("\u{1b}rubbish".to_owned(), "it is not a JSON object"),
        (changed(json!({"cpu_s": -1})), "cpu_s cannot be -1"),
        (changed(json!({"window_s": 1e300})), "window_s cannot be 1e300"),
        (changed(json!({"window_s": 1e-320})), "window_s cannot be 1e-320"),
        (changed(json!({"cpu_s": null})), "invalid type: null"),
        (changed(json!({"time": "yesterday"})), ""),
    ] {
        let text = format!("{}\r\n\r\n{damaged}\r\n{}\r\n", start(), reading(3, 1.0));
        summarise(text).refuses(1, &[&format!("line 3 is damaged ({words}")]);
    }
    // A whole line with a bad value was not torn, even if it is the last.
    summarise(sample() + &changed(json!({"cpu_s": -1}))).refuses(1, &["line 5 is damaged"]);
}

#[test]
fn other_files_are_refused() {
    summarise("{\"type\":\"start\",\"version\":2,\"time\":5}\n")
        .refuses(1, &["version 2 recording"]);
    summarise("").refuses(1, &["it is empty"]);
    summarise(recording([])).refuses(1, &["no readings"]);
    summarise(b"\x1f\x8b\x08\0\0").refuses(1, &["compressed"]);
    for other in [
        "time,cpu\n1,2\n",
        "{\"a\":1}\n",
        "{\"type\":\"log\"}\n",
        "{\n \"a\": 1\n}\n",
        "[1]",
        "\u{89}PNG",
    ] {
        summarise(other).refuses(1, &["not a cpuscope recording"]);
    }
    let folder = Folder::with(&[]);
    folder.report("missing.jsonl").refuses(1, &["missing.jsonl"]);
    folder.report(".").refuses(2, &["directory"]);
    folder.report("- -").refuses(2, &["only once"]);
}

#[test]
fn endless_wrong_input_is_refused_without_reading_it_all() {
    for (head, body, words) in [
        (sample(), "x", "line 5 is over 1 MiB"),
        (String::new(), "\0", "not a cpuscope recording"),
        (String::new(), "{\"type\":\"log\"}\n", "not a cpuscope recording"),
    ] {
        let mut child = Folder::with(&[]).command("-").current_dir(".").spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(head.as_bytes()).unwrap();
        let chunk = body.repeat((1 << 16) / body.len());
        let accepted = (0..256).take_while(|_| stdin.write_all(chunk.as_bytes()).is_ok()).count();
        drop(stdin);
        let stderr = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(accepted < 256 && stderr.contains(words), "{accepted} chunks: {stderr}");
    }
}

#[test]
fn version_1_recordings_stay_readable() {
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let paths = fixtures.read_dir().unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("v1-"))
    {
        let text = std::fs::read_to_string(&path).unwrap();
        let lines =
            text.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let readings: Vec<_> = lines.filter(|line| line["type"] == "reading").collect();
        let total = |lines: &[serde_json::Value]| {
            lines.iter().map(|line| line["cpu_s"].as_f64().unwrap()).sum::<f64>()
        };
        let folder = Folder::with(&[("r", &text)]);
        let summaries = folder.report("r --format json -o r.html -o r.svg").summaries();
        assert!((total(&summaries) - total(&readings)).abs() < 1e-6, "{path:?}");
    }

    let run = &summarise(include_str!("../fixtures/v1-run.jsonl")).summaries()[0];
    assert_eq!((&run["exit_code"], &run["peak_rss_bytes"]), (&json!(2), &json!(734_003_200)));
    assert_eq!((&run["readings"], &run["by"][0]["name"]), (&json!(40), &json!("cc1")));
    let watch = summarise(include_str!("../fixtures/v1-watch.jsonl")).summaries();
    assert_eq!((&watch[1]["target"], &watch[1]["duration_s"]), (&json!("postgres"), &json!(12.0)));
}

/// A string for each word, in the processes and again in the table, would take 30 times that size.
#[cfg(target_os = "linux")]
#[test]
fn comparing_many_short_arguments_takes_a_few_times_the_size_of_the_recording() {
    let options = "-a ".repeat(100);
    let compile = |pid| process(pid, 1, [0.0, 1.0], &format!("cc {options}{pid}.c")).line();
    let text = recording([reading(1, 100.0)].into_iter().chain((2..6_000).map(compile)));
    let folder = Folder::with(&[("build.jsonl", &text)]);
    let path = folder.path("build.jsonl");

    let mut command = crate::support::cpuscope("run --format json --output peak.json --");
    command.current_dir(path.parent().unwrap());
    command.args([env!("CARGO_BIN_EXE_cpuscope"), "report", "build.jsonl", "build.jsonl"]);
    let (status, table, errors) = crate::support::outcome(&mut command);
    assert!(status == 0 && table.contains("by command"), "{table}{errors}");

    let summary: serde_json::Value = serde_json::from_str(&folder.read("peak.json")).unwrap();
    let peak_bytes = summary["peak_rss_bytes"].as_u64().unwrap() as usize;
    let for_steps_and_program = 80 << 20;
    assert!(peak_bytes < for_steps_and_program + 4 * text.len(), "{peak_bytes}");
}

#[test]
fn the_mean_of_a_followed_target_covers_its_downtime() {
    let mut stated = summarise(recording([reading(1, 100.0)])).summaries().remove(0);
    stated["down_s"] = json!(3.0);
    let summaries = summarise(recording([reading(1, 100.0), stated])).summaries();
    assert_eq!(summaries[0]["mean_percent_of_core"], 25.0);
}

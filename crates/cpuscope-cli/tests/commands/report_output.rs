//! What `report` prints and draws.

mod commands;
mod noise;
mod sizing;
mod spikes;
mod states;

use crate::support::report::*;
use resvg::tiny_skia::Pixmap;
use resvg::usvg::roxmltree;
use serde_json::{Value, json};

fn chart_of(html: &str) -> Value {
    let (_, data) = html.split_once("type=\"application/json\">").unwrap();
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

fn highest(column: &Value) -> f64 {
    column.as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).fold(0.0, f64::max)
}

fn texts_of(svg: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(svg).unwrap();
    for node in document.descendants().filter(roxmltree::Node::is_element) {
        assert!(
            ["svg", "title", "rect", "path", "text", "tspan"].contains(&node.tag_name().name())
        );
    }
    document
        .descendants()
        .filter(roxmltree::Node::is_text)
        .map(|node| node.text().unwrap().to_owned())
        .collect()
}

/// The text with each run of spaces made one.
fn squeezed(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
fn assert_lines(text: &str, lines: &[&str]) {
    let found = squeezed(text);
    for line in lines {
        assert!(found.iter().any(|it| it == line), "no {line:?} in\n{text}");
    }
}

#[test]
fn the_summary_is_weighted_by_time() {
    let long = with(
        reading(10, 10.0),
        json!({"window_s": 8.0, "cpu_s": 0.8, "user_s": 0.6, "system_s": 0.2}),
    );
    assert_eq!(
        summarise(recording([reading(1, 100.0), reading(2, 200.0), long])).summaries(),
        [
            json!({"type": "summary", "target": "app", "duration_s": 10.0, "readings": 3, "interval_s": 1.0, "cpu_s": 3.8,
                "user_s": 2.85, "system_s": 0.95, "mean_percent_of_core": 38.0, "p50_percent_of_core": 10.0,
                "p95_percent_of_core": 200.0, "peak_percent_of_core": 200.0, "peak_time": time(2.0),
                "peak_uncertainty_percent_of_core": 0.1, "peak_rss_bytes": 50 << 20, "peak_rss_processes": 1, "complete": true})
        ]
    );
}

#[test]
fn a_peak_beyond_the_machine_is_never_shown() {
    let doubtful = with(reading(2, 411.0), json!({"uncertainty_s": 0.28}));
    let folder = Folder::with(&[("r", &recording([reading(1, 380.0), doubtful]))]);
    let summary = &folder.report("r --format json -o r.html -o r.svg").summaries()[0];
    assert_eq!(summary["peak_uncertainty_percent_of_core"], 28.0);
    let [alone, compared] = ["r -v", "r r"].map(|args| folder.report(args).ok());
    assert_lines(&alone, &["peak about 4.0 cores at 2026-01-01 00:00:02 UTC"]);
    assert_lines(&compared, &["peak cores ~4.0 ~4.0 same"]);
    assert!(!texts_of(&folder.read("r.svg")).concat().contains("4.11"));
}

#[test]
fn a_peak_that_is_mostly_uncertainty_is_no_headline() {
    let doubtful = with(reading(2, 411.0), json!({"uncertainty_s": 3.0}));
    let folder = Folder::with(&[("r", &recording([reading(1, 100.0), doubtful]))]);
    let texts =
        [folder.report("r r -v").ok(), folder.report("r -v -o r.svg").ok(), folder.read("r.svg")];
    assert!(texts.iter().all(|text| !text.contains("4.11")), "{texts:?}");
    assert!(texts.iter().all(|text| !text.contains("peak cores") && !text.contains("Its peak")));
}

#[test]
fn a_summary_line_adds_what_readings_cannot_know_and_can_stand_alone() {
    let readings = recording([reading(1, 50.0)]);
    let extra = json!({"exit_code": 7, "peak_rss_bytes": 1 << 30, "complete": false, "incomplete_reason": "lost"});
    let stated = with(summarise(&readings).summaries().remove(0), extra);
    assert_eq!(
        summarise(format!("{readings}{stated}\n")).summaries(),
        std::slice::from_ref(&stated)
    );
    assert_eq!(
        summarise(format!("{stated}\n{stated}\n")).summaries(),
        [stated.clone(), stated.clone()]
    );
    Folder::with(&[("s", &stated.to_string())])
        .report("s -o s.svg")
        .refuses(1, &["no readings to draw"]);
}

#[test]
fn gaps_and_restarts_are_told_and_not_averaged_in() {
    let lines =
        [reading(1, 50.0), event(1.0, "exited"), event(9.0, "restarted"), reading(10, 50.0)];
    let folder = Folder::with(&[("r", &recording(lines))]);
    let text = squeezed(&folder.report("r -o r.html -o r.svg").ok());
    for line in [
        "app: 1.00 s of CPU in 2.00 s (50.0% of a core), peak memory 50.0 MiB",
        "It had 1 restart.",
        "Another 8.00 s, in 1 gap, was not measured.",
    ] {
        assert!(text.iter().any(|found| found == line), "{line} in {text:#?}");
    }
    let series = &chart_of(&folder.read("r.html"))["series"][0];
    assert_eq!((&series["start"], &series["end"]), (&json!([0.0, 9.0]), &json!([1.0, 10.0])));
    assert!(texts_of(&folder.read("r.svg")).contains(&"restarted".to_owned()));
}

#[test]
fn a_pid_is_shown_with_its_name() {
    let of_pid = with(reading(1, 50.0), json!({"target": "7", "name": "a\u{1b}<b>"}));
    let folder = Folder::with(&[("r", &recording([of_pid]))]);
    assert!(folder.report("r -o r.svg").ok().starts_with("a\\x1b<b> [7]: "));
    assert!(texts_of(&folder.read("r.svg")).contains(&r"CPU use of a\x1b<b> [7]".to_owned()));
    assert_eq!(folder.report("r --format json").summaries()[0]["target"], "7");
}

#[test]
fn two_files_are_compared_in_total_and_by_program() {
    let folder = Folder::with(&[
        ("old", &recording([reading_by(1, &[("cc", 1.5), ("ld", 0.5)])])),
        ("new", &recording([reading_by(1, &[("cc", 0.75), ("mold", 0.25)])])),
        ("plain", &recording([reading(1, 100.0)])),
    ]);
    let text = squeezed(&folder.report("old new plain -o both.svg").ok());
    for line in [
        "new used 50% less CPU than old: 100% of a core against 200%",
        "in total old new change plain change",
        "wall time 1.00 s 1.00 s same 1.00 s same",
        "CPU time 2.00 s 1.00 s -1.00 s (-50%) 1.00 s -1.00 s (-50%)",
        "cc 1.50 s 750 ms -750 ms (-50%) ? ?",
        "mold 0 s 250 ms +250 ms ? ?",
    ] {
        assert!(text.iter().any(|found| found == line), "{line} in {text:#?}");
    }
    let legend = texts_of(&folder.read("both.svg"));
    assert!(["old", "new", "plain"].iter().all(|name| legend.iter().any(|text| text == name)));
}

#[test]
fn rows_that_cannot_be_matched_are_not_compared_as_if_they_could() {
    let of = |rows: Vec<Value>| recording([with(reading(1, 300.0), json!({"by": rows}))]);
    let many = |row: fn(u32) -> Value| of((0..300).map(row).collect());
    let folder = Folder::with(&[
        ("programs", &recording([reading_by(1, &[("cc", 3.0)])])),
        ("threads", &of(vec![json!({"name": "worker", "cpu_s": 3.0, "tid": 8})])),
        ("processes", &many(|n| json!({"name": "cc", "cpu_s": 0.01, "pid": n}))),
        ("a", &many(|n| json!({"name": format!("a{n}"), "cpu_s": 0.01}))),
        ("b", &many(|n| json!({"name": format!("b{n}"), "cpu_s": 0.01}))),
    ]);
    for (files, line) in [
        ("programs threads", "cc 3.00 s ? ?"),
        ("programs processes", "The rows of processes are lower bounds: the rest is in (others)."),
        ("a b", "(389 more) ? ? ?"),
    ] {
        let text = squeezed(&folder.report(files).ok());
        assert!(text.iter().any(|found| found == line), "{line} in {text:#?}");
    }
}

#[test]
fn files_with_several_targets_compare_like_with_like() {
    let of = |target: &str, percent| with(reading(1, percent), json!({"target": target}));
    let folder = Folder::with(&[
        ("a", &recording([of("web", 10.0), of("db", 40.0)])),
        ("b", &recording([of("db", 80.0), of("web", 10.0)])),
    ]);
    let text = squeezed(&folder.report("a b").ok()).join("\n");
    assert!(text.contains("a: db b: db change\nCPU time 400 ms 800 ms +400 ms (+100%)"));
    assert!(text.contains("a: web b: web change"));
}

#[test]
fn of_many_targets_the_busiest_are_drawn_and_all_are_summarised() {
    let of = |n: u32| with(reading(1, n.into()), json!({"target": format!("t{n}")}));
    let folder = Folder::with(&[("r", &recording((1..=20).map(of)))]);
    assert_eq!(folder.report("r --format json -o r.html").summaries().len(), 20);
    let chart = chart_of(&folder.read("r.html"));
    assert_eq!(chart["series"][0]["label"], "t13");
    assert_eq!(chart["notes"], json!(["Only the busiest 8 of 20 targets are shown."]));
    summarise(recording((1..=1001).map(of))).refuses(1, &["over 1000 targets"]);
}

#[test]
fn csv_has_one_header_and_columns_that_sum() {
    let text = recording([reading_by(1, &[("cc", 1.5), ("ld", 0.5)]), reading(2, 25.0)]);
    let csv = Folder::with(&[("r", &text)]).report("r r --format csv").ok();
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    let sum =
        |column: &str| rows.iter().filter_map(|row| row[column].parse::<f64>().ok()).sum::<f64>();
    assert_eq!((rows.len(), sum("cpu_s"), sum("by_cpu_s"), sum("window_s")), (8, 4.5, 4.0, 4.0));
    assert_eq!(rows[0]["percent_of_limit"], "");
}

#[test]
fn a_closed_pipe_is_a_normal_end_and_the_picture_is_still_whole() {
    let folder = Folder::with(&[("r", &recording((1..=3000).map(|n| reading(n, 50.0))))]);
    for args in ["r --format csv", "r --format csv -o r.html"] {
        let mut child = folder.command(args).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }
    assert_eq!(chart_of(&folder.read("r.html"))["span_s"], 3000.0);
}

#[test]
fn a_long_recording_keeps_its_spike_in_a_small_page() {
    let names: Vec<String> = (0..12).map(|n| format!("program{n}")).collect();
    let line = |n: u32| {
        let size = if n == 5432 { 0.75 } else { 0.0123 + f64::from(n % 97) / 1e4 };
        reading_by(n, &names.iter().map(|name| (name.as_str(), size)).collect::<Vec<_>>())
    };
    // Twice the most steps that are kept: the largest page that merging can leave.
    let folder = Folder::with(&[("r", &recording((1..=16_380).map(line)))]);
    folder.report("r -o r.html -o r.svg").ok();
    let html = folder.read("r.html");
    assert!(html.len() < 2_000_000, "{} bytes", html.len());
    let series = &chart_of(&html)["series"][0];
    assert_eq!(highest(&series["peak"]), 900.0);
    assert!(highest(&series["mean"]) < 900.0);
    let layers = series["stacks"][0]["layers"].as_array().unwrap();
    let stacked: f64 = layers.iter().map(|layer| layer["values"][9].as_f64().unwrap()).sum();
    assert!((stacked - series["mean"][9].as_f64().unwrap()).abs() < 0.06);
    let texts = texts_of(&folder.read("r.svg"));
    assert!(texts.contains(&"800%".to_owned()) && texts.contains(&"highest reading".to_owned()));
}

#[test]
fn the_graph_takes_the_scale_or_says_that_it_cannot() {
    let limited = with(reading(1, 40.0), json!({"limit_cores": 0.5, "percent_of_limit": 80.0}));
    let folder = Folder::with(&[
        ("limited", &recording([limited])),
        ("free", &recording([reading(1, 40.0)])),
    ]);
    for (scale, mean, limit) in
        [("core", 40.0, 50.0), ("machine", 10.0, 12.5), ("limit", 80.0, 100.0)]
    {
        folder.report(&format!("limited -o r.html --scale {scale}")).ok();
        let series = &chart_of(&folder.read("r.html"))["series"][0];
        assert_eq!((highest(&series["mean"]), highest(&series["limit"])), (mean, limit));
    }
    folder.report("free -o r.html --scale limit").refuses(2, &["--scale core"]);
}

#[test]
fn hostile_names_stay_text_in_every_format() {
    let folder = Folder::with(&[("r", &hostile_recording())]);
    for files in ["r", "r r"] {
        let mut outputs = ["text", "json", "csv", "markdown"]
            .map(|format| folder.report(&format!("{files} --format {format}")).ok())
            .to_vec();
        folder.report(&format!("{files} -o r.html -o r.svg")).ok();
        let (html, svg) = (folder.read("r.html"), folder.read("r.svg"));
        assert!(
            !["<img", "<b>", "<!--", "<script>window"].iter().any(|markup| html.contains(markup))
        );
        assert!(texts_of(&svg).iter().any(|text| text.contains(HOSTILE[0])));
        assert!(outputs[2].contains(",'=1+1,"));
        outputs.extend([html, svg]);
        assert!(!outputs.concat().contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{ffff}']));
    }
    folder.report("r -o r.png").ok();
}

#[test]
fn the_png_has_its_curve_and_its_title() {
    let folder = Folder::with(&[("r", &recording([reading(1, 100.0), reading(2, 0.0)]))]);
    folder.report("r -o r.PNG").ok();
    let png = Pixmap::load_png(folder.path("r.PNG")).unwrap();
    let color =
        |x, y| png.pixel(x, y).map(|pixel| (pixel.red(), pixel.green(), pixel.blue())).unwrap();
    assert_eq!(
        (png.width(), color(600, 700), color(1400, 700)),
        (1920, (0x3b, 0x82, 0xc4), (255, 255, 255))
    );
    let title_ink =
        (48..400).flat_map(|x| (40..80).map(move |y| (x, y))).filter(|&(x, y)| color(x, y).0 < 100);
    assert!(title_ink.count() > 500);
}

#[test]
fn the_wait_for_a_target_is_shaded_as_unmeasured() {
    let folder = Folder::with(&[("r", &recording([reading(2, 100.0)]))]);
    folder.report("r -o r.png").ok();
    let pixel = Pixmap::load_png(folder.path("r.png")).unwrap().pixel(600, 700).unwrap();
    assert_eq!((pixel.red(), pixel.green(), pixel.blue()), (0xf0, 0xf2, 0xf5));
}

#[test]
fn short_recordings_a_day_apart_are_both_in_the_picture_and_the_gap_has_a_key() {
    let seconds = (1..=30).chain(86_401..=86_430);
    let folder = Folder::with(&[("r", &recording(seconds.map(|n| reading(n, 100.0))))]);
    folder.report("r -o r.png -o r.svg").ok();
    let png = Pixmap::load_png(folder.path("r.png")).unwrap();
    // The plot runs from 192 to 1856.
    let blue = [188, 196, 1852, 1860].map(|x| png.pixel(x, 700).unwrap().red() == 0x3b);
    assert_eq!(blue, [false, true, true, false]);
    assert!(texts_of(&folder.read("r.svg")).contains(&"not measured".to_owned()));
}

#[test]
fn the_key_of_a_comparison_marks_a_lower_bound() {
    let lost = with(reading(1, 50.0), json!({"complete": false}));
    let folder = Folder::with(&[("a", &recording([reading(1, 25.0)])), ("b", &recording([lost]))]);
    folder.report("a b -o r.svg").ok();
    let texts = texts_of(&folder.read("r.svg"));
    for total in ["250 ms of CPU in 1.00 s", "at least 500 ms of CPU in 1.00 s"] {
        assert!(texts.iter().any(|text| text == total), "{total} in {texts:?}");
    }
}

#[test]
fn a_long_caveat_keeps_its_remedy() {
    let reason = "some time was lost, ".repeat(8) + "so use `cpuscope run`";
    let lost = with(reading(1, 50.0), json!({"complete": false, "incomplete_reason": reason}));
    let folder = Folder::with(&[("r", &recording([lost]))]);
    folder.report("r -o r.svg").ok();
    assert!(texts_of(&folder.read("r.svg")).concat().replace('\n', "").contains(&reason));
}

#[test]
fn a_bad_output_fails_first_and_a_bad_input_spoils_no_output() {
    let folder = Folder::with(&[
        ("r.svg", &recording([reading(1, 1.0)])),
        ("bad", "x"),
        ("kept.html", "old"),
    ]);
    folder.report("bad -o r.pdf").refuses(2, &[".html, .svg or .png"]);
    folder.report("bad -o nowhere/r.html").refuses(1, &["cannot write nowhere/r.html"]);
    folder.report("r.svg -o ./r.svg").refuses(2, &["one of the recordings"]);
    folder.report("bad -o kept.html -o new.html").refuses(1, &["not a cpuscope recording"]);
    assert_eq!(
        (folder.read("kept.html").as_str(), folder.path("new.html").exists()),
        ("old", false)
    );
}

#[test]
fn a_trace_replaces_an_earlier_trace_but_never_a_recording() {
    let lines = recording([reading(1, 1.0)]);
    let folder = Folder::with(&[("r", &lines), ("other.json", &lines)]);
    folder.report("r -o other.json").refuses(2, &["other.json holds a recording"]);
    assert_eq!(folder.read("other.json"), lines);
    folder.report("r -o trace.json").ok();
    folder.report("r -o trace.json").ok();
}

//! Thread time by state, and the kinds of memory.

use super::*;

fn writer(disk_s: f64) -> String {
    let why = json!({"waiting_s": 0.125, "blocked_s": {"disk": disk_s, "input": 2.0}});
    recording((1..=4).map(|n| with(reading(n, 25.0), why.clone())))
}

#[test]
fn states_are_drawn_and_compared() {
    let folder = Folder::with(&[("a", &writer(0.5)), ("b", &writer(0.25))]);
    folder.report("a -o r.html -o r.svg").ok();
    let chart = chart_of(&folder.read("r.html"));
    let states = chart["series"][0]["states"].as_array().unwrap().iter();
    assert_eq!(
        states.map(|it| format!("{} {}", it["label"], it["values"][0])).collect::<Vec<_>>(),
        [
            "\"running\" 0.25",
            "\"waiting for a CPU\" 0.125",
            "\"disk wait\" 0.5",
            "\"input wait\" 2.0"
        ]
    );
    let texts = texts_of(&folder.read("r.svg"));
    assert!(["Threads", "disk wait"].iter().all(|it| texts.contains(&it.to_string())));
    let text = folder.report("a b").ok();
    assert_lines(&text, &["disk wait 2.00 s 1.00 s -1.00 s (-50%)"]);
    assert!(!text.contains("lock wait"));
}

#[test]
fn several_processes_are_drawn_by_pss_or_labelled_as_a_sum() {
    let several =
        |more: Value| recording([with(with(reading(1, 25.0), json!({"processes": 4})), more)]);
    let folder = Folder::with(&[
        ("pss", &several(json!({"pss_bytes": 20 << 20}))),
        ("rss", &several(json!({}))),
        ("one", &recording([reading(1, 25.0)])),
    ]);
    for (files, label, kib) in [
        ("pss", "Memory (PSS)", 20 << 10),
        ("pss one", "Memory (PSS)", 20 << 10),
        ("pss rss", "Summed RSS", 50 << 10),
        ("one", "Memory", 50 << 10),
    ] {
        folder.report(&format!("{files} -o r.html -o r.svg")).ok();
        assert_eq!(chart_of(&folder.read("r.html"))["series"][0]["memory_kib"][0], kib);
        assert!(texts_of(&folder.read("r.svg")).contains(&label.to_owned()), "{files}");
    }
    assert_lines(&folder.report("pss pss").ok(), &["peak memory 20.0 MiB 20.0 MiB same"]);
    assert_lines(&folder.report("pss rss").ok(), &["peak summed RSS 50.0 MiB 50.0 MiB same"]);
}

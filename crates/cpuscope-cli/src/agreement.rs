//! The test that the text, the Markdown, the page and the live view of one recording agree.

use jiff::{SignedDuration, Timestamp};

use crate::args::Rows;
use crate::doc::{self, Style};
use crate::record::{Causes, Line, Reading, Row, RowKind, Start, VERSION};
use crate::report::collect::Collector;
use crate::report::{blocks, picture};
use crate::scale::Scale;
use crate::tui::watch::picture_of;

/// Forty seconds of a server: mostly 40% of a core, 61% for three seconds and 87% for one. A
/// quarter of the helper's time is estimated, and twenty threads never run.
fn recording(uncertainty_s: f64) -> (Start, Vec<Reading>) {
    let time = Timestamp::UNIX_EPOCH;
    let (os, targets) = ("linux".to_owned(), vec!["server".to_owned()]);
    let start = Start {
        version: VERSION,
        time,
        os,
        cpus: Some(2),
        interval_s: 1.0,
        targets,
        launched: false,
        trees: Vec::new(),
        private: false,
    };
    let row = |name, cpu_s, estimated_s| Row {
        cpu_s,
        estimated_s,
        count: Some(1),
        ..Row::new(RowKind::Named, name)
    };
    let reading = |second: i64| {
        let cpu_s = match second {
            10..=12 => 0.61,
            20 => 0.87,
            _ => 0.4,
        };
        let asleep = Causes { lock: 20.0, ..Causes::default() };
        Reading {
            processes: Some(2),
            rss_bytes: Some(300 << 20),
            pss_bytes: Some(if second == 40 { 210 << 20 } else { 100 << 20 }),
            uncertainty_s: Some(uncertainty_s),
            waiting_s: Some(0.0),
            blocked_s: Some(asleep),
            idle_s: Some(asleep),
            by: Some(vec![row("worker", cpu_s - 0.1, 0.0), row("helper", 0.1, 0.025)]),
            ..Reading::new(time + SignedDuration::from_secs(second), "server", 1.0, cpu_s)
        }
    };
    (start, (1..=40).map(reading).collect())
}

/// What a reader sees in each output.
fn outputs((start, readings): (Start, Vec<Reading>)) -> [(&'static str, String); 4] {
    let live = picture_of(&start, &readings, 120, 40);
    let mut collector = Collector::new(Some(Scale::Core));
    for line in [Line::Start(start)].into_iter().chain(readings.into_iter().map(Line::Reading)) {
        collector.add(line).unwrap();
    }
    collector.end_file("server.jsonl").unwrap();
    let tracks = collector.into_tracks();
    let blocks = blocks::of_report(&tracks, Style { is_verbose: true, ..Style::default() });
    let page = picture::Kind::Html.render(&tracks, Scale::Core, Rows::default()).unwrap();
    let page = String::from_utf8(page).unwrap();
    let body = page.split_once("<body").unwrap().1.split_once("<script").unwrap().0;
    [
        ("text", doc::text::write(&blocks)),
        ("Markdown", doc::markdown::write(&blocks).replace('\\', "")),
        ("page", body.to_owned()),
        ("live view", live),
    ]
}

#[test]
fn every_output_of_a_recording_has_the_same_figures() {
    // The mean is (36 × 40 + 3 × 61 + 87) / 40. The worker has 17.1 s less the helper's 4 s.
    let figures = ["42.8%", "87.0%", "210 MiB", "13.1 s", "~4.0 s"];
    for (name, shown) in outputs(recording(0.0005)) {
        for figure in figures {
            assert!(shown.contains(figure), "the {name} lacks {figure}:\n{shown}");
        }
        assert!(!shown.contains("lock wait"), "the {name} blames idle threads:\n{shown}");
    }
}

#[test]
fn no_output_shows_a_peak_that_is_mostly_doubt() {
    for (name, shown) in outputs(recording(0.3)) {
        assert!(shown.contains("42.8%"), "the {name} lacks the mean:\n{shown}");
        for figure in ["87%", "87.0%", "~90%", "about 90%", "61%", "61.0%"] {
            assert!(!shown.contains(figure), "the {name} has {figure}:\n{shown}");
        }
    }
}

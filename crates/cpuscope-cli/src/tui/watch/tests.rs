use std::time::Duration;

use jiff::Timestamp;

use super::graph;
use super::history::KEPT;
use super::model::WatchModel;
use super::page::Page;
use super::settings::{Mode, Settings};
use crate::record::{Causes, Event, EventKind, Line, Reading, Row, RowKind, Start};
use crate::sampling::{FailedRead, Observation, Round};
use crate::scale::Scale;
use crate::tui::theme::Theme;
use crate::tui::view::picture;
use crate::tui::worker::Model as _;

const PLAIN: Theme = Theme { colour: false, unicode: false };
const RICH: Theme = Theme { colour: true, unicode: true };

fn start(targets: &[&str]) -> Start {
    Start {
        launched: false,
        trees: Vec::new(),
        private: false,
        version: 1,
        time: Timestamp::UNIX_EPOCH,
        os: "linux".into(),
        cpus: Some(4),
        interval_s: 1.0,
        targets: targets.iter().map(|&target| target.into()).collect(),
    }
}

fn model(targets: &[&str]) -> WatchModel {
    WatchModel::new(&start(targets))
}

/// A second in which a quarter of the time is system time, under a limit of two CPUs.
fn reading(cpu_s: f64) -> Reading {
    Reading {
        system_s: Some(cpu_s / 4.0),
        user_s: Some(cpu_s * 0.75),
        percent_of_machine: Some(cpu_s * 25.0),
        percent_of_limit: Some(cpu_s * 50.0),
        limit_cores: Some(2.0),
        rss_bytes: Some(3 << 20),
        ..Reading::new(Timestamp::UNIX_EPOCH, "", 1.0, cpu_s)
    }
}

fn tell(model: &mut WatchModel, at_s: f64, target: usize, line: Line) {
    let at = model.began + Duration::from_secs_f64(at_s);
    model.add_round(Round::new(at, vec![(target, Observation::Line(line))]));
}

fn event(event: EventKind) -> Line {
    Line::Event(Event { time: Timestamp::UNIX_EPOCH, target: String::new(), event })
}

fn model_of(cpu_s: impl IntoIterator<Item = f64>) -> WatchModel {
    let mut model = model(&["job"]);
    for (at, cpu_s) in (1..).zip(cpu_s) {
        tell(&mut model, f64::from(at), 0, Line::Reading(reading(cpu_s)));
    }
    model
}

fn settings(theme: Theme) -> Settings {
    Settings { theme, ..Settings::new(Mode::for_view(true, None, false), Scale::Core) }
}

fn page(model: &WatchModel, settings: &Settings, width: u16, height: u16) -> String {
    picture(width, height, |area, buffer| {
        Page { graph: model, table: model, settings }.draw(area, buffer)
    })
}

/// The final picture of the live view of `readings`, in ASCII, for tests of other modules.
pub fn picture_of(start: &Start, readings: &[Reading], width: u16, height: u16) -> String {
    let mut model = WatchModel::new(start);
    for reading in readings {
        let target = start.targets.iter().position(|label| *label == reading.target).unwrap();
        let at_s = reading.time.duration_since(start.time).as_secs_f64();
        tell(&mut model, at_s, target, Line::Reading(reading.clone()));
    }
    page(&model, &Settings { is_final: true, ..settings(PLAIN) }, width, height)
}

fn graph(model: &WatchModel, settings: &Settings, width: u16) -> Vec<String> {
    let picture = picture(width, 10, |area, buffer| _ = graph::draw(model, settings, area, buffer));
    picture.lines().map(String::from).collect()
}

#[test]
fn columns_have_the_height_of_their_readings_and_gaps_are_blank() {
    let mut model = model_of([1.0, 2.0, 0.0]);
    tell(&mut model, 3.1, 0, event(EventKind::Exited));
    tell(&mut model, 6.0, 0, event(EventKind::Restarted));
    tell(&mut model, 6.0, 0, Line::Reading(reading(1.0)));
    assert_eq!(
        graph(&model, &settings(PLAIN), 14),
        [
            " 200%+---#----",
            "     |   #",
            " 150%+   #",
            "     |   #",
            " 100%+  ##   #",
            "     |  ##   #",
            "  50%+  #:   #",
            "     |  ::_  :",
            "   0%+----x--r",
            "           now",
        ]
    );
}

#[test]
fn the_final_picture_has_the_whole_measurement_and_labels_its_length() {
    let start = start(&["job"]);
    let at = |second| Timestamp::from_second(second).unwrap();
    let readings = [1, 2].map(|second| Reading::new(at(second), "job", 1.0, second as f64));
    let shown = picture_of(&start, &readings, 80, 24);
    assert!(shown.contains("elapsed 2") && shown.contains("mean 150"), "{shown}");
}

#[test]
fn a_column_at_the_limit_is_level_with_its_line() {
    assert_eq!(graph(&model_of([2.0]), &settings(RICH), 12)[0], " 200%┤‾ ‾ ‾█");
}

#[test]
fn a_spike_survives_every_zoom_and_history_is_bounded() {
    let readings = KEPT + 500;
    let model = model_of((0..readings).map(|at| if at == readings - 3 { 2.0 } else { 0.1 }));
    assert_eq!(model.range(), 500..readings as i64);
    let mut settings = settings(PLAIN);
    for _ in 0..12 {
        assert_eq!(graph(&model, &settings, 40)[0].matches('#').count(), 1, "{:?}", settings.zoom);
        settings.zoom = settings.zoom.further();
    }
}

#[test]
fn jitter_opens_no_gap() {
    let mut model = model(&["job"]);
    for at in [1.45, 2.55, 3.45, 6.0, 6.1] {
        tell(&mut model, at, 0, Line::Reading(reading(1.0)));
    }
    let history = &model.series[0].history;
    assert!(history.range().all(|at| history.merged(at..at + 1, Scale::Core).point.is_some()));
}

#[test]
fn a_failure_shows_until_a_reading_covers_its_time() {
    let mut model = model_of([1.0]);
    let failure = Observation::Failed(FailedRead::example(true));
    model.add_round(Round::new(model.began + Duration::from_secs(3), vec![(0, failure)]));
    let shown = page(&model, &settings(PLAIN), 80, 24);
    assert!(shown.contains("now -") && shown.contains("PID"), "{shown}");
    assert_eq!(graph(&model, &settings(PLAIN), 10)[4], " 100%+ #");
    tell(&mut model, 4.0, 0, Line::Reading(Reading { window_s: 3.0, cpu_s: 3.0, ..reading(1.0) }));
    assert!(!page(&model, &settings(PLAIN), 80, 24).contains("PID"));
    assert_eq!(graph(&model, &settings(PLAIN), 10)[4], " 100%+####");
}

#[test]
fn a_session_that_ends_in_an_error_says_so_even_if_it_only_feeds_the_breakdown() {
    let (graph, mut table) = (model_of([1.0]), model_of([1.0]));
    table.fail("cannot wait");
    let page = Page { graph: &graph, table: &table, settings: &settings(PLAIN) };
    let shown = picture(80, 24, |area, buffer| page.draw(area, buffer));
    assert!(shown.contains("measuring stopped early: cannot wait"), "{shown}");
}

#[test]
fn figures_follow_the_scale() {
    let mut model = model_of([2.0, 1.0]);
    let figures = |model: &WatchModel, scale| {
        page(model, &Settings { scale, ..settings(RICH) }, 80, 24)
            .lines()
            .nth(1)
            .unwrap()
            .to_owned()
    };
    assert_eq!(figures(&model, Scale::Core), "now 100%  mean 150%  peak 200%  memory 3.00 MiB");
    assert!(figures(&model, Scale::Machine).starts_with("now 25.0%  mean 37.5%  peak 50.0%"));
    assert!(figures(&model, Scale::Limit).starts_with("now 50.0%  mean 75.0%  peak 100%"));

    let tighter = Reading { limit_cores: Some(1.0), percent_of_limit: Some(100.0), ..reading(1.0) };
    tell(&mut model, 3.0, 0, Line::Reading(tighter));
    assert!(figures(&model, Scale::Limit).starts_with("now 100%  mean 80.0%  memory"));
}

#[test]
fn a_peak_is_marked_on_every_scale_and_is_never_above_the_cpus() {
    let mut model = model_of([1.0]);
    let beyond_the_machine = Reading { uncertainty_s: Some(0.28), ..reading(4.2) };
    tell(&mut model, 2.0, 0, Line::Reading(beyond_the_machine));
    assert!(page(&model, &settings(RICH), 80, 24).contains("peak ~400%  memory"));
    let of_machine = Settings { scale: Scale::Machine, ..settings(PLAIN) };
    assert!(page(&model, &of_machine, 80, 24).contains("peak ~100%  memory"));
}

#[test]
fn p95_the_split_and_tiny_rows_wait_behind_verbose() {
    let mut model = model_of([2.0]);
    let row = |name, cpu_s| Row { cpu_s, ..Row::new(RowKind::Named, name) };
    for at in 2..40 {
        let by = Some(vec![row("large", 0.998), row("tiny", 0.001), row("wee", 0.001)]);
        tell(&mut model, f64::from(at), 0, Line::Reading(Reading { by, ..reading(1.0) }));
    }
    for is_verbose in [false, true] {
        let shown = page(&model, &Settings { is_verbose, ..settings(PLAIN) }, 80, 30);
        for detail in ["p95 100%", "user 75.0%", "tiny"] {
            assert_eq!(shown.contains(detail), is_verbose, "{shown}");
        }
        assert_eq!(shown.contains("and 2 more"), !is_verbose, "{shown}");
    }
}

#[test]
fn unknown_is_not_zero_and_a_lower_bound_says_so() {
    let mut model = model(&["job"]);
    assert!(page(&model, &settings(RICH), 80, 24).contains("now -  mean -\n"));
    let reason = Some("children were lost".into());
    let partial = Reading { complete: false, incomplete_reason: reason, ..reading(0.5) };
    tell(&mut model, 1.0, 0, Line::Reading(partial));
    let shown = page(&model, &settings(RICH), 80, 24);
    assert!(shown.contains("now >50.0%  mean >50.0%") && shown.contains("children were lost"));
    tell(&mut model, 1.2, 0, event(EventKind::Exited));
    assert!(page(&model, &settings(RICH), 80, 24).contains("now -  mean >50.0%"));
}

fn squeezed(picture: &str) -> String {
    picture.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_figure_that_is_mostly_uncertainty_is_not_a_headline() {
    let mut model = model(&["job"]);
    model.series[0].summarizer.set_interval(None);
    // A steady quarter of a core, read in windows that hold either a whole tick or none.
    for at in 1..=400 {
        let cpu_s = if at % 4 == 0 { 0.004 } else { 0.0 };
        let reading = Reading::new(Timestamp::UNIX_EPOCH, "", 0.004, cpu_s);
        let reading = Reading { uncertainty_s: Some(0.004), ..reading };
        tell(&mut model, f64::from(at), 0, Line::Reading(reading));
    }
    let shown = page(&model, &settings(RICH), 80, 24);
    assert!(shown.contains("now 25.") && !shown.contains("peak"), "{shown}");
}

#[test]
fn the_memory_of_several_processes_says_what_it_is() {
    for (pss_bytes, words) in [(None, "3.00 MiB summed RSS"), (Some(1 << 20), "1.00 MiB PSS")] {
        for targets in [&["a"][..], &["a", "b"]] {
            let mut model = model(targets);
            let several = Reading { processes: Some(3), pss_bytes, ..reading(1.0) };
            tell(&mut model, 1.0, 0, Line::Reading(several));
            let shown = page(&model, &settings(RICH), 100, 24);
            assert!(shown.contains(words), "{shown}");
        }
    }
}

#[test]
fn only_an_estimate_of_over_five_percent_is_marked() {
    let row =
        |name: &str, cpu_s, count| Row { name: Some(name.into()), cpu_s, count, ..Row::default() };
    let by = Some(vec![
        Row { estimated_s: 0.1, count_complete: false, ..row("gzip", 0.5, Some(49)) },
        row("(children of make)", 0.3, None),
        Row { estimated_s: 0.005, ..row("make", 0.2, Some(1)) },
    ]);
    let mut model = model(&["job"]);
    tell(&mut model, 1.0, 0, Line::Reading(Reading { by, ..reading(1.0) }));
    let shown = squeezed(&page(&model, &settings(PLAIN), 80, 24));
    for row in [
        "gzip ~50% ~500 ms 49 50%",
        "(children of make) 30.0% 300 ms 30%",
        "make 20.0% 200 ms 1 20%",
    ] {
        assert!(shown.contains(row), "{shown}");
    }
}

#[test]
fn the_breakdown_has_as_many_rows_as_were_asked_for_if_they_fit() {
    let row = |n| Row { name: Some(format!("prog{n}")), cpu_s: 0.025, ..Row::default() };
    let mut model = model(&["job"]);
    let by = Some((0..40).map(row).collect());
    tell(&mut model, 1.0, 0, Line::Reading(Reading { by, ..reading(1.0) }));
    for (most_rows, height, rows) in [(2, 60, 2), (usize::MAX, 60, 40), (usize::MAX, 30, 16)] {
        let shown =
            page(&model, &Settings { most_rows: Some(most_rows), ..settings(PLAIN) }, 80, height);
        assert_eq!(shown.matches("prog").count(), rows, "{shown}");
        assert_eq!(shown.contains(&format!("and {} more", 40 - rows)), rows < 40, "{shown}");
        assert!(shown.contains("0%+--"), "{shown}");
    }
}

#[test]
fn the_states_of_threads_are_drawn_in_step_with_the_graph_and_an_idle_pool_hides_none() {
    let mut model = model(&["job"]);
    let idle = Causes { lock: 200.0, ..Causes::default() };
    for (at, disk) in (1..).zip([1.0, 0.0, 0.0, 0.5]) {
        let blocked_s = Some(Causes { disk, ..idle });
        let reading =
            Reading { waiting_s: Some(0.0), blocked_s, idle_s: Some(idle), ..reading(1.0 - disk) };
        tell(&mut model, f64::from(at), 0, Line::Reading(reading));
    }
    let shown = page(&model, &settings(PLAIN), 60, 24);
    let lane = |label: &str, end: &str| format!("{label:>5}|{end:>54}\n");
    assert!(shown.contains("threads  running 0.50  disk wait 0.50  idle 200\n"), "{shown}");
    assert!(shown.contains(&(lane("disk", "#  =") + &lane("idle", "####"))), "{shown}");
}

#[test]
fn a_long_remark_runs_on_if_there_is_a_row_to_spare() {
    let warning = Some("one two three four five six seven eight nine ten".into());
    let shown = page(&model_of([1.0]), &Settings { warning, ..settings(PLAIN) }, 20, 24);
    assert!(shown.contains("one two three four\nfive six seven ..\n"), "{shown}");
}

fn busy_model(targets: &[&str]) -> WatchModel {
    let mut model = model(targets);
    let row = |name: &str, cpu_s| Row {
        name: Some(name.into()),
        cpu_s,
        count: Some(1),
        ..Row::default()
    };
    for (at, target) in (1..=30).flat_map(|at| (0..targets.len()).map(move |target| (at, target))) {
        let by = Some(vec![row("cc1", 1.125), row("\x1b]0;x\x07\n日本", 0.125)]);
        let evidence = serde_json::from_value(serde_json::json!({
            "window_us": 1_000_000, "cpu_us": 1_250_000, "cpus": {"allowed": 2, "online": 2},
            "working_us": {"running": 1_250_000, "waiting": 1_250_000},
        }));
        let reading =
            Reading { by, evidence: evidence.unwrap(), waiting_s: Some(1.25), ..reading(1.25) };
        tell(&mut model, f64::from(at), target, Line::Reading(reading));
    }
    model
}

#[test]
fn who_and_why_are_shown_as_plain_text() {
    let shown = page(&busy_model(&["a\x1b[2Jé"]), &settings(PLAIN), 120, 30);
    let squeezed = squeezed(&shown);
    assert!(squeezed.contains("cc1 113% 33.8 s 1 90%"), "{shown}");
    assert!(squeezed.contains(r"\x1b]0;x\x07\n\u{65e5}\u{672c} 12.5%"), "{shown}");
    assert!(shown.starts_with(r"a\x1b[2J\u{e9}") && shown.is_ascii());
    assert!(shown.contains("It waited for a CPU 50%"));
}

#[test]
fn a_warning_does_not_crowd_out_what_holds_the_target_back() {
    let (model, settings) =
        (busy_model(&["job"]), Settings { warning: Some("stale".into()), ..settings(RICH) });
    assert!(page(&model, &settings, 80, 24).contains("stale"));
    assert!(page(&model, &settings, 50, 9).contains("It waited for a CPU"));
}

#[test]
fn without_colour_each_target_has_a_sign_of_its_own() {
    let mut model = model(&["a", "b"]);
    tell(&mut model, 1.0, 0, Line::Reading(reading(1.5)));
    tell(&mut model, 1.0, 1, Line::Reading(reading(0.5)));
    let rows = graph(&model, &settings(PLAIN), 10);
    assert_eq!([&rows[2], &rows[6]], [" 150%+   1", "  50%+   2"]);
}

#[test]
fn any_size_can_be_drawn_and_no_figure_is_cut() {
    for model in [busy_model(&["one"]), busy_model(&["a", "b", "c", "d"])] {
        for (width, height) in (0..64).flat_map(|w| [0, 1, 3, 6, 9, 14, 24].map(|h| (w, h))) {
            let settings = Settings {
                is_final: width % 2 == 1,
                ..settings(if width % 3 == 0 { PLAIN } else { RICH })
            };
            let shown = page(&model, &settings, width, height);
            for (start, whole) in [(" 125", " 125%"), (" 113", " 113%")] {
                assert_eq!(shown.matches(start).count(), shown.matches(whole).count(), "{shown}");
            }
        }
    }
}

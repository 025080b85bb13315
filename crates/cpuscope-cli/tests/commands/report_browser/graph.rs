//! The graph, with a mouse.

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn hover_zoom_legend_and_theme_work_offline() {
    let folder = Folder::with(&[("r", &build_with_a_gap())]);
    let browser = &mut open(&folder, "r");

    assert_eq!(
        hover(browser, 0.205),
        "20 s to 21 s 2026-01-01 00:00:20 UTC CPU 200% as 50.0% cc 150% memory 50.0 MiB"
    );
    assert!(hover(browser, 0.5).ends_with("not measured"));
    let colors =
        [(0.23, 0.3), (0.23, 0.85), (0.83, 0.3), (0.53, 0.3)].map(|(x, y)| color_at(browser, x, y));
    assert_eq!(colors, ["#3b82c4", "#45a776", "#f0923b", "#f0f2f5"]);

    drag(browser, 0.7, 0.9);
    assert!(hover(browser, 0.02).starts_with("70 s to 71 s"));
    assert_eq!(color_at(browser, 0.23, 0.85), "#f0923b");
    assert_eq!(
        browser.eval("panels.map(({plot}) => Math.round(plot.scales.x.max))"),
        json!([90, 90])
    );
    browser.click("#earlier", 1);
    assert!(hover(browser, 0.02).starts_with("60 s to 61 s"));
    browser.click(PLOT, 2);
    assert!(hover(browser, 0.205).starts_with("20 s to 21 s"));

    browser.click("#legend button", 1);
    assert_eq!(color_at(browser, 0.23, 0.3), "#45a776");
    browser.click("#stacks button + button", 1);
    assert!(hover(browser, 0.205).contains("system 50.0% user 150%"));

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = browser.eval(background);
    browser.call(
        "Emulation.setEmulatedMedia",
        json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
    );
    browser.wait_until(&format!("{background} !== {light}"));
    assert_eq!(color_at(browser, 0.53, 0.3), "#222a34");
    browser.click("#theme", 1);
    assert_eq!(browser.eval(background), light);
    assert_eq!(browser.complaints(), NONE);

    // The watch for complaints does see one.
    browser.eval("console.error('test')");
    assert_eq!(browser.complaints().len(), 1);
}

#[test]
#[ignore = "needs Chromium"]
fn a_spike_survives_merging_and_odd_recordings_draw() {
    let spiky = recording((1..=5000).map(|n| reading(n, if n == 2501 { 400.0 } else { 10.0 })));
    let idle = recording([with(reading(1, 0.0), json!({"rss_bytes": null, "user_s": null}))]);
    let summary = summarise(&idle).ok();
    let folder = Folder::with(&[("spiky", &spiky), ("idle", &idle), ("summary", &summary)]);
    let browser = &mut open(&folder, "spiky");
    assert_eq!(browser.eval("Math.max(...panels[0].plot.data[1])"), 400);
    assert!(browser.text("#legend").contains("highest reading"));
    drag(browser, 0.49, 0.51);
    assert!(!browser.text("#legend").contains("highest reading"));
    assert_eq!(browser.eval("Math.max(...view.steps[0].map(step => step.mean))"), 400);
    assert_eq!(browser.complaints(), NONE);

    std::fs::write(folder.path("late"), recording([reading(10, 50.0)])).unwrap();
    folder.report("late -o r.html").ok();
    browser.open(&folder.path("r.html"));
    assert_eq!(color_at(browser, 0.23, 0.33), "#f0f2f5");

    for (files, expected) in
        [("idle", "CPU 0%"), ("summary spiky idle", "summary not measured spiky 10.0%")]
    {
        folder.report(&format!("{files} -o r.html")).ok();
        browser.open(&folder.path("r.html"));
        let tip = hover(browser, 0.25);
        assert!(tip.contains(expected), "{tip}");
        browser.eval("document.querySelectorAll('#legend button, #zoom-in').forEach(button => button.click())");
        assert_eq!(browser.complaints(), NONE);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_names_stay_text() {
    let folder = Folder::with(&[("r", &hostile_recording()), ("<img>", &hostile_recording())]);
    let browser = &mut open(&folder, "r");
    let markup = "[window.pwned ?? null, document.querySelectorAll('img, b').length, document.scripts.length]";
    assert!(hover(browser, 0.4).contains(HOSTILE[2]));
    assert!(browser.text("h1").contains(HOSTILE[0]));
    assert!(browser.text(".who").contains(HOSTILE[1]));
    assert!(browser.text("#legend").contains(HOSTILE[2]));
    assert_eq!((browser.eval(markup), browser.complaints()), (json!([null, 0, 3]), vec![]));

    folder.report("<img> r -o r.html").ok();
    browser.open(&folder.path("r.html"));
    assert!(hover(browser, 0.4).contains("<img> at least 125%"));
    assert!(browser.text("#chart + section").contains(HOSTILE[2]));
    assert_eq!((browser.eval(markup), browser.complaints()), (json!([null, 0, 3]), vec![]));
}

#[test]
#[ignore = "needs Chromium"]
fn many_restarts_are_marked_evenly() {
    let life = |n: u32| {
        let end = f64::from(2 * n);
        [event(end - 1.0, "restarted"), reading(2 * n, 50.0), event(end, "exited")]
    };
    let folder = Folder::with(&[("r", &recording((1..=3000).flat_map(life)))]);
    let browser = &mut open(&folder, "r");
    let in_each_tenth = browser.eval(
        "[...Array(10).keys()].map(tenth => chart.series[0].marks
            .filter(([at, name]) => name === 'restarted' && Math.floor(at / 600) === tenth).length)",
    );
    let counts: Vec<u32> = serde_json::from_value(in_each_tenth).unwrap();
    let (fewest, most) = (counts.iter().min().unwrap(), counts.iter().max().unwrap());
    assert!(*fewest >= 12 && most - fewest <= 2, "{counts:?}");
}

#[test]
#[ignore = "needs Chromium"]
fn what_is_incomplete_says_at_least() {
    let lost = |line| with(line, json!({"complete": false, "incomplete_reason": "lost"}));
    let partly = recording([lost(reading(1, 0.0)), lost(reading(2, 49.99)), reading(3, 50.0)]);
    let folder = Folder::with(&[("partly", &partly), ("whole", &recording([reading(1, 10.0)]))]);
    let browser = &mut open(&folder, "partly");
    assert!(hover(browser, 0.1).contains("CPU at least 0%"));
    assert!(hover(browser, 0.5).contains("CPU at least 49.9%"));
    assert!(!hover(browser, 0.9).contains("at least"));

    folder.report("whole partly -o r.html").ok();
    browser.open(&folder.path("r.html"));
    let legend = browser.text("#legend");
    assert!(legend.starts_with("whole100 ms of CPU in 1.00 s partlyat least "), "{legend}");
    assert!(hover(browser, 0.1).contains("whole 10.0% memory 50.0 MiB partly at least 0%"));
}

#[test]
#[ignore = "needs Chromium"]
fn short_recordings_a_day_apart_are_both_visible() {
    let seconds = (1..=30).chain(86_401..=86_430);
    let folder = Folder::with(&[("r", &recording(seconds.map(|n| reading(n, 100.0))))]);
    let browser = &mut open(&folder, "r");
    let colors = [0.002, 0.53, 0.998].map(|across| color_at(browser, across, 0.3));
    assert_eq!(colors, ["#3b82c4", "#f0f2f5", "#3b82c4"]);
    assert!(hover(browser, 0.998).contains("CPU 100%"));
    assert!(browser.text("#legend").contains("not measured"));
}

#[test]
#[ignore = "needs Chromium"]
fn of_nine_files_the_first_is_the_baseline_as_in_the_text() {
    let (folder, files) = nine_files();
    let text = folder.report(&files).ok();
    let browser = &mut open(&folder, &files);
    assert_eq!(Some(browser.text(".answer").as_str()), text.lines().next());
    assert!(browser.text(".differences").starts_with("in total run1 run2 change"));
    assert!(browser.text(".differences").contains("CPU time 100 ms 200 ms +100 ms (+100%)"));
    assert!(browser.text("#legend").starts_with("run1"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_hidden_program_leaves_the_tooltip_and_show_all_brings_it_back() {
    let folder = Folder::with(&[("r", &build_with_a_gap())]);
    let browser = &mut open(&folder, "r");
    let before = hover(browser, 0.205);
    browser.click("#legend button", 1);
    let tip = hover(browser, 0.205);
    assert!(tip.contains("CPU shown 50.0% as 50.0% with what is hidden 200%"), "{tip}");
    assert_eq!(browser.eval("byId('reset').ariaDisabled"), "false");
    browser.click("#reset", 1);
    assert_eq!(hover(browser, 0.205), before);
    assert_eq!(color_at(browser, 0.23, 0.3), "#3b82c4");
    assert_eq!(browser.eval("document.querySelector('#legend button').ariaPressed"), "true");
}

#[test]
#[ignore = "needs Chromium"]
fn times_names_and_colours_cannot_be_mistaken_for_others() {
    let rows = [
        ("x86_64-conda-linux-gnu-toolchain-gcc", 0.5),
        ("x86_64-conda-linux-gnu-toolchain-ld", 0.25),
    ];
    let folder = Folder::with(&[("r", &recording([reading_by(1, &rows)]))]);
    let browser = &mut open(&folder, "r");
    assert_eq!(browser.eval("formatTime(17 * 3600 + 32, 1, 1e5)"), "17h 00m 32s");
    let legend = browser.text("#legend");
    assert!(legend.contains("ain-gcc") && legend.contains("ain-ld"), "{legend}");

    let swatches =
        "[...document.querySelectorAll('#legend button i')].map(i => i.style.background)";
    let mut colors: Vec<String> = serde_json::from_value(browser.eval(swatches)).unwrap();
    browser.click("#stacks button + button", 1);
    colors.extend(serde_json::from_value::<Vec<String>>(browser.eval(swatches)).unwrap());
    colors.sort();
    colors.dedup();
    assert_eq!(colors.len(), 4, "{colors:?}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_tiny_estimate_has_one_mark_and_a_tiny_program_has_no_key() {
    let line = |n: u32, as_s: f64| {
        let by = json!([{"name": "cc", "cpu_s": 0.5}, {"name": "as", "cpu_s": as_s, "estimated_s": as_s},
                        {"name": "rm", "cpu_s": 0.001}]);
        with(reading(n, 50.1 + 100.0 * as_s), json!({"by": by}))
    };
    let folder = Folder::with(&[("r", &recording([line(1, 0.0001), line(2, 0.1)]))]);
    let browser = &mut open(&folder, "r");
    assert!(hover(browser, 0.25).contains("as <0.1%"));
    assert!(hover(browser, 0.75).contains("rm 0.1% as ~10.0%"));
    assert_eq!(browser.text("#legend"), "cc1.00 s as~100 ms (others)2.00 ms");
}

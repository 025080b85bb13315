//! The HTML report in a real browser.

use crate::support::browser::Browser;
use crate::support::report::*;
use serde_json::{Value, json};

const PLOT: &str = "#cpu .u-over";
const NONE: [Value; 0] = [];

fn open(folder: &Folder, files: &str) -> Browser {
    folder.report(&format!("{files} -o r.html")).ok();
    let mut browser = Browser::start();
    browser.open(&folder.path("r.html"));
    browser
}

fn hover(browser: &mut Browser, across: f64) -> String {
    browser.mouse("mouseMoved", PLOT, across, 0);
    browser.text("#tip")
}

fn drag(browser: &mut Browser, from: f64, to: f64) {
    browser.mouse("mouseMoved", PLOT, from, 0);
    browser.mouse("mousePressed", PLOT, from, 1);
    browser.mouse("mouseMoved", PLOT, to, 1);
    browser.mouse("mouseReleased", PLOT, to, 1);
}

/// The colour drawn at a point of the plot, given as shares from its bottom left corner.
fn color_at(browser: &mut Browser, across: f64, up: f64) -> Value {
    browser.eval(&format!(
        "(({{ctx, bbox}}) => {{
            const copy = new OffscreenCanvas(1, 1).getContext('2d', {{willReadFrequently: true}});
            const x = bbox.left + bbox.width * {across}, y = bbox.top + bbox.height * (1 - {up});
            copy.drawImage(ctx.canvas, -Math.round(x), -Math.round(y));
            const rgb = [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
            return '#' + rgb.map(n => n.toString(16).padStart(2, 0)).join('');
        }})(view.panels[0].plot)"
    ))
}

#[test]
#[ignore = "needs Chromium"]
fn hover_zoom_legend_and_theme_work_offline() {
    let compile = (1..=40).map(|n| reading_by(n, &[("cc", 1.5), ("as", 0.5)]));
    let link = (61..=100).map(|n| reading_by(n, &[("ld", 0.9)]));
    let folder =
        Folder::with(&[("r", &recording(compile.chain([event(60.0, "gap")]).chain(link)))]);
    let browser = &mut open(&folder, "r");

    assert_eq!(
        hover(browser, 0.205),
        "20 s to 21 s 2026-01-01 00:00:20 UTC CPU 200.0% as 50.0% cc 150.0% memory 50 MiB"
    );
    assert!(hover(browser, 0.5).ends_with("not measured"));
    let colors =
        [(0.23, 0.3), (0.23, 0.85), (0.83, 0.3), (0.53, 0.3)].map(|(x, y)| color_at(browser, x, y));
    assert_eq!(colors, ["#3b82c4", "#45a776", "#f0923b", "#f0f2f5"]);

    drag(browser, 0.7, 0.9);
    assert!(hover(browser, 0.02).starts_with("70 s to 71 s"));
    assert_eq!(color_at(browser, 0.23, 0.85), "#f0923b");
    assert_eq!(
        browser.eval("view.panels.map(({plot}) => Math.round(plot.scales.x.max))"),
        json!([90, 90])
    );
    browser.click("#earlier", 1);
    assert!(hover(browser, 0.02).starts_with("60 s to 61 s"));
    browser.click(PLOT, 2);
    assert!(hover(browser, 0.205).starts_with("20 s to 21 s"));

    browser.click("#legend button", 1);
    assert_eq!(color_at(browser, 0.23, 0.3), "#45a776");
    browser.click("#stacks button + button", 1);
    assert!(hover(browser, 0.205).contains("system 50.0% user 150.0%"));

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
    assert_eq!(browser.eval("Math.max(...view.panels[0].plot.data[1])"), 400);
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
        [("idle", "CPU 0.0%"), ("summary spiky idle", "summary not measured spiky 10.0%")]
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
    assert!(hover(browser, 0.4).contains("<img> 125.0%"));
    assert!(browser.text(".differences").contains(HOSTILE[2]));
    assert_eq!((browser.eval(markup), browser.complaints()), (json!([null, 0, 3]), vec![]));
}

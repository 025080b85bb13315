//! The band of thread time by state.

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn states_are_told_on_hover_and_each_can_be_hidden() {
    let why = json!({"waiting_s": 0.0, "blocked_s": {"disk": 0.75, "input": 30.0}});
    let text = recording((1..=10).map(|n| with(reading(n, 25.0), why.clone())));
    let folder = Folder::with(&[("r", &text)]);
    let mut browser = open(&folder, "r");
    let tip = hover(&mut browser, 0.55);
    assert!(tip.contains("input wait 30.00 disk wait 0.75 running 0.25"), "{tip}");

    let threads_shown = "Math.floor(panels[1].plot.scales.y.max)";
    assert_eq!(browser.eval(threads_shown), 32);
    browser.click("#state-legend button:last-child", 1);
    assert_eq!(browser.eval(threads_shown), 1);
    assert!(!hover(&mut browser, 0.55).contains("input wait"));
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn idle_threads_are_counted_and_never_drawn_as_lock_wait() {
    let pool = |idle_s: f64| {
        let why = json!({"waiting_s": 0.0, "blocked_s": {"lock": 20.0, "child": 2.0}, "idle_s": {"lock": idle_s}});
        recording((1..=10).map(|n| with(reading(n, 25.0), why.clone())))
    };
    let folder = Folder::with(&[("idle", &pool(20.0)), ("contended", &pool(0.0))]);
    let browser = &mut open(&folder, "idle");
    // The key has no totals, of which a harmless sleep would be the largest.
    assert_eq!(browser.text("#state-legend"), "running child wait");
    assert_eq!(browser.eval("Math.floor(panels[1].plot.scales.y.max)"), 2);
    assert!(hover(browser, 0.55).contains("running 0.25 idle, not drawn 20.00"));
    assert!(browser.text("#chart").contains("Idle threads are not drawn: 20.0 on average."));

    for picture in ["r.svg", "r.json"] {
        for (file, is_held_back) in [("idle", false), ("contended", true)] {
            folder.report(&format!("{file} -o {picture}")).ok();
            assert_eq!(folder.read(picture).contains("lock wait"), is_held_back, "{picture}");
        }
    }
}

//! The band of thread time by state.

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn states_are_told_on_hover_and_an_idle_pool_can_be_hidden() {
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

//! Spikes in long recordings, and the clock.

use super::*;

/// Enough readings to be merged in the file and again on the page. Eight programs are always busy,
/// and `spiking` uses 3 s in the reading that ends at 10,005 s.
fn long_with_a_spike(spiking: &str) -> Folder {
    let line = |n: u32| {
        let mut rows = ["a", "b", "c", "d", "e", "f", "g", "h"].map(|name| (name, 0.05)).to_vec();
        if n == 10_005 {
            rows.retain(|row| row.0 != spiking);
            rows.push((spiking, 3.0));
        }
        reading_by(n, &rows)
    };
    Folder::with(&[("r", &recording((1..=20_000).map(line)))])
}

/// The tooltip at the highest reading.
fn hover_the_spike(browser: &mut Browser) -> String {
    let across = browser.eval(
        "(step => (step.start + step.end) / 2 / chart.span_s)(view.steps[0].find(step => step.peak > 100))",
    );
    hover(browser, across.as_f64().unwrap())
}

#[test]
#[ignore = "needs Chromium"]
fn a_spike_stays_until_its_own_program_is_hidden() {
    let folder = long_with_a_spike("a");
    let browser = &mut open(&folder, "r");
    let highest = "Math.round(Math.max(...panels[0].plot.data[1]))";
    assert_eq!(browser.eval(highest), 335);
    browser.click("#legend button:nth-child(2)", 1);
    assert_eq!(browser.eval(highest), 330);
    assert!(browser.text("#legend").contains("highest reading"));
    assert!(hover_the_spike(browser).contains("highest reading at least 330%"));
    browser.click("#legend button", 1);
    assert_eq!(browser.eval(highest), 30);
}

#[test]
#[ignore = "needs Chromium"]
fn a_spike_by_a_program_with_no_layer_is_named() {
    let folder = long_with_a_spike("rare");
    let browser = &mut open(&folder, "r");
    assert!(!browser.text("#legend").contains("rare"));
    let tip = hover_the_spike(browser);
    assert!(tip.contains("rare, in one reading 300%"), "{tip}");
    assert!(!hover(browser, 0.25).contains("rare"));
}

#[test]
#[ignore = "needs Chromium"]
fn among_100_000_readings_a_spike_is_named_snapped_to_and_one_key_away() {
    let line = |n: u32| {
        let backup_s = match n {
            63_456 => 3.0,
            20_000 => 1.5,
            _ => 0.1,
        };
        reading_by(n, &[("postgres", 0.2), ("backup", backup_s)])
    };
    let folder = Folder::with(&[("r", &recording((1..=100_000).map(line)))]);
    let browser = &mut open(&folder, "r");
    assert!(browser.text("#legend").contains("backup"), "it has a colour of its own");
    let [x, y] = browser.place(PLOT, 0.634555);
    for pixels in [-6.0, 0.0, 6.0] {
        browser.mouse_at("mouseMoved", [x + pixels, y], 0);
        let tip = browser.text("#tip");
        assert!(tip.starts_with("Spike of 1.00 s from 17:37:35 backup 3.00 s"), "{tip}");
        assert!(tip.contains("backup, in one reading 300%"), "{tip}");
        assert!((browser.place("#cursor", 0.0)[0] - x).abs() < 1.0);
    }
    browser.mouse_at("mouseMoved", [x + 20.0, y], 0);
    let tip = browser.text("#tip");
    assert!(tip.contains("CPU 30.0%") && !tip.contains("Spike"), "{tip}");

    browser.tab_to("graph");
    for expected in ["backup 3.00 s", "backup 1.50 s", "backup 3.00 s"] {
        browser.press("s");
        assert!(browser.text("#spoken").contains(expected), "{}", browser.text("#spoken"));
    }
    browser.press("+ + +");
    browser.click("#next-spike", 1);
    assert!(browser.text("#tip").contains("backup 1.50 s"), "the view follows");

    browser.eval("document.querySelector('.spikes').scrollIntoView()");
    browser.click(".spikes tr[data-start]", 1);
    assert_eq!(browser.eval("viewLength() < 60 && view.from < 63455 && view.to > 63456"), true);
    assert!(hover(browser, 0.5).contains("backup, in one reading 300%"));
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn a_machine_is_drawn_along_the_clock() {
    // It runs from 23:58:47 into the next day.
    let first = with(start(), json!({"time": time(86_327.0)}));
    let readings = (86_328..86_600).map(|n| with(reading(n, 50.0), json!({"target": "machine"})));
    let text: String = [first].into_iter().chain(readings).map(|it| format!("{it}\n")).collect();
    let folder = Folder::with(&[("r", &text)]);
    let browser = &mut open(&folder, "r");
    assert_eq!(
        browser.eval("panels.at(-1).plot.axes[0]._values.slice(0, 4)"),
        json!(["23:59:00", "23:59:30", "2026-01-02", "00:00:30"])
    );
    assert!(hover(browser, 0.001).starts_with("23:58:47 to 23:58:48 2026-01-01 UTC"));
    assert!(browser.text("#range").ends_with("UTC"));

    folder.report("r -o r.svg").ok();
    let svg = folder.read("r.svg");
    assert!([">23:59:30<", ">2026-01-02<", "Time in UTC"].iter().all(|it| svg.contains(it)));
}

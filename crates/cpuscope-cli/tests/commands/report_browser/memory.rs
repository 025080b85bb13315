//! The band of memory.

use super::*;

const MIB: u64 = 1 << 20;

fn hover_memory(browser: &mut Browser, across: f64) -> String {
    browser.mouse("mouseMoved", "#memory .u-over", across, 0);
    browser.text("#tip")
}

/// A reading of several processes.
fn holding(second: u32, rss_mib: u64, pss_mib: Option<u64>) -> Value {
    let pss_bytes = pss_mib.map(|mib| mib * MIB);
    let memory = json!({"processes": 3, "rss_bytes": rss_mib * MIB, "pss_bytes": pss_bytes});
    with(reading(second, 50.0), memory)
}

#[test]
#[ignore = "needs Chromium"]
fn a_sleeping_process_is_named_for_its_memory() {
    let line = |n: u32| {
        let mut by = vec![json!({"name": "cc1", "cpu_s": 0.5, "memory_bytes": 30 * MIB})];
        if n < 3 {
            return with(holding(n, 40, Some(32)), json!({"by": by}));
        }
        by.push(json!({"name": "python3", "cpu_s": 0.0, "memory_bytes": 200 * MIB}));
        with(holding(n, 240, Some(232)), json!({"by": by, "pss_estimated": n == 4}))
    };
    let folder = Folder::with(&[("r", &recording((1..=4).map(line)))]);
    let browser = &mut open(&folder, "r");
    let peak = "232 MiB at 3.00 s";
    for (across, expected) in [
        (0.1, "Memory (PSS) 32.0 MiB cc1 30.0 MiB peak"),
        (0.6, "Memory (PSS) 232 MiB python3 200 MiB cc1 30.0 MiB peak"),
        (0.9, "Memory (PSS) ~232 MiB python3 200 MiB cc1 30.0 MiB peak"),
    ] {
        let tip = hover_memory(browser, across);
        assert!(tip.contains(expected) && tip.ends_with(peak), "{tip}");
    }
    assert_eq!(browser.text("#legend"), "cc12.00 s");
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn readings_without_pss_leave_no_holes() {
    let readings = [
        holding(1, 40, None),
        holding(2, 100, Some(50)),
        holding(3, 80, None),
        holding(4, 200, Some(150)),
        with(reading(5, 50.0), json!({"processes": 0, "rss_bytes": null})),
    ];
    let folder = Folder::with(&[("r", &recording(readings))]);
    let browser = &mut open(&folder, "r");
    assert_eq!(browser.eval("panels[1].plot.data[1].includes(null)"), false);
    for (across, expected) in
        [(0.1, "~20.0 MiB"), (0.3, "50.0 MiB"), (0.5, "~40.0 MiB"), (0.9, "~150 MiB")]
    {
        let tip = hover_memory(browser, across);
        assert!(tip.ends_with(&format!("(PSS) {expected} peak 150 MiB at 4.00 s")), "{tip}");
    }
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn the_graph_reaches_a_peak_that_no_reading_saw() {
    let line = |n: u32| {
        let high_water = if n < 3 { 50 * MIB } else { 400 * MIB };
        let by = json!([{"name": "sort", "cpu_s": 0.5, "peak_rss_bytes": high_water}]);
        with(reading(n, 50.0), json!({"peak_rss_bytes": high_water, "by": by}))
    };
    let folder = Folder::with(&[("r", &recording((1..=4).map(line)))]);
    let browser = &mut open(&folder, "r");
    let peak = "peak 400 MiB in sort, between readings, by 3.00 s";
    assert!(hover_memory(browser, 0.1).ends_with(&format!("Memory 50.0 MiB {peak}")));
    assert_eq!(browser.eval("panels[1].plot.scales.y.max > 400 * 1024"), true);
    folder.report("r -o r.svg").ok();
    assert!(folder.read("r.svg").contains(peak));
}

//! `report -o trace.json`, loaded by speedscope.

use super::*;

fn type_key(browser: &mut Browser, key: &str) {
    browser.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key, "text": key}));
}

#[test]
#[ignore = "needs Chromium, and speedscope in $SPEEDSCOPE"]
fn speedscope_shows_each_process_on_its_row_for_as_long_as_it_lived() {
    let processes = [
        Process { own_s: 1.5, ..process(9, 8, [0.5, 2.0], "cc1 parser.c") },
        process(8, 7, [0.25, 2.5], "gcc -c parser.c"),
        Process { end_s: None, ..process(7, 1, [-5.0, 0.0], "make") },
    ];
    let readings = [reading(1, 50.0), reading(2, 175.0), reading(3, 25.0)];
    let text = recording(readings.into_iter().chain(processes.iter().map(Process::line)));
    let folder = Folder::with(&[("r", &text)]);
    folder.report("r -o trace.json").ok();

    let speedscope = std::env::var("SPEEDSCOPE").expect("set SPEEDSCOPE to its npm package");
    // This is how its own command hands it a file.
    let trace = json!(folder.read("trace.json"));
    let script = folder.path("load.js");
    std::fs::write(&script, format!("speedscope.loadFileFromBase64('trace.json', btoa({trace}))"))
        .unwrap();
    let page =
        format!("{speedscope}/dist/release/index.html#localProfilePath={}", script.display());
    let mut browser = Browser::start();
    browser.open(page.as_ref());
    browser.wait_until("document.body.innerText.includes('(1/3)')");

    // Its key 3 shows a table of times, and n goes to the next row.
    type_key(&mut browser, "3");
    for (row, name, time) in [(1, "make", "3.00s"), (2, "gcc", "2.25s"), (3, "cc1", "1.50s")] {
        browser.wait_until(&format!("document.body.innerText.includes('{name}')"));
        let shown = browser.text("body");
        assert!(shown.contains(&format!("row {row}")) && shown.contains(time), "{shown}");
        type_key(&mut browser, "n");
    }
}

/// Perfetto replaces a `tid` of 0 by the `pid`.
#[test]
fn events_and_gaps_have_a_row_of_their_own() {
    let make = process(7, 1, [0.0, 100.0], "make").line();
    let folder = Folder::with(&[("r", &format!("{}{make}\n", build_with_a_gap()))]);
    folder.report("r -o trace.json").ok();
    let trace: Value = serde_json::from_str(&folder.read("trace.json")).unwrap();
    let tid_of = |name: &str| {
        let mut events = trace["traceEvents"].as_array().unwrap().iter();
        events.find(|event| event["name"] == name).unwrap()["tid"].as_u64().unwrap()
    };
    for name in ["gap", "not measured"] {
        assert!(![0, tid_of("make")].contains(&tid_of(name)), "{name}");
    }
}

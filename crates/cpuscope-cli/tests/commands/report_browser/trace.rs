//! `report -o trace.json`, loaded by Chromium's own tracing page.

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn the_tracing_page_shows_each_process_and_the_cpu_curve() {
    let processes = [
        Process { own_s: 1.5, ..process(9, 8, [0.5, 2.0], "cc1 parser.c") },
        process(8, 7, [0.25, 2.5], "gcc -c parser.c"),
        Process { end_s: None, ..process(7, 1, [-5.0, 0.0], "make") },
    ];
    let readings = [reading(1, 50.0), reading(2, 175.0), reading(3, 25.0)];
    let text = recording(readings.into_iter().chain(processes.iter().map(Process::line)));
    let folder = Folder::with(&[("r", &text)]);
    folder.report("r -o trace.json").ok();

    let mut browser = Browser::start();
    // A new profile has its developer pages switched off, and this button switches them on.
    browser.call("Page.navigate", json!({"url": "chrome://chrome-urls"}));
    let button =
        "document.querySelector('chrome-urls-app')?.shadowRoot?.querySelector('cr-button')";
    browser.wait_until(&format!("!!{button}"));
    browser.eval(&format!("{button}.click()"));
    browser.wait_until(&format!("{button}.innerText.includes('Disable')"));
    browser.call("Page.navigate", json!({"url": "chrome://tracing"}));
    browser.wait_until("!!document.querySelector('x-profiling-view')?.setActiveTrace");
    let trace = json!(folder.read("trace.json"));
    browser
        .eval(&format!("document.querySelector('x-profiling-view').setActiveTrace('t', {trace})"));
    let model = "document.querySelector('tr-ui-timeline-view').model";
    browser.wait_until(&format!("!!{model}"));

    assert_eq!(browser.eval(&format!("{model}.importWarnings")), json!([]));
    let slices = format!(
        "{model}.getAllThreads().flatMap(thread => thread.sliceGroup.slices.map(it =>
            [thread.name, it.args.command.join(' '), it.start, it.duration].join()))"
    );
    assert_eq!(
        browser.eval(&slices),
        json!([
            "row 1,make,0,3000",
            "row 2,gcc -c parser.c,250,2250",
            "row 3,cc1 parser.c,500,1500"
        ])
    );
    let curve = format!(
        "{model}.getAllCounters().find(it => it.name.startsWith('CPU')).series[0].samples
            .map(it => [it.timestamp, it.value])"
    );
    assert_eq!(browser.eval(&curve), json!([[0, 50], [1000, 175], [2000, 25], [3000, 0]]));
}

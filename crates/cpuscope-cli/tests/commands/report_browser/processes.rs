//! The timeline of processes, with made-up processes.

use super::devices::stretches;
use super::*;

/// `make` compiles `files` files in 100 seconds, `jobs` at a time. PIDs are reused.
fn build(files: u32, jobs: u32) -> Vec<Process> {
    let mut processes = Vec::new();
    let each_s = 100.0 / f64::from(files.div_ceil(jobs));
    for n in 0..files {
        let at = |share: f64| (f64::from(n / jobs) + share) * each_s;
        let pid = 100 + 3 * (n % 10_000);
        let options = "-O2 -g -Wall -Wextra -I include -I vendor/include -D NDEBUG -std=c11";
        let cc1 = format!("cc1 {options} src/file{n}.c -o /tmp/cc{n}.s");
        processes.extend([
            Process { own_s: 0.6 * each_s, ..process(pid + 1, pid, [at(0.1), at(0.8)], &cc1) },
            process(pid + 2, pid, [at(0.8), at(0.9)], &format!("as /tmp/cc{n}.s")),
            process(
                pid,
                7,
                [at(0.0), at(0.95)],
                &format!("gcc {options} -MF file{n}.Tpo -c src/file{n}.c"),
            ),
        ]);
    }
    processes.push(process(7, 1, [0.0, 100.0], "make"));
    processes
}

/// Writes the page of one recording for each list of processes, and opens it.
fn open_with(browser: &mut Browser, runs: Vec<Vec<Process>>) -> Folder {
    let folder = Folder::with(&[]);
    let mut files = String::new();
    for (run, processes) in runs.iter().enumerate() {
        let readings = (1..=100).map(|n| reading_by(n, &[("cc1", 1.5), ("as", 0.25)]));
        let mut text = recording(readings);
        for process in processes {
            text += &format!("{}\n", process.line());
        }
        std::fs::write(folder.path(&format!("run{run}")), text).unwrap();
        files += &format!("run{run} ");
    }
    folder.report(&format!("{files}-o r.html")).ok();
    browser.open(&folder.path("r.html"));
    folder
}

/// The place in the window of a row, below the point `across` (0 to 1) the CPU graph.
fn place(browser: &mut Browser, across: f64, row: u32) -> [f64; 2] {
    let y = format!("byId('all-rows').getBoundingClientRect().top + ({row} + 0.5) * ROW_HEIGHT");
    [browser.place(PLOT, across)[0], browser.eval(&y).as_f64().unwrap()]
}

fn hover_row(browser: &mut Browser, across: f64, row: u32) -> String {
    let place = place(browser, across, row);
    browser.mouse_at("mouseMoved", place, 0);
    browser.text("#tip")
}

/// How much darker than white the bars are at a point, from 0 to 255.
fn darkness_at(browser: &mut Browser, across: f64, row: u32) -> u64 {
    let darkness = browser.eval(&format!(
        "(bars => {{
            const copy = new OffscreenCanvas(1, 1).getContext('2d', {{willReadFrequently: true}});
            copy.fillStyle = 'white';
            copy.fillRect(0, 0, 1, 1);
            copy.drawImage(bars, -Math.round(bars.width * {across}), -({row} * ROW_HEIGHT + 1));
            return 255 - copy.getImageData(0, 0, 1, 1).data[0];
        }})(byId('bars'))"
    ));
    darkness.as_u64().unwrap()
}

fn search(browser: &mut Browser, query: &str) -> String {
    browser.eval("byId('search').select()");
    browser.call("Input.insertText", json!({"text": query}));
    browser.text("#found")
}

#[test]
#[ignore = "needs Chromium"]
fn processes_are_nested_on_the_axis_of_the_graph_and_zoom_with_it() {
    let browser = &mut Browser::start();
    let _folder = open_with(browser, vec![build(20, 2)]);
    // One row for make, and two for each job.
    assert_eq!(browser.eval("byId('bars').clientHeight / ROW_HEIGHT"), 5);
    assert!(hover_row(browser, 0.35, 0).starts_with("make PID 7"));
    assert!(hover_row(browser, 0.35, 1).contains("-c src/file6.c"));
    let tip = hover_row(browser, 0.35, 4);
    let details = "src/file7.c -o /tmp/cc7.s CPU time 6.00 s wall time 7.00 s ran from 31 s to 38 s parent gcc [121]";
    assert!(tip.starts_with("cc1 PID 122") && tip.ends_with(details), "{tip}");
    assert_eq!(hover_row(browser, 0.4, 4), "");
    let labels = browser.eval("[0, 1, 11, 12].map(i => view.bands.at(-1).table.label(i))");
    assert_eq!(labels, json!(["make", "gcc file0.c", "cc1 file0.c", "as"]));
    let [busy, asleep, none] =
        [(0.35, 4), (0.35, 3), (0.396, 4)].map(|(x, row)| darkness_at(browser, x, row));
    assert!(busy > asleep && asleep > 0 && none == 0, "{busy} {asleep} {none}");

    drag(browser, 0.3, 0.4);
    assert!(hover_row(browser, 0.85, 4).starts_with("as PID 123"));
    assert!(darkness_at(browser, 0.85, 4) > 0 && darkness_at(browser, 0.95, 4) == 0);
    let [from, to] = [0.2, 0.7].map(|across| place(browser, across, 2));
    browser.mouse_at("mousePressed", from, 1);
    browser.mouse_at("mouseMoved", to, 1);
    browser.mouse_at("mouseReleased", to, 1);
    assert!(hover(browser, 0.1).starts_with("32 s to 33 s"));
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_and_a_finger_reach_a_process() {
    let browser = &mut Browser::start();
    let folder = open_with(browser, vec![build(200, 20)]);
    browser.tab_to("lanes");
    assert!(browser.text("#chosen[aria-live]").starts_with("make PID 7"));
    browser.press("ArrowDown Home ArrowRight ArrowDown");
    assert!(browser.text("#chosen").contains("src/file20.c -o"));
    browser.press("p");
    assert!(browser.text("#chosen").contains("-c src/file20.c"));
    browser.press("PageDown PageDown");
    assert!(browser.text("#chosen").contains("src/file39.c -o"));
    assert!(hover_row(browser, 0.15, 40).contains("src/file39.c -o"), "its row is scrolled to");
    browser.press("Enter");
    assert_eq!(in_view(browser), json!([10.125, 18.875]));

    browser.resize(390, 1200, true);
    browser.open(&folder.path("r.html"));
    let [from, to] = [0.35, 0.65].map(|across| place(browser, across, 2));
    browser.swipe(from, from);
    assert!(browser.text("#chosen").contains("src/file60.c -o"));
    browser.swipe(from, to);
    assert_eq!(browser.eval("[view.from, view.to].map(Math.round)"), json!([35, 65]));
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 390);
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn a_search_finds_one_process_in_100_000() {
    let browser = &mut Browser::start();
    let _folder = open_with(browser, vec![build(33_333, 8)]);
    assert_eq!(browser.text("#found"), "100,000 in all");
    assert_eq!(browser.eval("byId('all-rows').clientHeight / ROW_HEIGHT"), 17);
    // The work of a frame is bounded by the pixels, and not by the processes.
    let bars =
        browser.eval("barsOfRow({...view.bands.at(-1), top: 0}, 2).length / (plotWidth() + 1)");
    assert!((0.9..=1.0).contains(&bars.as_f64().unwrap()), "{bars}");

    assert!(search(browser, "CC1 file").starts_with("33,333 found"));
    assert_eq!(search(browser, "no-such-thing"), "None found");
    assert_eq!(search(browser, "file31000.c"), "2 found, with 14.4 ms of CPU");
    browser.press("Enter");
    let chosen = browser.text("#chosen");
    assert!(chosen.starts_with("cc1 PID 3101") && chosen.ends_with("gcc [3100]"), "{chosen}");
    assert!(hover_row(browser, 0.5, 2).contains("src/file31000.c -o"));
    assert!(darkness_at(browser, 0.5, 2) > 4 * darkness_at(browser, 0.5, 4), "the rest are dimmed");
    browser.press("Enter");
    assert!(browser.text("#chosen").starts_with("gcc PID 3100"));
    assert_eq!(browser.complaints(), NONE);
}

/// Whether the chosen process's bar is in the window, with nothing over it.
fn is_chosen_in_sight(browser: &mut Browser) -> bool {
    let top = browser.eval(
        "(({table, chosen}) => document.elementFromPoint(
            byId('bars').getBoundingClientRect().left + xOf((table.start[chosen] + table.end[chosen]) / 2),
            byId('all-rows').getBoundingClientRect().top + (table.rowOf(chosen) + 0.5) * ROW_HEIGHT,
        )?.id)(processBand)",
    );
    top == "bars"
}

#[test]
#[ignore = "needs Chromium"]
fn enter_in_the_search_scrolls_the_window_to_the_process() {
    let browser = &mut Browser::start();
    for (width, height, is_phone) in [(1200, 620, false), (375, 667, true)] {
        browser.resize(width, height, is_phone);
        let _folder = open_with(browser, vec![build(400, 40)]);
        for file in ["file399.c", "file0.c", "file215.c"] {
            browser.eval("byId('search').scrollIntoView(false)");
            search(browser, file);
            browser.press("Enter");
            assert!(browser.text("#chosen").contains(file));
            assert!(is_chosen_in_sight(browser), "{file} at {width} px");
            let below = "byId('chosen').getBoundingClientRect().bottom - innerHeight";
            assert!(browser.eval(below).as_f64().unwrap() < 1.0, "{file} at {width} px");
        }
    }
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn a_costly_command_leads_to_its_process() {
    let mut costly = build(400, 40);
    costly.push(Process { own_s: 9.5, ..process(8, 7, [80.0, 90.0], "ld first") });
    // It has the PID of the other, which has ended.
    costly.push(Process { own_s: 9.0, ..process(8, 7, [90.5, 100.0], "ld second") });
    let browser = &mut Browser::start();
    browser.resize(1200, 620, false);
    let _folder = open_with(browser, vec![build(2, 1), costly]);
    let row = "section:last-child .commands tr:nth-child(3)";
    browser.eval(&format!("document.querySelector('{row}').scrollIntoView()"));
    browser.click(row, 1);
    assert!(browser.text("#chosen").starts_with("ld PID 8 ld second"));
    assert!(is_chosen_in_sight(browser));
    assert_eq!(browser.eval("byId('process-track').value"), "run1");

    browser.eval("document.querySelector('section:last-child .commands button').focus()");
    browser.press("Enter");
    assert!(browser.text("#chosen").starts_with("ld PID 8 ld first"));
    assert!(is_chosen_in_sight(browser));
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn details_say_what_is_not_known_and_hostile_text_stays_text() {
    let hostile = Process {
        name: HOSTILE[1].to_owned(),
        command: Some(HOSTILE.map(String::from).to_vec()),
        ..process(7, 1, [-5.0, 50.0], "")
    };
    let unread = Process {
        command: None,
        end_s: None,
        own_s: 1.2,
        estimated_s: 0.2,
        ..process(7, 1, [50.0, 0.0], "daemon")
    };
    let browser = &mut Browser::start();
    let _folder = open_with(browser, vec![vec![unread, hostile], build(1, 1)]);
    let tip = hover_row(browser, 0.25, 0);
    assert!(tip.contains(HOSTILE[0]) && tip.contains(r"\x1b[2J\u{9b}\u{202e}"), "{tip}");
    assert!(tip.ends_with("before the recording to 50 s parent PID 1"), "{tip}");
    assert_eq!(
        hover_row(browser, 0.75, 0),
        format!(
            "daemon PID 7 (its arguments could not be read) CPU time ~1.20 s of which estimated 200 ms \
             wall time over 50.0 s ran from 50 s to after the recording before exec {} parent PID 1",
            HOSTILE[1]
        )
    );
    assert!(search(browser, "<!--<script>").starts_with("1 found"));
    let markup =
        "[window.pwned ?? null, document.querySelectorAll('img').length, document.scripts.length]";
    assert_eq!(browser.eval(markup), json!([null, 0, 3]));

    browser
        .eval("(select => { select.value = 'run1'; select.onchange(); })(byId('process-track'))");
    assert!(hover_row(browser, 0.25, 0).starts_with("make PID 7"));
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn rows_that_scroll_on_the_screen_are_all_printed() {
    let mut processes = build(40, 40);
    processes.retain(|process| process.name != "as");
    processes.push(Process { own_s: 100.0, ..process(8, 1, [1.0, 100.0], "as") });
    let browser = &mut Browser::start();
    let _folder = open_with(browser, vec![processes]);
    // The last row is the only one in the colour of `as`, at its strongest on white.
    let sheet = browser.print();
    let last_row = stretches(&sheet, [0xf5, 0xb5, 0x7a]);
    assert!(last_row.iter().any(|&width| width > 500), "{last_row:?}");
    let cc1 = stretches(&sheet, [0x3b, 0x82, 0xc4]);
    assert!(cc1[0] < 15, "the sheet starts with the key: {cc1:?}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_process_has_its_peak_memory_and_its_lower_bounds_are_marked() {
    let known =
        serde_json::json!({"own_s": 0.5, "own_complete": false, "peak_rss_bytes": 30 << 20});
    let cc = with(process(2, 1, [0.0, 1.0], "cc a.c").line(), known);
    let folder = Folder::with(&[("r", &recording([reading(1, 50.0), cc]))]);
    let mut browser = super::open(&folder, "r -o trace.json");
    let details =
        browser.eval("processBand.table.describe(0).map(line => line.textContent).join()");
    let details = details.as_str().unwrap();
    assert!(details.contains("at least 500 ms") && details.contains("30.0 MiB"), "{details}");
    assert!(folder.read("trace.json").contains("own_is_lower_bound"));
}

//! The graph with a keyboard, on a phone, and on paper.

use resvg::tiny_skia::Pixmap;

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_alone_reads_every_value_and_never_loses_the_focus() {
    let folder = Folder::with(&[("r", &build_with_a_gap())]);
    let browser = &mut open(&folder, "r");
    assert!(browser.text("#graph-keys").contains("step through the readings"), "they are told");
    browser.tab_to("graph");
    browser.press("ArrowRight ArrowRight");
    assert!(browser.text("#tip").starts_with("1 s to 2 s"));
    assert_eq!(
        browser.text("#spoken[aria-live]"),
        "1 s to 2 s 2026-01-01 00:00:01 UTC. CPU 200%. as 50.0%. cc 150%. memory 50.0 MiB"
    );
    let accessible = browser.call("Accessibility.getFullAXTree", json!({})).to_string();
    assert!(
        accessible.contains("CPU 200%. as 50.0%")
            && accessible.contains("step through the readings")
    );

    // Zoomed in, the view follows the keys, even across the gap.
    browser.press("+ + + +");
    browser.press(&["ArrowRight"; 39].join(" "));
    assert!(browser.text("#tip").starts_with("60 s to 61 s"), "{}", browser.text("#tip"));
    assert_eq!(in_view(browser), json!([57.375, 63.625]));
    browser.press("0 End");
    assert!(browser.text("#spoken").starts_with("99 s to 100 s"));

    browser.press("+");
    browser.tab_to("reset");
    browser.press("Enter");
    assert_eq!(in_view(browser), json!([0, 100]));
    let focused = browser.eval("[document.activeElement.id, document.activeElement.ariaDisabled]");
    assert_eq!(focused, json!(["reset", "true"]));
    assert_eq!(browser.complaints(), NONE);
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_a_finger_zooms_reads_and_scrolls() {
    let folder = Folder::with(&[("r", &build_with_a_gap())]);
    let browser = &mut open(&folder, "r");
    browser.resize(390, 800, true);
    browser.open(&folder.path("r.html"));
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 390);
    let [from, to] = [0.6, 0.9].map(|across| browser.place(PLOT, across));
    browser.swipe(from, to);
    assert_eq!(browser.eval("[view.from, view.to].map(Math.round)"), json!([60, 90]));

    browser.swipe(from, from);
    assert!(browser.text("#tip").contains("ld 90.0%"));
    browser.eval("scrollBy(0, 20)");
    assert_eq!(browser.text("#tip"), "");
    browser.swipe(from, [from[0], from[1] - 200.0]);
    browser.wait_until("scrollY > 50");
    assert_eq!(browser.eval("[view.from, view.to].map(Math.round)"), json!([60, 90]));
    assert_eq!(browser.complaints(), NONE);
}

/// The text of each cell in these tables that is cut off, or has more than two lines.
fn unreadable_cells(browser: &mut Browser, tables: &str) -> Value {
    browser.eval(&format!(
        "(cells => cells.length < 8 ? ['too few cells'] : cells.filter(cell => {{
            const text = document.createRange();
            text.selectNodeContents(cell);
            const box = text.getBoundingClientRect();
            return box.right > cell.closest('section').getBoundingClientRect().right || box.height > 45;
        }}).map(cell => cell.innerText))([...document.querySelectorAll('{tables} :is(th, td)')])"
    ))
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_names_and_changes_are_whole() {
    let run = |cpu_s: f64| {
        let why = json!({"waiting_s": 0.5, "blocked_s": {"input": 2.0}});
        let row = |name| with(json!({"name": name, "cpu_s": cpu_s, "count": 1200}), why.clone());
        let by = json!({"by": [row("x86_64-linux-gnu-ld.bfd"), row("pyenv-version-name")]});
        let line = with(with(reading(1, 200.0 * cpu_s), why.clone()), by);
        let text = recording([line]);
        let summary = with(summarise(&text).summaries().remove(0), json!({"exit_code": 0}));
        format!("{text}{summary}\n")
    };
    let base = [0.50, 0.52, 0.48].map(run).concat();
    let new = [0.70, 0.73, 0.69].map(run).concat();
    let folder = Folder::with(&[("one", &run(0.5)), ("base.jsonl", &base), ("new.jsonl", &new)]);
    let browser = &mut Browser::start();
    for (files, tables, expected) in
        [("one", ".who", "CPU 50%"), ("base.jsonl new.jsonl", ".differences", "+413 ms")]
    {
        folder.report(&format!("{files} -o r.html")).ok();
        for width in [360, 390] {
            browser.resize(width, 800, true);
            browser.open(&folder.path("r.html"));
            assert!(browser.text(tables).contains(expected), "{}", browser.text(tables));
            assert_eq!(unreadable_cells(browser, tables), json!([]), "{files} at {width} px");
            assert_eq!(browser.eval("document.documentElement.scrollWidth"), width);
        }
    }
}

/// The widths of the stretches of a colour in each row of pixels that has some.
pub fn stretches(sheet: &Pixmap, color: [u8; 3]) -> Vec<usize> {
    let matches = |pixel: &[u8]| color.iter().zip(pixel).all(|(a, b)| a.abs_diff(*b) <= 3);
    let rows = sheet.data().chunks(4 * sheet.width() as usize);
    let widths = rows.map(|row| row.chunks(4).filter(|pixel| matches(pixel)).count());
    widths.filter(|&width| width > 0).collect()
}

#[test]
#[ignore = "needs Chromium"]
fn a_pdf_of_a_wide_dark_window_has_the_whole_graph_and_its_key() {
    let folder = Folder::with(&[("r", &build_with_a_gap())]);
    let browser = &mut open(&folder, "r");
    browser.resize(1280, 900, false);
    browser.click("#theme", 1);
    let sheet = browser.print();

    // `cc` comes first and `ld` last, and each lasts as long as the other.
    let (cc, ld) = (stretches(&sheet, [0x3b, 0x82, 0xc4]), stretches(&sheet, [0xf0, 0x92, 0x3b]));
    let (cc_width, ld_width) = (*cc.iter().max().unwrap(), *ld.iter().max().unwrap());
    assert!(cc_width > 200 && cc_width.abs_diff(ld_width) <= 6, "{cc_width} and {ld_width}");
    // The first thing in each colour is its square in the key.
    assert!(cc[0] < 15 && ld[0] < 15, "{cc:?} {ld:?}");
    let light_gap = stretches(&sheet, [0xf0, 0xf2, 0xf5]);
    assert!(light_gap.iter().any(|&width| width > 90));

    browser.wait_until("panels[0].plot.width > 1100");
    assert_eq!(browser.eval("document.documentElement.className"), "dark");
    assert_eq!(browser.complaints(), NONE);
}

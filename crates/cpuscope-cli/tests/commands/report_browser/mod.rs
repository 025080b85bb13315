//! The HTML report in a real browser.

mod answer;
mod devices;
mod graph;
mod memory;
mod processes;
mod spikes;
mod states;
mod trace;

use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::report::*;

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
        }})(panels[0].plot)"
    ))
}

/// The start and end of the time in view, rounded to milliseconds.
fn in_view(browser: &mut Browser) -> Value {
    browser.eval("[view.from, view.to].map(at => Math.round(at * 1000) / 1000)")
}

/// 40 seconds of `cc` and `as`, a gap of 20, and 40 of `ld`.
fn build_with_a_gap() -> String {
    let compile = (1..=40).map(|n| reading_by(n, &[("cc", 1.5), ("as", 0.5)]));
    let link = (61..=100).map(|n| reading_by(n, &[("ld", 0.9)]));
    recording(compile.chain([event(60.0, "gap")]).chain(link))
}

/// Nine files, of which the first is the cheapest, and their names.
fn nine_files() -> (Folder, String) {
    let folder = Folder::with(&[]);
    let names: Vec<String> = (1..=9).map(|n| format!("run{n}")).collect();
    for (name, n) in names.iter().zip(1..) {
        let text = recording([reading_by(1, &[("cc", f64::from(n) / 10.0)])]);
        std::fs::write(folder.path(name), text).unwrap();
    }
    (folder, names.join(" "))
}

//! The surface of the picture: its measures, its colours, and the elements that are drawn on it.

use crate::doc::html::escape;
use crate::report::axis::Axis;

pub const WIDTH: f64 = 960.0;
pub const MARGIN: f64 = 24.0;
pub const LEFT: f64 = 96.0;
pub const RIGHT: f64 = WIDTH - 32.0;
pub const LINE: f64 = 21.0;
pub const FONT_SIZE: f64 = 12.0;

pub const INK: &str = "#1f2630";
pub const MUTED: &str = "#5f6b7a";
pub const GRID: &str = "#e4e8ed";
pub const HOLE: &str = "#f0f2f5";
pub const PEAK: &str = "#b4d0ea";
pub const LIMIT: &str = "#c2362f";

pub struct Panel {
    pub top: f64,
    pub height: f64,
    pub axis: Axis,
}

impl Panel {
    pub fn bottom(&self) -> f64 {
        self.top + self.height
    }

    pub fn y(&self, value: f64) -> f64 {
        self.bottom() - self.height * (value / self.axis.top).min(1.0)
    }
}

pub struct Svg {
    pub body: String,
    pub time: Axis,
}

impl Svg {
    pub fn x(&self, at_s: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * at_s / self.time.top
    }

    pub fn text(&mut self, x: f64, y: f64, color: &str, attributes: &str, text: &str) {
        let text = escape(text);
        self.body += &format!(
            "<text x=\"{x:.1}\" y=\"{y:.1}\" fill=\"{color}\" {attributes}>{text}</text>\n"
        );
    }

    pub fn fill(&mut self, path: &str, color: &str, opacity: f64) {
        self.body += &format!("<path d=\"{path}\" fill=\"{color}\" fill-opacity=\"{opacity}\"/>\n");
    }

    pub fn stroke(&mut self, path: &str, color: &str, attributes: &str) {
        self.body +=
            &format!("<path d=\"{path}\" fill=\"none\" stroke=\"{color}\" {attributes}/>\n");
    }
}

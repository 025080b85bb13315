//! The keys above the plots.

use super::canvas::{FONT_SIZE, HOLE, INK, LIMIT, LINE, MARGIN, MUTED, PEAK, Svg, WIDTH};
use super::words::text_width;
use crate::doc::html::escape;
use crate::report::chart::{Chart, Layer, Series};

pub struct Entry<'a> {
    symbol: Symbol,
    label: &'a str,
    detail: &'a str,
}

enum Symbol {
    Square {
        color: &'static str,
        opacity: f64,
    },
    /// The shade of unmeasured time, which is too pale to see without an outline.
    Hole,
    Dashes {
        color: &'static str,
    },
}

pub fn of_layers<'a>(layers: &'a [Layer]) -> Vec<Entry<'a>> {
    let entry = |layer: &'a Layer| {
        let symbol = Symbol::Square { color: layer.color, opacity: 1.0 };
        Entry { symbol, label: &layer.label, detail: &layer.detail }
    };
    layers.iter().map(entry).collect()
}

pub fn of_cpu(chart: &Chart) -> Vec<Entry<'_>> {
    let solid = |color| Symbol::Square { color, opacity: 1.0 };
    let alone = chart.series.len() == 1;
    let mut entries = Vec::new();
    for series in &chart.series {
        let Some(stack) = series.stacks.first() else {
            let symbol = solid(series.color);
            entries.push(Entry { symbol, label: &series.label, detail: &series.detail });
            continue;
        };
        entries.extend(of_layers(&stack.layers));
    }
    if chart.series.iter().any(Series::has_hidden_peaks) {
        let symbol =
            if alone { solid(PEAK) } else { Symbol::Square { color: MUTED, opacity: 0.2 } };
        entries.push(Entry { symbol, label: "highest reading", detail: "" });
    }
    if chart.series.iter().any(|series| series.limit.iter().any(Option::is_some)) {
        let symbol = Symbol::Dashes { color: if chart.own_limits { MUTED } else { LIMIT } };
        entries.push(Entry { symbol, label: "limit", detail: "" });
    }
    if alone && !chart.series[0].holes().is_empty() {
        entries.push(Entry { symbol: Symbol::Hole, label: "not measured", detail: "" });
    }
    entries
}

impl Svg {
    /// `y` is the baseline of its first line. Returns that of its last.
    pub(super) fn legend(&mut self, entries: Vec<Entry>, mut y: f64) -> f64 {
        let mut x = MARGIN;
        for Entry { symbol, label, detail } in entries {
            let room = 17.0 + text_width(label, FONT_SIZE) + 6.0 + text_width(detail, FONT_SIZE);
            if x > MARGIN && x + room > WIDTH - MARGIN {
                x = MARGIN;
                y += LINE;
            }
            self.symbol(&symbol, x, y);
            self.body += &format!(
                "<text x=\"{:.1}\" y=\"{y}\" fill=\"{INK}\">{}<tspan dx=\"6\" fill=\"{MUTED}\">{}</tspan></text>\n",
                x + 17.0,
                escape(label),
                escape(detail)
            );
            x += room + 16.0;
        }
        y
    }

    fn symbol(&mut self, symbol: &Symbol, x: f64, baseline: f64) {
        let square = format!("M{x:.1} {}h11v11h-11z", baseline - 10.0);
        match *symbol {
            Symbol::Square { color, opacity } => self.fill(&square, color, opacity),
            Symbol::Hole => {
                self.fill(&square, HOLE, 1.0);
                self.stroke(&square, MUTED, r#"stroke-width="0.6""#);
            }
            Symbol::Dashes { color } => {
                let line = format!("M{x:.1} {}h12", baseline - 4.5);
                self.stroke(&line, color, r#"stroke-width="1.5" stroke-dasharray="5 2""#);
            }
        }
    }
}

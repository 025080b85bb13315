//! A chart as a still picture, with no scripts, styles or links.

mod canvas;
mod legend;
mod stairs;
mod words;

use std::ops::Range;

use super::axis::Axis;
use super::chart::{Chart, Layer, MemoryPeak, Series};
use crate::doc::html::escape;
use canvas::{
    FONT_SIZE, GRID, HOLE, INK, LEFT, LIMIT, LINE, MARGIN, MUTED, PEAK, Panel, RIGHT, Svg, WIDTH,
};
use words::{fit, text_width, wrap};

/// Steps across the plot: about two pixels each.
pub const STEPS_ACROSS: usize = 420;

const CPU_HEIGHT: f64 = 270.0;
const STATES_HEIGHT: f64 = 120.0;
const MEMORY_HEIGHT: f64 = 110.0;
/// The memory axis goes this far above the peak, to leave room for its label.
const PEAK_HEADROOM: f64 = 1.2;

pub fn render(chart: &Chart) -> String {
    let (time, time_label) = match chart.axis_clock {
        Some(clock) => {
            let label = clock.time_at(0.0).strftime("Time in UTC, from %F %T").to_string();
            (Axis::time_of_day(chart.span_s, clock), label)
        }
        None => (Axis::time(chart.span_s), "Time since the start".to_owned()),
    };
    let mut svg = Svg { body: String::new(), time };
    svg.text(MARGIN, 38.0, INK, r#"font-size="19""#, &fit(&chart.title, 19.0));
    let answer_end = svg.paragraphs(&chart.answer_as_text(), 40.0, INK);

    let highest = chart.series.iter().flat_map(|series| &series.peak).copied().fold(0.0, f64::max);
    let limits = chart.series.iter().flat_map(|series| series.limit.iter().flatten().copied());
    let legend_end = svg.legend(legend::of_cpu(chart), answer_end + 31.0);

    let axis = Axis::percent(limits.fold(highest, f64::max));
    let cpu = Panel { top: legend_end + 30.0, height: CPU_HEIGHT, axis };
    svg.frame(chart, &cpu, chart.y_label);
    svg.cpu(chart, &cpu);
    let mut bottom = cpu.bottom();

    if let [series] = &chart.series[..]
        && !series.states.is_empty()
    {
        let legend_end = svg.legend(legend::of_layers(&series.states), bottom + 30.0);
        let threads = |step: usize| series.states.iter().map(|layer| layer.values[step]).sum();
        let axis = Axis::threads((0..series.start.len()).map(threads).fold(0.0, f64::max));
        let states = Panel { top: legend_end + 14.0, height: STATES_HEIGHT, axis };
        svg.frame(chart, &states, "Threads");
        svg.stack(series, &states, &series.states);
        bottom = states.bottom();
    }
    if let Some(&highest) =
        chart.series.iter().flat_map(|series| series.memory_kib.iter().flatten()).max()
    {
        let peak_kib = chart.memory_peak.as_ref().map_or(0.0, |peak| peak.kib as f64);
        let axis = Axis::memory((PEAK_HEADROOM * peak_kib).max(highest as f64));
        let memory = Panel { top: bottom + 22.0, height: MEMORY_HEIGHT, axis };
        svg.frame(chart, &memory, chart.memory_label);
        svg.memory(chart, &memory);
        if let Some(peak) = &chart.memory_peak {
            svg.memory_peak(peak, &memory);
        }
        bottom = memory.bottom();
    }
    svg.marks(chart, cpu.top, bottom);
    svg.time_axis(bottom, &time_label);

    let notes = [&chart.key_notes[..], &chart.notes].concat();
    let height = svg.paragraphs(&notes, bottom + 42.0, MUTED) + 18.0;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" font-size=\"{FONT_SIZE}\" \
         font-family=\"'DejaVu Sans', Verdana, sans-serif\">\n<title>{}</title>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}</svg>\n",
        escape(&chart.title),
        svg.body
    )
}

impl Svg {
    /// Writes each on a new line below the baseline `y`. Returns the baseline of the last line.
    fn paragraphs(&mut self, paragraphs: &[String], mut y: f64, color: &str) -> f64 {
        for line in paragraphs.iter().flat_map(|paragraph| wrap(paragraph)) {
            y += LINE;
            self.text(MARGIN, y, color, "", &fit(&line, FONT_SIZE));
        }
        y
    }

    /// Unmeasured stretches, the grid and the vertical axis.
    fn frame(&mut self, chart: &Chart, panel: &Panel, label: &str) {
        if let [series] = &chart.series[..] {
            let shade = |(from, to): (f64, f64)| {
                format!(
                    "M{:.1} {}H{:.1}v{}H{0:.1}z",
                    self.x(from),
                    panel.top,
                    self.x(to),
                    panel.height
                )
            };
            let path: String = series.holes().into_iter().map(shade).collect();
            if !path.is_empty() {
                self.fill(&path, HOLE, 1.0);
            }
        }
        for (value, text) in &panel.axis.ticks {
            let y = panel.y(*value).round() + 0.5;
            self.stroke(
                &format!("M{LEFT} {y}H{RIGHT}"),
                if *value == 0.0 { MUTED } else { GRID },
                "",
            );
            self.text(LEFT - 8.0, y + 4.0, MUTED, r#"text-anchor="end" font-size="11""#, text);
        }
        let middle = panel.top + panel.height / 2.0;
        let turned =
            format!(r#"text-anchor="middle" transform="rotate(-90 {} {middle})""#, MARGIN + 6.0);
        self.text(MARGIN + 6.0, middle, INK, &turned, label);
    }

    fn cpu(&mut self, chart: &Chart, panel: &Panel) {
        for series in chart.series.iter().filter(|series| series.has_hidden_peaks()) {
            let peak = |step: usize| Some(series.peak[step]);
            if series.stacks.is_empty() {
                self.fill(
                    &self.band(series, panel, &peak, &|step| series.mean[step]),
                    series.color,
                    0.28,
                );
            } else {
                self.fill(&self.band(series, panel, &peak, &|_| 0.0), PEAK, 1.0);
            }
        }
        for series in &chart.series {
            let Some(stack) = series.stacks.first() else {
                let line = self.line(series, panel, &|step| Some(series.mean[step]));
                self.stroke(&line, series.color, r#"stroke-width="1.4" stroke-linejoin="round""#);
                continue;
            };
            self.stack(series, panel, &stack.layers);
        }
        for series in chart.series.iter().filter(|series| series.limit.iter().any(Option::is_some))
        {
            let line = self.line(series, panel, &|step| series.limit[step]);
            let color = if chart.own_limits { series.color } else { LIMIT };
            self.stroke(&line, color, r#"stroke-width="1.2" stroke-dasharray="6 4""#);
        }
    }

    /// Each layer is filled down to zero and covered by those below it, which leaves no seams.
    fn stack(&mut self, series: &Series, panel: &Panel, layers: &[Layer]) {
        for (index, layer) in layers.iter().enumerate().rev() {
            let top = |step: usize| Some(layers[..=index].iter().map(|it| it.values[step]).sum());
            self.fill(&self.band(series, panel, &top, &|_| 0.0), layer.color, 1.0);
        }
    }

    fn memory(&mut self, chart: &Chart, panel: &Panel) {
        for series in &chart.series {
            let kib = |step: usize| series.memory_kib[step].map(|kib| kib as f64);
            let color = if chart.series.len() == 1 { MUTED } else { series.color };
            if chart.series.len() == 1 {
                self.fill(&self.band(series, panel, &kib, &|_| 0.0), color, 0.16);
            }
            self.stroke(
                &self.line(series, panel, &kib),
                color,
                r#"stroke-width="1.2" stroke-linejoin="round""#,
            );
        }
    }

    fn memory_peak(&mut self, peak: &MemoryPeak, panel: &Panel) {
        let y = panel.y(peak.kib as f64).round() + 0.5;
        self.stroke(&format!("M{LEFT} {y}H{RIGHT}"), INK, r#"stroke-dasharray="1 3""#);
        let x = self.x(peak.at_s.unwrap_or(0.0));
        if peak.at_s.is_some() {
            let dot = r#"stroke-width="6" stroke-linecap="round""#;
            self.stroke(&format!("M{x:.1} {y}h0.1"), INK, dot);
        }
        let width = text_width(&peak.label, 11.0);
        let left = (x - width / 2.0).min(RIGHT - width).max(LEFT + 4.0);
        self.text(left, y - 6.0, INK, r#"font-size="11""#, &peak.label);
    }

    fn marks(&mut self, chart: &Chart, top: f64, bottom: f64) {
        let mut marks: Vec<(f64, &str, &str)> = Vec::new();
        for series in &chart.series {
            let color = if chart.series.len() == 1 { MUTED } else { series.color };
            marks.extend(series.marks.iter().map(|&(at_s, name)| (self.x(at_s), name, color)));
        }
        // Many lines across the whole plot would hide the curves, so they become ticks above it.
        let crowded = marks.len() as f64 > (RIGHT - LEFT) / 16.0;
        let (end, style) =
            if crowded { (top + 3.0, "") } else { (bottom, r#"stroke-dasharray="2 3""#) };
        let mut taken: Vec<Range<f64>> = Vec::new();
        for (x, name, color) in marks {
            self.stroke(&format!("M{x:.1} {}V{end}", top - 4.0), color, style);
            let half = text_width(name, 10.0) / 2.0 + 3.0;
            if taken.iter().all(|other| other.end < x - half || x + half < other.start) {
                self.text(x, top - 8.0, color, r#"text-anchor="middle" font-size="10""#, name);
                taken.push(x - half..x + half);
            }
        }
    }

    fn time_axis(&mut self, bottom: f64, title: &str) {
        for (at_s, label) in self.time.ticks.clone() {
            let x = self.x(at_s);
            self.stroke(&format!("M{x:.1} {bottom}v5"), MUTED, "");
            self.text(x, bottom + 19.0, MUTED, r#"text-anchor="middle" font-size="11""#, &label);
        }
        self.text(LEFT.midpoint(RIGHT), bottom + 40.0, INK, r#"text-anchor="middle""#, title);
    }
}

//! The band under the graph: where the threads spent the time in which they did not run.
//!
//! Its unit is threads, as a mean over the window. So the figures do not depend on how many other
//! threads are idle, and a thread that runs all the time is 1, as it is 100% in the graph.

use cpuscope::Cause;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::text::{Line, Span};

use super::graph::Columns;
use super::model::Series;
use super::settings::Settings;
use crate::facts::{ThreadState, ThreadStates};
use crate::text::{self, pad_left};
use crate::tui::parts::{fit, put};
use crate::tui::theme::{CAUTION, QUIET, Theme, USER};

/// Fewer threads than this in a state is ordinary scheduling.
const NOTABLE_THREADS: f64 = 0.02;

/// No state is grey, since some palettes use that colour as their background.
fn colour(state: ThreadState) -> Color {
    match state {
        ThreadState::Running => USER,
        ThreadState::Waiting => CAUTION,
        ThreadState::Throttled | ThreadState::Blocked(Cause::Stopped) => Color::Red,
        ThreadState::Blocked(Cause::Disk | Cause::Output) => Color::LightBlue,
        ThreadState::Blocked(Cause::Memory) => Color::LightRed,
        ThreadState::Blocked(Cause::Lock) => Color::Magenta,
        ThreadState::Blocked(_) => Color::Green,
        ThreadState::Idle => Color::Reset,
    }
}

/// The mean number of threads in one state, for each column of the graph. A column with next to
/// none is left blank, so that the others stand out.
struct Lane {
    state: ThreadState,
    threads: Vec<Option<f64>>,
}

impl Lane {
    /// How much the lane tells about what held the target back.
    fn weight(&self) -> f64 {
        let area: f64 = self.threads.iter().flatten().sum();
        match self.state {
            ThreadState::Idle => 0.0,
            state if state.holds_back() => area,
            _ => area / 10.0,
        }
    }
}

/// Draws the figures of `states` on the first row, and a lane for a state on each of the others.
/// The lanes are in step with the `columns` of the graph.
pub fn draw(
    series: &Series,
    states: Option<ThreadStates>,
    columns: Columns,
    settings: &Settings,
    mut area: Rect,
    buffer: &mut Buffer,
) {
    let theme = settings.theme;
    put(figures(states, theme, area.width), &mut area, buffer);
    let slots = columns.zoom.columns(series.history.range().end - settings.back, columns.width);
    let curve: Vec<_> = slots.map(|slots| series.history.states(slots)).collect();
    let lanes = lanes(&curve, area.height.into());
    // The lanes share a scale, so that they can be compared. A large idle pool would flatten them.
    let mut top = 1.0;
    for lane in lanes.iter().filter(|lane| lane.state != ThreadState::Idle) {
        top = lane.threads.iter().flatten().copied().fold(top, f64::max);
    }
    for Lane { state, threads } in lanes {
        let label = format!("{}{}", state.short_label(), theme.pick('│', '|'));
        let label = Span::styled(pad_left(&label, columns.margin.into()), QUIET);
        let lane = text::sparkline(&threads, threads.len(), top, theme.unicode);
        let lane = Span::styled(lane, theme.ink(colour(state)));
        put(Line::from(vec![label, lane]), &mut area, buffer);
    }
}

/// The `most` lanes that tell most, in a fixed order so that they do not change places.
fn lanes(curve: &[Option<ThreadStates>], most: usize) -> Vec<Lane> {
    let mut lanes = Vec::new();
    // The graph already shows the running threads.
    for state in ThreadState::ALL.into_iter().filter(|&state| state != ThreadState::Running) {
        let threads_in = |states: &Option<ThreadStates>| {
            Some(states.as_ref()?.threads(state).value).filter(|&count| count >= NOTABLE_THREADS)
        };
        let threads: Vec<Option<f64>> = curve.iter().map(threads_in).collect();
        if threads.iter().any(Option::is_some) {
            lanes.push(Lane { state, threads });
        }
    }
    lanes.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    lanes.truncate(most);
    lanes.sort_by_key(|lane| ThreadState::ALL.iter().position(|&state| state == lane.state));
    lanes
}

/// `threads  running 0.30  disk wait 0.55  idle 12.0`. What holds threads back comes first.
fn figures(states: Option<ThreadStates>, theme: Theme, width: u16) -> Line<'static> {
    let Some(states) = states else { return fit([Line::styled("threads", QUIET)], width) };
    // Either all the figures are lower bounds or none is, so the heading says it once.
    let heading = if states.complete { "threads" } else { "threads, at least" };
    let mut items = vec![Line::styled(heading, QUIET)];
    for state in ThreadState::ALL {
        let threads = states.threads(state);
        if state == ThreadState::Running || threads.value >= NOTABLE_THREADS {
            let label = Span::styled(state.label(), theme.ink(colour(state)));
            items.push(Line::from(vec![label, Span::raw(format!(" {}", threads.unmarked()))]));
        }
    }
    fit(items, width)
}

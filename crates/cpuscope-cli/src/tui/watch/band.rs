//! The band under the graph: where the threads spent the time in which they did not run.
//!
//! Its unit is threads, as a mean over the window. So the figures do not depend on how many other
//! threads are idle, and a thread that runs all the time is 1, as it is 100% in the graph.

use cpuscope::Cause;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::graph::Columns;
use super::model::Series;
use super::settings::Settings;
use super::states::{STATES, ThreadState, Threads};
use crate::text::{self, Bound, Why, pad_left};
use crate::tui::parts::{fit, put};
use crate::tui::theme::QUIET;
use crate::tui::theme::Theme;

/// Fewer threads than this in a state is ordinary scheduling.
const NOTABLE_THREADS: f32 = 0.02;

/// Draws the figures of `why` on the first row, and a lane for a state on each of the others.
/// The lanes are in step with the `columns` of the graph.
pub fn draw(
    series: &Series,
    why: Option<Why>,
    columns: Columns,
    settings: &Settings,
    mut area: Rect,
    buffer: &mut Buffer,
) {
    let theme = settings.theme;
    put(figures(why, theme, area.width), &mut area, buffer);
    let slots = columns.zoom.columns(series.history.range().end - settings.back, columns.width);
    let curve: Vec<Option<Threads>> = slots.map(|slots| series.history.threads(slots)).collect();
    let places = lanes(&curve, area.height.into());
    // The lanes share a scale, so that they can be compared. A large idle pool would flatten them.
    let mut top = 1.0_f32;
    for &place in places.iter().filter(|&&place| STATES[place].0 != ThreadState::Idle) {
        top = curve.iter().flatten().map(|threads| threads.0[place]).fold(top, f32::max);
    }
    for place in places {
        let (_, _, label, colour) = STATES[place];
        let heights: Vec<Option<f64>> = curve.iter().map(|it| height(*it, place)).collect();
        let label = pad_left(&format!("{label}{}", theme.pick('│', '|')), columns.margin.into());
        let lane = text::sparkline(&heights, heights.len(), top.into(), theme.unicode);
        let spans = vec![Span::styled(label, QUIET), Span::styled(lane, theme.ink(colour))];
        put(Line::from(spans), &mut area, buffer);
    }
}

/// A column with next to nothing in this state is left blank, so that the others stand out.
fn height(threads: Option<Threads>, place: usize) -> Option<f64> {
    let count = threads?.0[place];
    if count < NOTABLE_THREADS { None } else { Some(count.into()) }
}

/// The places in [`STATES`] of the `most` states that are largest in `curve`. They keep the order
/// of that table, so that lanes do not change places. Running has the graph, and needs no lane.
fn lanes(curve: &[Option<Threads>], most: usize) -> Vec<usize> {
    let area = |place: usize| curve.iter().filter_map(|it| height(*it, place)).sum::<f64>();
    let has_lane = |place: &usize| STATES[*place].0 != ThreadState::Running && area(*place) > 0.0;
    let mut places: Vec<usize> = (0..STATES.len()).filter(has_lane).collect();
    let rank = |place: usize| match STATES[place].0 {
        // Idle threads hold nothing back, so they only get a lane that is left over.
        ThreadState::Idle => 0.0,
        // A thread chooses these sleeps, so they tell less than those that are forced on it.
        ThreadState::Blocked(Cause::Input | Cause::Child | Cause::Timer | Cause::Other) => {
            area(place) / 10.0
        }
        _ => area(place),
    };
    places.sort_by(|&a, &b| rank(b).total_cmp(&rank(a)));
    places.truncate(most);
    places.sort_unstable();
    places
}

/// `threads  running 0.30  disk ~0.55  idle 12.00`, the largest first after running.
fn figures(why: Option<Why>, theme: Theme, width: u16) -> Line<'static> {
    let mut items = vec![Line::styled("threads", QUIET)];
    let Some((why, threads)) = why.and_then(|why| Some((why, Threads::of(&why)?))) else {
        return fit(items, width);
    };
    let is_shown = |place: &usize| {
        STATES[*place].0 == ThreadState::Running || threads.0[*place] >= NOTABLE_THREADS
    };
    let mut places: Vec<usize> = (0..STATES.len()).filter(is_shown).collect();
    let rank = |place: usize| match STATES[place].0 {
        ThreadState::Running => f32::INFINITY,
        ThreadState::Idle => 0.0,
        _ => threads.0[place],
    };
    places.sort_by(|&a, &b| rank(b).total_cmp(&rank(a)));
    for place in places {
        let (state, name, _, colour) = STATES[place];
        let count = f64::from(threads.0[place]);
        let figure = match state {
            ThreadState::Running => text::cores(count),
            _ if !why.complete => format!(">{}", Bound::Lower.cores(count)),
            ThreadState::Blocked(_) => format!("~{}", text::cores(count)),
            _ => text::cores(count),
        };
        let name = Span::styled(name, theme.ink(colour));
        items.push(Line::from(vec![name, Span::raw(format!(" {figure}"))]));
    }
    fit(items, width)
}

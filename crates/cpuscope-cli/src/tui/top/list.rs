//! The list of processes: filtering, choosing and drawing.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::model::{Figures, Identity, KEPT, Process, TopModel};
use crate::scale::{Capacity, Scale};
use crate::text::{self, pad_left, pad_right};
use crate::tui::Theme;
use crate::tui::parts::{self, Column, figures, put, spread, words};
use crate::tui::theme::{BOLD, CAUTION, QUIET, USER};

const PID_COLUMNS: usize = 7;

pub struct List {
    pub theme: Theme,
    pub tree: bool,
    pub scale: Scale,
    pub is_paused: bool,
    pub is_final: bool,
    pub notice: Option<String>,
    /// `None` until the user starts to type.
    pub filter: Option<String>,
    /// The process that the user moved to. Until then the highlight stays on the first row.
    chosen: Option<Identity>,
    /// The order of the processes in the last frame.
    order: Vec<Identity>,
    /// The places in that order of the highlighted row, and of the first row on screen.
    highlight: usize,
    first: usize,
    /// How many rows fit on screen.
    pub page: usize,
}

impl List {
    pub fn new(theme: Theme, tree: bool, scale: Scale) -> List {
        List {
            theme,
            tree,
            scale,
            is_paused: false,
            is_final: false,
            notice: None,
            filter: None,
            chosen: None,
            order: Vec::new(),
            highlight: 0,
            first: 0,
            page: 1,
        }
    }

    pub fn set_filter(&mut self, filter: Option<String>, model: &TopModel) {
        self.filter = filter;
        self.chosen = None;
        // Enter may be pressed before the next frame, and must open a process that passes the filter.
        self.arrange(model);
    }

    /// The process that the user sees highlighted.
    pub fn highlighted(&self) -> Option<Identity> {
        self.order.get(self.highlight).copied()
    }

    pub fn step(&mut self, rows: isize) {
        let last = self.order.len().saturating_sub(1);
        self.highlight = self.highlight.saturating_add_signed(rows).min(last);
        self.chosen = if self.highlight > 0 { self.highlighted() } else { None };
    }

    /// The processes that pass the filter, busiest first.
    fn arrange<'a>(&mut self, model: &'a TopModel) -> Vec<&'a Process> {
        let wanted = self.filter.as_deref().unwrap_or_default().to_lowercase();
        let passes = |process: &&Process| {
            wanted.is_empty()
                || process.name.to_lowercase().contains(&wanted)
                || process.identity.pid.to_string().starts_with(&wanted)
        };
        // Those that are idle now come in the order of what they used lately.
        let keyed = |process: &'a Process| {
            let figures = process.figures(self.tree);
            (figures.percent_of_core, figures.past.iter().sum::<f32>(), process)
        };
        let mut rows: Vec<_> = model.processes.values().filter(passes).map(keyed).collect();
        rows.sort_unstable_by(|a, b| {
            b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)).then(a.2.identity.cmp(&b.2.identity))
        });
        self.order = rows.iter().map(|row| row.2.identity).collect();
        let place = |chosen| self.order.iter().position(|&identity| identity == chosen);
        self.highlight = self.chosen.map_or(0, |chosen| place(chosen).unwrap_or(self.highlight));
        self.step(0);
        rows.into_iter().map(|row| row.2).collect()
    }

    pub fn draw(&mut self, model: &TopModel, mut area: Rect, buffer: &mut Buffer) {
        let rows = self.arrange(model);
        put(self.title(model, area.width), &mut area, buffer);
        put(self.second_line(model, rows.len(), area.width), &mut area, buffer);
        self.page = usize::from(area.height.saturating_sub(1)).max(1);
        self.first =
            self.first.clamp((self.highlight + 1).saturating_sub(self.page), self.highlight);
        self.first = self.first.min(rows.len().saturating_sub(self.page));
        self.table(&rows[self.first..rows.len().min(self.first + self.page)], area, buffer);
    }

    fn title(&self, model: &TopModel, width: u16) -> Line<'static> {
        let flags = [(self.is_paused, "paused"), (self.tree, "tree totals")];
        let caution = self.theme.ink(CAUTION).bold();
        let flags =
            flags.into_iter().filter(|flag| flag.0).map(|flag| Line::styled(flag.1, caution));
        let title = match model.rounds {
            0 => "measuring".to_owned(),
            _ => format!("{} processes", text::count(model.processes.len() as u64)),
        };
        let items = [Line::styled(title, BOLD), Line::styled("busiest first", QUIET)];
        spread(items, parts::fit(flags, width), width)
    }

    fn second_line(&self, model: &TopModel, matches: usize, width: u16) -> Line<'static> {
        let stale = model.failure.as_ref().map(|error| format!("out of date: {error}"));
        match (self.notice.as_ref().or(stale.as_ref()), &self.filter) {
            (Some(notice), _) => {
                Line::styled(words(&self.theme.safe(notice), width), self.theme.ink(CAUTION))
            }
            (None, Some(filter)) => {
                let filter = self.theme.safe(filter);
                let typed = Line::from(vec![
                    Span::styled("filter ", QUIET),
                    Span::styled(
                        text::truncate(&filter, usize::from(width / 2)).into_owned(),
                        BOLD,
                    ),
                    Span::styled("_", self.theme.ink(USER)),
                ]);
                let count = format!("{matches} of {}", model.processes.len());
                parts::fit([typed, Line::styled(count, QUIET)], width)
            }
            (None, None) => Line::default(),
        }
    }

    fn table(&self, rows: &[&Process], mut area: Rect, buffer: &mut Buffer) {
        let column = |heading, cell: fn(&Figures) -> String| {
            Column::new(heading, rows.iter().map(|process| cell(process.figures(self.tree))))
        };
        let mut columns = vec![
            column("CORE", |it| parts::percent(Some(it.percent_of_core), it.complete)),
            column("MACHINE", |it| parts::percent(Some(it.percent_of_machine), it.complete)),
            column("MEMORY", |it| it.rss_bytes.map_or_else(|| "-".into(), text::bytes)),
        ];
        if self.scale == Scale::Machine {
            columns.swap(0, 1);
        }
        if self.tree {
            columns.push(column("PROCESSES", |it| text::count(it.processes.into())));
        }
        let pids = rows.iter().map(|process| process.identity.pid.to_string().len());
        let pid_room = pids.fold(PID_COLUMNS, usize::max);
        let Some(width) = usize::from(area.width).checked_sub(pid_room + 2) else { return };
        let (headings, lines) = figures(&columns, rows.len(), width.saturating_sub(22));
        let left = width - headings.len();
        let name_room = (left * 3 / 5).min(32);
        let spark_room = (left - name_room).saturating_sub(2).min(KEPT);

        let (pid, name) = (pad_left("PID", pid_room), pad_right("NAME", name_room));
        let lately = pad_left(if spark_room >= 6 { "LATELY" } else { "" }, spark_room);
        put(Line::styled(format!("{pid}  {name}{headings}  {lately}"), QUIET), &mut area, buffer);
        // The top of a sparkline is 100% on the scale, in percent of core.
        let top = 100.0 * self.scale.cores(Capacity::of_this_machine(None)).unwrap_or(1.0);
        for (at, (process, figures)) in (self.first..).zip(rows.iter().zip(lines)) {
            let past = &process.figures(self.tree).past;
            let recent = past.iter().skip(past.len().saturating_sub(spark_room));
            let recent: Vec<_> = recent.map(|&percent| Some(f64::from(percent))).collect();
            let is_idle = recent.iter().all(|&percent| percent == Some(0.0));

            let spark = text::sparkline(&recent, spark_room, top, self.theme.unicode);
            let style = match process.figures(self.tree).percent_of_core {
                _ if at == self.highlight && !self.is_final => BOLD.reversed(),
                0.0 => QUIET,
                _ => Style::new(),
            };
            let pid = pad_left(&process.identity.pid.to_string(), pid_room);
            let name = pad_right(&self.theme.safe(&process.name), name_room);
            let line = Line::from(vec![
                Span::styled(format!("{pid}  {name}{figures} "), style),
                Span::styled(
                    pad_left(&spark, spark_room + 1),
                    if is_idle { QUIET } else { self.theme.ink(USER) },
                ),
            ]);
            put(line, &mut area, buffer);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sampling::{FailedRead, Observation, Round};
    use crate::tui::picture;

    fn sample() -> (TopModel, List) {
        let mut model = TopModel::default();
        model.invent(7, "idle", &[0.0, 0.0, 0.0]);
        model.invent(300, "Busy", &[10.0, 50.0, 100.0]);
        model.invent(41, "was\x1b[2Jbusy日", &[100.0, 0.0, 0.0]);
        (model, List::new(Theme { colour: false, unicode: true }, false, Scale::Core))
    }

    fn rows(list: &mut List, model: &TopModel, width: u16) -> Vec<String> {
        let picture = picture(width, 6, |area, buffer| list.draw(model, area, buffer));
        let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        picture.lines().skip(3).map(squeeze).filter(|row| !row.is_empty()).collect()
    }

    #[test]
    fn the_busiest_come_first_and_names_are_text() {
        let (model, mut list) = sample();
        assert_eq!(
            rows(&mut list, &model, 80),
            [
                "300 Busy 100.0% 25.0% 1.00 MiB ▂▅█",
                r"41 was\x1b[2Jbusy日 0.0% 0.0% 1.00 MiB █▁▁",
                "7 idle 0.0% 0.0% 1.00 MiB ▁▁▁",
            ]
        );
        list.tree = true;
        assert_eq!(rows(&mut list, &model, 80)[0], "300 Busy 200.0% 50.0% 1.00 MiB 2 ▂▅█");
        list.theme.unicode = false;
        assert_eq!(rows(&mut list, &model, 40)[0], "300 Busy 200.0% .=#");
        assert!(rows(&mut list, &model, 100).concat().is_ascii());
    }

    #[test]
    fn a_filter_takes_part_of_a_name_or_the_start_of_a_pid() {
        let (model, mut list) = sample();
        for (filter, pids) in [("bUSY", &[300, 41][..]), ("4", &[41]), ("zzz", &[])] {
            list.set_filter(Some(filter.into()), &model);
            assert_eq!(list.order.iter().map(|it| it.pid).collect::<Vec<_>>(), pids);
        }
        assert_eq!(list.highlighted(), None);
    }

    #[test]
    fn the_highlight_follows_a_process_but_not_its_pid() {
        let (mut model, mut list) = sample();
        list.arrange(&model);
        list.step(1);
        model.invent(9, "new", &[50.0]);
        list.arrange(&model);
        let chosen = list.highlighted().unwrap();
        assert_eq!((chosen.pid, list.highlight), (41, 2));
        model.invent(41, "stranger", &[400.0]);
        assert!(!model.has(chosen));
    }

    #[test]
    fn a_list_that_could_not_be_renewed_says_so() {
        use crate::tui::worker::Model as _;
        let (mut model, mut list) = sample();
        let failure = Observation::Failed(FailedRead::example(true));
        model.add_round(Round::new(std::time::Instant::now(), vec![(0, failure)]));
        let picture = picture(80, 6, |area, buffer| list.draw(&model, area, buffer));
        assert!(picture.contains("out of date: ") && picture.contains("Busy"), "{picture}");
    }

    #[test]
    fn any_size_can_be_drawn() {
        let (model, mut list) = sample();
        list.set_filter(Some("s".into()), &model);
        for (width, height) in (0..50).flat_map(|width| (0..8).map(move |height| (width, height))) {
            let picture = picture(width, height, |area, buffer| list.draw(&model, area, buffer));
            assert!(!picture.contains(" 100") || picture.contains(" 100.0%"), "{picture}");
        }
    }
}

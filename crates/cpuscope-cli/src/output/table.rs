//! A stream of readings as an aligned table, for people.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use jiff::tz::TimeZone;

use super::Sink;
use crate::args::{Detail, Reach, Rows, TargetArg};
use crate::doc::reading::left_out;
use crate::doc::{self, tables};
use crate::facts::{
    Figure, Memory, MemoryKind, RecentEvidence, Title, rate_of_reading, rate_of_row, row_name,
};
use crate::messages::Once;
use crate::record::{Event, EventKind, Line, Reading};
use crate::scale::{Capacity, Scale};
use crate::text::{self, pad_right, printable};

const HEADER: Style = Style::new().bold();
const QUIET: Style = Style::new().dimmed();
/// The blank before a line that belongs to the reading above it.
const INDENT: usize = 25;
const WIDEST_NAME: usize = 40;

/// Which columns there are. They are fixed before the first row, so that all rows line up.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub processes: bool,
    /// A scale to show beside that of a core.
    pub scale: Scale,
    pub is_verbose: bool,
    pub name_columns: usize,
    pub rows: Rows,
}

impl Layout {
    /// `names` are those of the targets' processes.
    pub fn new<'a>(
        targets: &[TargetArg],
        names: impl Iterator<Item = &'a str>,
        reach: Reach,
        detail: Detail,
        rows: Rows,
    ) -> Layout {
        let width = |name: &str| text::width(&printable(name));
        let widths = names.map(width).chain(targets.iter().map(|target| width(&target.label)));
        let widest = widths.max().unwrap_or(0);
        let name_columns = widest.max(if detail.has_rows() { 28 } else { 15 }).min(WIDEST_NAME);
        Layout {
            processes: reach.tree || !targets.iter().all(TargetArg::is_one_process),
            scale: Scale::Core,
            is_verbose: false,
            name_columns,
            rows,
        }
    }
}

/// Writes styles, which the writer is expected to strip where they are not wanted.
#[derive(Debug)]
pub struct TableSink<W> {
    out: W,
    layout: Layout,
    cpus: Option<u32>,
    zone: TimeZone,
    has_header: bool,
    caveats: Once,
    /// By target.
    evidence: HashMap<String, RecentEvidence>,
    text: String,
}

impl<W: Write> TableSink<W> {
    pub fn new(out: W, layout: Layout) -> TableSink<W> {
        TableSink {
            out,
            layout,
            cpus: Some(cpuscope::cpu_count()),
            zone: TimeZone::system(),
            has_header: false,
            caveats: Once::default(),
            evidence: HashMap::new(),
            text: String::new(),
        }
    }

    fn clock(&self, time: jiff::Timestamp) -> String {
        format!("{:.3}  ", self.zone.to_datetime(time).time())
    }

    /// The columns after the name, each as its heading and its cell.
    fn columns(&self, reading: &Reading) -> Vec<(&'static str, Option<Figure>)> {
        let Layout { is_verbose, scale, .. } = self.layout;
        let total = rate_of_reading(reading, self.cpus);
        let capacity = Capacity::of_this_machine(reading.limit_cores);
        let mut columns = vec![("OF A CORE", Some(total))];
        for (heading, own) in [("OF MACHINE", Scale::Machine), ("OF LIMIT", Scale::Limit)] {
            if is_verbose || scale == own {
                columns.push((heading, own.cores(capacity).map(|cores| total.divided_by(cores))));
            }
        }
        if is_verbose {
            let of_core = |seconds| Figure::percent(reading.percent_of_core_for(seconds));
            columns.push(("+/-", reading.uncertainty_s.map(of_core)));
            columns.push(("USER", reading.user_s.map(of_core)));
            columns.push(("SYSTEM", reading.system_s.map(of_core)));
        }
        if self.layout.processes {
            columns.push(("PROCESSES", reading.processes.map(|count| Figure::count(count.into()))));
        }
        columns.push(("MEMORY", Memory::of_reading(reading).map(|memory| memory.figure)));
        columns
    }

    fn reading(&mut self, reading: &Reading) -> std::fmt::Result {
        let columns = self.columns(reading);
        if !std::mem::replace(&mut self.has_header, true) {
            let name = pad_right("NAME", self.layout.name_columns);
            write!(self.text, "{HEADER}TIME              PID  {name}")?;
            for (heading, _) in &columns {
                write!(self.text, " {heading:>10}")?;
            }
            writeln!(self.text, "{HEADER:#}")?;
        }
        let name = pad_right(&printable(Title::of_reading(reading).name), self.layout.name_columns);
        let pid = reading.pid.map_or_else(|| "-".to_owned(), |pid| pid.to_string());
        let clock = self.clock(reading.time);
        write!(self.text, "{clock}{pid:>7}  {name}")?;
        for (place, (_, figure)) in columns.into_iter().enumerate() {
            let style = if place == 0 { load_style(reading) } else { Style::new() };
            let cell = figure.map_or_else(|| "-".to_owned(), |figure| figure.to_string());
            write!(self.text, " {style}{cell:>10}{style:#}")?;
        }
        if let Some(Memory { kind, .. }) = Memory::of_reading(reading)
            && (self.layout.is_verbose || kind == MemoryKind::SummedRss)
        {
            write!(self.text, " {QUIET}({}){QUIET:#}", kind.label())?;
        }
        self.text.push('\n');
        self.rows(reading)?;
        if reading.evidence.is_none() {
            return Ok(());
        }
        let recent = self.evidence.entry(reading.target.clone()).or_default();
        recent.add(reading);
        if let Some(verdict) = recent.verdict() {
            writeln!(self.text, "{:INDENT$}{}", "", printable(&verdict.text))?;
        }
        Ok(())
    }

    fn rows(&mut self, reading: &Reading) -> std::fmt::Result {
        let Layout { rows, is_verbose, name_columns, .. } = self.layout;
        let style = doc::Style { rows, is_verbose, unicode: false };
        let folded = style.fold(reading.by.as_deref().unwrap_or_default());
        let columns = name_columns.saturating_sub(2);
        for row in folded.shown.iter().map(|(_, row)| *row).chain(&folded.rest) {
            let room_for_id_or_count = if row.count.is_some() { 10 } else { 0 };
            let mut name = row_name(row, columns.saturating_sub(room_for_id_or_count));
            if let Some(count) = row.count.filter(|&count| count > 1 && !row.is_others()) {
                write!(name, " x{}", Figure::count(count.into()))?;
            }
            let percent = rate_of_row(row, reading, self.cpus);
            write!(self.text, "{:INDENT$}{} {percent:>10}", "", pad_right(&name, columns))?;
            if let Some(wait) = tables::wait(row) {
                write!(self.text, "  {QUIET}waits for: {}{QUIET:#}", wait.cell())?;
            }
            self.text.push('\n');
        }
        Ok(())
    }

    fn event(&mut self, event: &Event) -> std::fmt::Result {
        let what = match event.event {
            EventKind::Exited => "exited",
            EventKind::Restarted => "restarted",
            EventKind::Gap => "was not measured while the machine slept",
            EventKind::Unknown => return Ok(()),
        };
        let clock = self.clock(event.time);
        writeln!(self.text, "{clock}{QUIET}{} {what}{QUIET:#}", printable(&event.target))
    }
}

/// The colour that tells at a glance how busy a target is.
pub fn load_style(reading: &Reading) -> Style {
    let colour = match (reading.percent_of_limit, reading.percent_of_core) {
        (Some(90.0..), _) => AnsiColor::Red,
        (_, 90.0..) => AnsiColor::Yellow,
        _ => AnsiColor::Green,
    };
    colour.on_default().bold()
}

impl<W: Write> Sink for TableSink<W> {
    fn line(&mut self, line: &Line) -> io::Result<()> {
        self.text.clear();
        match line {
            Line::Reading(reading) => self.reading(reading),
            Line::Event(event) => self.event(event),
            _ => return Ok(()),
        }
        .map_err(io::Error::other)?;
        self.out.write_all(self.text.as_bytes())?;
        self.out.flush()?;
        if let Line::Reading(reading) = line
            && let Some(reason) = &reading.incomplete_reason
        {
            let message = format!("the total of {} is incomplete: {reason}.", reading.target);
            let detail = left_out(reading).map(|it| format!(" {}", it.sentence()));
            self.caveats.say_with(message, &detail.unwrap_or_default());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Row, tidy_rows};

    fn table_of(reading: Reading) -> String {
        let layout = Layout { is_verbose: true, name_columns: 28, ..Layout::default() };
        let mut sink = TableSink::new(Vec::new(), layout);
        sink.line(&Line::Reading(reading)).unwrap();
        String::from_utf8(sink.out).unwrap()
    }

    #[test]
    fn an_incomplete_total_is_a_lower_bound_on_every_scale() {
        let table = table_of(Reading {
            complete: false,
            limit_cores: Some(1.0),
            ..Reading::new(jiff::Timestamp::UNIX_EPOCH, "t", 1.0, 0.0001)
        });
        assert_eq!(table.matches(" >0.0%").count(), 3, "{table}");
    }

    #[test]
    fn merged_rows_are_not_counted_as_one() {
        let row = |n: u32| Row {
            name: Some(n.to_string()),
            cpu_s: if n < 10 { 1.0 } else { 1e-3 },
            ..Row::default()
        };
        let mut rows = (0..300).map(row).collect();
        tidy_rows(&mut rows);
        let reading = Reading::new(jiff::Timestamp::UNIX_EPOCH, "t", 1.0, 10.29);
        assert!(table_of(Reading { by: Some(rows), ..reading }).contains("(190+ more)"));
    }
}

//! Readings as an aligned table, for people.

use std::fmt::Write as _;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use jiff::tz::TimeZone;

use super::Sink;
use crate::args::{Detail, Reach, Rows, TargetArg};
use crate::messages::Once;
use crate::output::summary_tables::{first_rows, main_wait};
use crate::output::summary_text::row_name;
use crate::record::{Event, EventKind, Line, Reading, Row};
use crate::text::{self, Bound, Memory, MemoryKind, Why, pad_right, printable};

const HEADER: Style = Style::new().bold();
const QUIET: Style = Style::new().dimmed();
const WIDEST_NAME: usize = 40;

/// Which columns there are. They are fixed before the first row, so that all rows line up.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub time: bool,
    pub processes: bool,
    pub limit: bool,
    pub name_columns: usize,
    pub rows: Rows,
    /// The targets that are shown by their label rather than by their process's name.
    pub labelled: Vec<String>,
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
        let of_several = targets.iter().filter(|target| !target.is_one_process());
        let labelled: Vec<String> = of_several.map(|target| target.label.clone()).collect();
        let width = |name: &str| text::width(&printable(name));
        let widths = names.map(width).chain(labelled.iter().map(|label| width(label)));
        let widest = widths.max().unwrap_or(0);
        let name_columns = widest.max(if detail.has_rows() { 28 } else { 15 }).min(WIDEST_NAME);
        Layout {
            time: false,
            processes: reach.tree || !labelled.is_empty(),
            limit: detail.why,
            name_columns,
            rows,
            labelled,
        }
    }
}

/// Writes styles, which the writer is expected to strip where they are not wanted.
#[derive(Debug)]
pub struct TableSink<W> {
    out: W,
    layout: Layout,
    zone: TimeZone,
    has_header: bool,
    caveats: Once,
    text: String,
}

impl<W: Write> TableSink<W> {
    pub fn new(out: W, layout: Layout) -> TableSink<W> {
        let zone = if layout.time { TimeZone::system() } else { TimeZone::UTC };
        TableSink {
            out,
            layout,
            zone,
            has_header: false,
            caveats: Once::default(),
            text: String::new(),
        }
    }

    fn clock(&self, time: jiff::Timestamp) -> String {
        if self.layout.time {
            format!("{:.3}  ", self.zone.to_datetime(time).time())
        } else {
            String::new()
        }
    }

    /// The blank before the name column.
    fn indent(&self) -> usize {
        if self.layout.time { 23 } else { 9 }
    }

    fn header(&mut self) -> std::fmt::Result {
        let time = if self.layout.time { "TIME          " } else { "" };
        let name = pad_right("NAME", self.layout.name_columns);
        write!(self.text, "{HEADER}{time}    PID  {name}     CORE    +/-  MACHINE")?;
        self.text += if self.layout.limit { "   LIMIT" } else { "" };
        self.text += "     USER   SYSTEM     MEMORY";
        self.text += if self.layout.processes { "  PROCESSES" } else { "" };
        writeln!(self.text, "{HEADER:#}")
    }

    fn reading(&mut self, r: &Reading) -> std::fmt::Result {
        if !self.has_header {
            self.has_header = true;
            self.header()?;
        }
        let known = |value: Option<String>| value.unwrap_or_else(|| "-".into());
        let of_core = |seconds: Option<f64>| {
            known(seconds.map(|seconds| text::percent(r.percent_of_core_for(seconds))))
        };
        let name = match &r.name {
            Some(name) if !self.layout.labelled.contains(&r.target) => name,
            _ => &r.target,
        };
        let name = pad_right(&printable(name), self.layout.name_columns);
        let total = |percent: f64| text::percent_or_more(percent, r.complete);
        let core = total(r.percent_of_core);
        let uncertainty =
            known(r.uncertainty_s.map(|s| text::uncertainty(r.percent_of_core_for(s), 1)));
        let clock = self.clock(r.time);
        let pid = known(r.pid.map(|pid| pid.to_string()));
        let load = load_style(r);
        let memory = Memory::of_reading(r);
        write!(
            self.text,
            "{clock}{pid:>7}  {name} {load}{core:>8}{load:#} {QUIET}{uncertainty:>6}{QUIET:#}"
        )?;
        write!(self.text, " {:>8}", known(r.percent_of_machine.map(total)))?;
        if self.layout.limit {
            write!(self.text, " {:>7}", known(r.percent_of_limit.map(total)))?;
        }
        write!(
            self.text,
            " {:>8} {:>8} {:>10}",
            of_core(r.user_s),
            of_core(r.system_s),
            known(memory.map(Memory::figure))
        )?;
        if self.layout.processes {
            write!(
                self.text,
                " {:>10}",
                known(r.processes.map(|count| text::count(count.into())))
            )?;
        }
        if let Some(memory) = memory.filter(|memory| memory.kind != MemoryKind::Rss) {
            write!(self.text, "  {QUIET}(memory is {}){QUIET:#}", memory.kind.label())?;
        }
        self.text.push('\n');
        self.rows(r, r.by.as_deref().unwrap_or_default())?;
        if let Some(why) = Why::of_reading(r).sentence() {
            let bound = Bound::of(r.complete);
            let (at_least, core) = (bound.words(), bound.whole_percent(r.percent_of_core));
            let indent = self.indent() + 2;
            writeln!(self.text, "{:indent$}{at_least}{core} of a core: {why}", "")?;
        }
        Ok(())
    }

    fn rows(&mut self, reading: &Reading, rows: &[Row]) -> std::fmt::Result {
        let columns = self.layout.name_columns.saturating_sub(2);
        let indent = self.indent() + 2;
        for row in first_rows(rows, self.layout.rows) {
            let mut name =
                row_name(&row, columns.saturating_sub(if row.count.is_some() { 10 } else { 0 }));
            if row.count > Some(1)
                && let Some(count) = text::row_count(&row)
            {
                write!(name, " x{count}")?;
            }
            let percent = text::percent(reading.percent_of_core_for(row.cpu_s));
            let percent = format!("{}{percent}", text::row_sign(&row));
            write!(self.text, "{:indent$}{} {percent:>8}", "", pad_right(&name, columns))?;
            if let Some(wait) = main_wait(&row) {
                write!(self.text, "  {QUIET}waits for: {wait}{QUIET:#}")?;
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

/// How much a reading is known to leave out, as the end of a sentence.
fn left_out(reading: &Reading) -> String {
    let Some(seconds) = reading.left_out_s else { return String::new() };
    let percent = reading.percent_of_core_for(seconds);
    if percent < 1.0 {
        return String::new();
    }
    format!(" (at least {} of a core was left out)", Bound::Lower.whole_percent(percent))
}

fn load_style(reading: &Reading) -> Style {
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
            let message = format!("\">\" marks a total that may miss something: {reason}");
            self.caveats.say_with(message, &left_out(reading));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tidy_rows;

    fn table_of(reading: Reading) -> String {
        let layout = Layout { limit: true, name_columns: 28, ..Layout::default() };
        let mut sink = TableSink::new(Vec::new(), layout);
        sink.line(&Line::Reading(reading)).unwrap();
        String::from_utf8(sink.out).unwrap()
    }

    #[test]
    fn an_incomplete_total_is_a_lower_bound_on_every_scale() {
        let table = table_of(Reading {
            complete: false,
            percent_of_machine: Some(0.005),
            percent_of_limit: Some(0.01),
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

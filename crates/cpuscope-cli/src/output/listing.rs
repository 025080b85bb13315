//! Every process as plain rows, busiest first, in one write for each round.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Write};
use std::rc::Rc;

use cpuscope::Usage;
use jiff::tz::TimeZone;

use crate::args::{Format, Output};
use crate::messages::Once;
use crate::output::csv::CsvSink;
use crate::output::json::JsonSink;
use crate::output::raw::RawSink;
use crate::record::Line;
use crate::session::reading;
use crate::sink::Sink;
use crate::text::{self, printable};

/// Gathers what a sink writes, however often it flushes.
#[derive(Clone, Debug, Default)]
struct Batch(Rc<RefCell<Vec<u8>>>);

impl Write for Batch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Form {
    Text(Table),
    Readings(Box<dyn Sink>),
}

pub struct Listing {
    form: Form,
    tree: bool,
    batch: Batch,
    /// Kept for its memory.
    usages: Vec<Usage>,
}

impl Listing {
    pub fn new(output: Output, tree: bool) -> Listing {
        let batch = Batch::default();
        let form = match output.format.unwrap_or_default() {
            Format::Text => Form::Text(Table::new(tree)),
            Format::Raw => Form::Readings(Box::new(RawSink::new(batch.clone(), output.scale))),
            Format::Csv => Form::Readings(Box::new(CsvSink::new(batch.clone()))),
            Format::Json => Form::Readings(Box::new(JsonSink::new(batch.clone()))),
        };
        Listing { form, tree, batch, usages: Vec::new() }
    }

    pub fn print(&mut self, everyone: &Usage, out: &mut impl Write) -> io::Result<()> {
        self.usages.clear();
        if self.tree {
            self.usages.extend(everyone.each_tree());
        } else {
            self.usages.extend(everyone.each_process());
        }
        let mut order: Vec<_> = (self.usages.iter().enumerate())
            .map(|(at, usage)| (Reverse(usage.cpu_time()), usage.pid(), at))
            .collect();
        order.sort();
        let rows = order.iter().map(|&(_, _, at)| &self.usages[at]);

        self.batch.0.borrow_mut().clear();
        match &mut self.form {
            Form::Text(table) => table.round(everyone, rows, &mut self.batch.0.borrow_mut())?,
            Form::Readings(sink) => {
                for usage in rows {
                    let label = usage.pid().unwrap_or_default().to_string();
                    sink.line(&Line::Reading(reading(&label, usage, false)))?;
                }
            }
        }
        out.write_all(&self.batch.0.borrow())?;
        out.flush()
    }
}

/// The row of a process that used no time, and all that it was made from.
struct IdleRow {
    name: String,
    rss_bytes: Option<u64>,
    processes: u32,
    text: String,
    round: u64,
}

struct Table {
    tree: bool,
    zone: TimeZone,
    round: u64,
    /// Nearly all rows are idle, and formatting them again would cost as much as measuring them.
    idle: HashMap<u32, IdleRow>,
    caveats: Once,
}

impl Table {
    fn new(tree: bool) -> Table {
        let zone = TimeZone::system();
        Table { tree, zone, round: 0, idle: HashMap::new(), caveats: Once::default() }
    }

    fn round<'a>(
        &mut self,
        everyone: &Usage,
        rows: impl ExactSizeIterator<Item = &'a Usage>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let total = reading("", everyone, false);
        writeln!(
            out,
            "{}{:.3}  {} processes, {}{} of a core, {} of the machine",
            if self.round > 0 { "\n" } else { "" },
            self.zone.to_datetime(total.time).time(),
            text::count(rows.len() as u64),
            if total.complete { "" } else { "at least " },
            text::percent(total.percent_of_core),
            text::percent(everyone.percent_of_machine()),
        )?;
        let processes = if self.tree { "  PROCESSES" } else { "" };
        writeln!(out, "    PID     CORE  MACHINE     MEMORY{processes}  NAME")?;
        self.round += 1;
        let listed = rows.len();
        rows.for_each(|usage| self.row(usage, out));
        if self.idle.len() > listed + listed / 4 {
            self.idle.retain(|_, row| row.round == self.round);
        }
        Ok(())
    }

    fn row(&mut self, usage: &Usage, out: &mut Vec<u8>) {
        if let Some(reason) = usage.incomplete_reason() {
            self.caveats.say(format!("\">\" marks a total that may miss something: {reason}"));
        }
        if !usage.cpu_time().is_zero() || !usage.is_complete() {
            return out.extend(row_text(usage, self.tree).as_bytes());
        }
        let (pid, name) = (usage.pid().unwrap_or_default(), usage.name().unwrap_or_default());
        let (rss_bytes, processes, round) = (usage.rss_bytes(), usage.processes(), self.round);
        match self.idle.get_mut(&pid) {
            Some(row)
                if (&*row.name, row.rss_bytes, row.processes) == (name, rss_bytes, processes) =>
            {
                row.round = round;
                out.extend(row.text.as_bytes());
            }
            _ => {
                let text = row_text(usage, self.tree);
                out.extend(text.as_bytes());
                self.idle
                    .insert(pid, IdleRow { name: name.into(), rss_bytes, processes, text, round });
            }
        }
    }
}

fn row_text(usage: &Usage, tree: bool) -> String {
    let bound = if usage.is_complete() { "" } else { ">" };
    let percent = |value| format!("{bound}{}", text::percent(value));
    let processes = tree.then(|| format!(" {:>10}", text::count(usage.processes().into())));
    format!(
        "{:>7} {:>8} {:>8} {:>10}{}  {}\n",
        usage.pid().unwrap_or_default(),
        percent(usage.percent_of_core()),
        percent(usage.percent_of_machine()),
        usage.rss_bytes().map_or_else(|| "-".into(), text::bytes),
        processes.unwrap_or_default(),
        printable(usage.name().unwrap_or_default()),
    )
}

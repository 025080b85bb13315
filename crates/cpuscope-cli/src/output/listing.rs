//! Every process as plain rows, busiest first, in one write for each round.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::io::{self, Write};
use std::rc::Rc;

use cpuscope::Usage;
use jiff::Timestamp;

use super::Sink;
use crate::args::{Format, Output};
use crate::messages::Once;
use crate::output::csv::CsvSink;
use crate::output::json::JsonSink;
use crate::output::raw::RawSink;
use crate::record::{Line, Reading};
use crate::text::{self, printable};

/// A buffer that a sink shares with the listing. It ignores flushes, so a list is one write.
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

pub struct Listing {
    /// `None` for text.
    sink: Option<Box<dyn Sink>>,
    tree: bool,
    batch: Batch,
    is_first: bool,
    caveats: Once,
}

impl Listing {
    pub fn new(output: Output, tree: bool) -> Listing {
        let batch = Batch::default();
        let sink: Option<Box<dyn Sink>> = match output.format.unwrap_or_default() {
            Format::Text => None,
            Format::Raw => Some(Box::new(RawSink::new(batch.clone(), output.scale))),
            Format::Csv => Some(Box::new(CsvSink::new(batch.clone()))),
            Format::Json => Some(Box::new(JsonSink::new(batch.clone()))),
        };
        Listing { sink, tree, batch, is_first: true, caveats: Once::default() }
    }

    pub fn print(&mut self, everyone: &Usage, out: &mut impl Write) -> io::Result<()> {
        self.batch.0.borrow_mut().clear();
        if self.sink.is_none() {
            self.header(everyone)?;
        }
        if self.tree {
            self.rows(|| everyone.each_tree())?;
        } else {
            self.rows(|| everyone.each_process())?;
        }
        out.write_all(&self.batch.0.borrow())?;
        out.flush()
    }

    /// Writes the busy processes in order, and then the idle ones as they come. Nearly all are
    /// idle, so going through `all` twice is cheaper than collecting and sorting it.
    fn rows<I: Iterator<Item = Usage>>(&mut self, all: impl Fn() -> I) -> io::Result<()> {
        let is_idle = |usage: &Usage| usage.cpu_time().is_zero();
        let mut busy: Vec<Usage> = all().filter(|usage| !is_idle(usage)).collect();
        busy.sort_unstable_by_key(|usage| (Reverse(usage.cpu_time()), usage.pid()));
        busy.into_iter().chain(all().filter(is_idle)).try_for_each(|usage| {
            let pid = usage.pid().unwrap_or_default();
            match &mut self.sink {
                Some(sink) => {
                    sink.line(&Line::Reading(Reading::from_usage(&pid.to_string(), &usage, false)))
                }
                None => self.text_row(pid, &usage),
            }
        })
    }

    fn header(&mut self, everyone: &Usage) -> io::Result<()> {
        // The time is in UTC, which spares the time and memory of opening the zone database.
        let time = Timestamp::try_from(everyone.time()).map_err(io::Error::other)?;
        let count = text::count(everyone.each_process().count() as u64);
        let gap = if std::mem::take(&mut self.is_first) { "" } else { "\n" };
        let processes = if self.tree { "  PROCESSES" } else { "" };
        writeln!(self.batch, "{gap}{time:.3}  {count} processes")?;
        writeln!(self.batch, "    PID     CORE  MACHINE     MEMORY{processes}  NAME")
    }

    fn text_row(&mut self, pid: u32, usage: &Usage) -> io::Result<()> {
        if let Some(reason) = usage.incomplete_reason() {
            self.caveats.say(format!("\">\" marks a total that may miss something: {reason}"));
        }
        let out = &mut *self.batch.0.borrow_mut();
        write!(out, "{pid:>7}")?;
        if usage.cpu_time().is_zero() && usage.is_complete() {
            out.extend(b"     0.0%     0.0%");
        } else {
            for percent in [usage.percent_of_core(), usage.percent_of_machine()] {
                write!(out, " {:>8}", text::percent_or_more(percent, usage.is_complete()))?;
            }
        }
        write!(out, " {:>10}", usage.rss_bytes().map_or_else(|| "-".into(), text::bytes))?;
        if self.tree {
            write!(out, " {:>10}", usage.processes())?;
        }
        writeln!(out, "  {}", printable(usage.name().unwrap_or_default()))
    }
}

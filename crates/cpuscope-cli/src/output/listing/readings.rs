//! The lists of `top` for programs to read: a reading of each process, tree, program or unit.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use cpuscope::{Quantity, Usage};
use jiff::Timestamp;

use super::style::{ListStyle, sort};
use crate::args::Format;
use crate::facts::machine::{Entry, Grouping, Machine};
use crate::output::Sink;
use crate::output::csv::CsvSink;
use crate::output::json::JsonSink;
use crate::output::raw::RawSink;
use crate::record::{Line, Listed, Reading, RowKind};

/// Collects what a sink writes. A sink flushes each line, and a list is to go out in one write.
#[derive(Clone, Debug, Default)]
struct SharedBuffer(Rc<RefCell<Vec<u8>>>);

impl Write for SharedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct ReadingLists {
    style: ListStyle,
    sink: Box<dyn Sink>,
    buffer: SharedBuffer,
}

impl ReadingLists {
    /// `None` if `format` is text.
    pub fn new(format: Format, style: ListStyle) -> Option<ReadingLists> {
        let buffer = SharedBuffer::default();
        let sink: Box<dyn Sink> = match format {
            Format::Text => return None,
            Format::Raw => Box::new(RawSink::new(buffer.clone(), style.scale)),
            Format::Csv => Box::new(CsvSink::new(buffer.clone())),
            Format::Json => Box::new(JsonSink::new(buffer.clone())),
        };
        Some(ReadingLists { style, sink, buffer })
    }

    /// Prints the list of `everyone`, a reading of every process.
    pub fn print(&mut self, everyone: &Usage) -> io::Result<()> {
        let mut entries = Machine::of(everyone, self.style.grouping).entries;
        sort(&mut entries, self.style.order);
        entries.truncate(self.style.most_rows.unwrap_or(usize::MAX));
        let time = Timestamp::try_from(everyone.time()).map_err(io::Error::other)?;
        let cpus = f64::from(cpuscope::cpu_count());
        let listed = Some(match self.style.grouping {
            Grouping::Process => Listed::Process,
            Grouping::Tree => Listed::Tree,
            Grouping::Program => Listed::Program,
            Grouping::Unit => Listed::Unit,
        });
        self.buffer.0.borrow_mut().clear();
        for entry in entries {
            let source = everyone.source().name().into();
            self.sink.line(&Line::Reading(Reading {
                source,
                listed,
                ..reading_of(entry, time, cpus)
            }))?;
        }
        io::stdout().write_all(&self.buffer.0.borrow())
    }
}

/// Its target is the PID of a process or tree, and the name of a program or unit.
fn reading_of(entry: Entry, time: Timestamp, cpus: f64) -> Reading {
    let target = match entry.pid {
        Some(pid) => pid.to_string(),
        None => entry.to_row().label().to_owned(),
    };
    let mut reading = Reading::new(time, target, entry.window_s, entry.cpu_s);
    if let Some(account) = &entry.account {
        reading.limit_cores = account.limit_cores;
        reading.quota_cores = account.quota_cores;
        reading.percent_of_limit = account.limit_cores.map(|cores| reading.percent_of_core / cores);
        reading.throttled_s = account.throttled_s;
        reading.pressure_s = account.pressure_s;
        reading.amounts.0.set(Quantity::CgroupMemory, account.memory_bytes);
        reading.amounts.0.set(Quantity::MemoryLimit, account.memory_limit_bytes);
    } else {
        reading.processes = Some(entry.processes);
    }
    // The time of a slice's ended units is known only as a whole.
    let system_s = Some(entry.system_s).filter(|_| entry.kind == RowKind::Named);
    Reading {
        pid: entry.pid,
        name: Some(entry.label()),
        unit: entry.unit,
        user_s: system_s.map(|system_s| entry.cpu_s - system_s),
        system_s,
        percent_of_machine: Some(reading.percent_of_core / cpus),
        uncertainty_s: Some(entry.uncertainty_s),
        rss_bytes: entry.rss_bytes,
        peak_rss_complete: false,
        complete: entry.incomplete_reason.is_none(),
        incomplete_reason: entry.incomplete_reason,
        exited_children_s: Some(entry.exited_children_s).filter(|&seconds| seconds > 0.0),
        ..reading
    }
}

//! A list of `top` as plain text.

use std::io::{self, Write};

use cpuscope::Usage;
use jiff::Timestamp;

use super::entries::{self, Entry, Grouping, Total};
use crate::messages::Once;
use crate::text::{self, printable};

const USER_COLUMNS: usize = 10;

pub struct Table {
    grouping: Grouping,
    /// The rest are summed in one more row.
    most_rows: usize,
    is_first: bool,
    caveats: Once,
}

impl Table {
    pub fn new(grouping: Grouping, most_rows: usize) -> Table {
        Table { grouping, most_rows, is_first: true, caveats: Once::default() }
    }

    pub fn write(&mut self, everyone: &Usage, out: &mut Vec<u8>) -> io::Result<()> {
        let entries = match self.grouping {
            Grouping::Process => entries::of_processes(everyone),
            Grouping::Tree => entries::of_trees(everyone),
            Grouping::Program => entries::of_programs(&entries::of_processes(everyone)),
        };
        let mut order: Vec<&Entry> = entries.iter().collect();
        order.sort_by(|a, b| b.percent_of_core.total_cmp(&a.percent_of_core));
        let (shown, rest) = order.split_at(self.most_rows.min(order.len()));

        let cpus = f64::from(cpuscope::cpu_count());
        self.write_header(everyone, cpus, out)?;
        for entry in shown {
            self.write_row(entry, cpus, out)?;
        }
        if !rest.is_empty() {
            self.write_rest(rest, cpus, out)?;
        }
        Ok(())
    }

    fn write_header(&mut self, everyone: &Usage, cpus: f64, out: &mut Vec<u8>) -> io::Result<()> {
        if !self.is_first {
            writeln!(out)?;
        }
        self.is_first = false;
        let total = Total::of(everyone);
        if let Some(reason) = &total.incomplete_reason {
            self.caveats.say(format!("\">\" marks a total that may miss something: {reason}"));
        }
        // The time is in UTC, which spares the time and memory of opening the zone database.
        let time = Timestamp::try_from(everyone.time()).map_err(io::Error::other)?;
        writeln!(out, "{time:.3}  {}", total.phrases(cpus).join("  "))?;
        let memory =
            if self.grouping.sums_processes() { "SUMMED RSS  PROCESSES" } else { "    MEMORY" };
        writeln!(out, "    PID     CORE  MACHINE {memory}  {:USER_COLUMNS$}  NAME", "USER")
    }

    fn write_row(&self, entry: &Entry, cpus: f64, out: &mut Vec<u8>) -> io::Result<()> {
        // A PID heads one row only, so that a script can look a process up by it.
        match entry.pid {
            Some(pid) if !entry.is_of_children => write!(out, "{pid:>7}")?,
            _ => out.extend(b"      -"),
        }
        if entry.percent_of_core == 0.0 && entry.complete {
            // Nearly every row is idle, and formatting floats would be much of a list's cost.
            out.extend(b"     0.0%     0.0%");
        } else {
            write!(out, " {:>8} {:>8}", entry.percent_of(1.0), entry.percent_of(cpus))?;
        }
        write!(out, " {:>10}", entry.memory())?;
        match (self.grouping.sums_processes(), entry.processes) {
            (false, _) => {}
            (true, 0) => write!(out, " {:>10}", "-")?,
            (true, processes) => write!(out, " {processes:>10}")?,
        }
        write!(out, "  {:USER_COLUMNS$}  ", printable(entry.user.as_deref().unwrap_or("-")))?;
        let name = printable(&entry.name);
        match (entry.is_of_children, entry.pid, &entry.command) {
            (true, Some(pid), _) => writeln!(out, "(children of {name} [{pid}])"),
            (true, None, _) => writeln!(out, "{}", printable(&entry.label())),
            (false, _, Some(command)) => writeln!(out, "{name}  {}", printable(command)),
            (false, _, None) => writeln!(out, "{name}"),
        }
    }

    fn write_rest(&self, rest: &[&Entry], cpus: f64, out: &mut Vec<u8>) -> io::Result<()> {
        let name = format!("({} more)", text::count(rest.len() as u64));
        // Trees overlap, so their sum would mean nothing.
        if self.grouping == Grouping::Tree {
            return writeln!(out, "{name}");
        }
        let sum = Entry {
            name,
            percent_of_core: rest.iter().map(|entry| entry.percent_of_core).sum(),
            complete: rest.iter().all(|entry| entry.complete),
            is_estimate: rest.iter().any(|entry| entry.is_estimate),
            processes: rest.iter().map(|entry| entry.processes).sum(),
            ..Entry::default()
        };
        self.write_row(&sum, cpus, out)
    }
}

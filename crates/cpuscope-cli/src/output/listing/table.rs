//! The lists of `top` as plain text.

use std::io::{self, Write};

use cpuscope::Usage;
use jiff::Timestamp;

use super::style::{Field, ListStyle, headline, indent, sort};
use crate::facts::Figure;
use crate::facts::machine::{Entry, Grouping, Machine, Order, outline};
use crate::messages::Once;
use crate::record::RowKind;
use crate::text::{printable, width};

const GAP: usize = 2;
const PID_WIDTH: usize = 7;
const FIGURE_WIDTH: usize = 8;
const USER_WIDTH: usize = 10;

/// Unless `--rows` or `-v` asks for more, a list has at most this many rows. One that is sorted by
/// CPU use also has none below this percentage of a core.
const BRIEF_ROWS: usize = 20;
const TINY_PERCENT: f64 = 0.1;

pub struct TextLists {
    style: ListStyle,
    columns: Vec<Field>,
    is_first: bool,
    caveats: Once,
}

impl TextLists {
    pub fn new(style: ListStyle) -> TextLists {
        TextLists { style, columns: style.columns(), is_first: true, caveats: Once::default() }
    }

    /// Prints the list of `everyone`, a reading of every process, in one write.
    pub fn print(&mut self, everyone: &Usage) -> io::Result<()> {
        let machine = if self.folds_tiny_rows() {
            Machine::without_idle(everyone, self.style.grouping)
        } else {
            Machine::of(everyone, self.style.grouping)
        };
        if let Some(reason) = &machine.total.incomplete_reason {
            self.caveats.say(format!("the machine may have used more than is shown: {reason}"));
        }
        let mut out = String::new();
        if !std::mem::take(&mut self.is_first) {
            out.push('\n');
        }
        let cpus = f64::from(cpuscope::cpu_count());
        // The time is in UTC, which spares the time and memory of opening the zone database.
        let time = Timestamp::try_from(everyone.time()).map_err(io::Error::other)?;
        out += &format!("{}, at {time:.3}\n", headline(&machine.total, cpus).join(", "));
        self.write_table(machine, cpus, &mut out);
        io::stdout().write_all(out.as_bytes())
    }

    fn is_brief(&self) -> bool {
        self.style.most_rows.is_none() && !self.style.is_verbose
    }

    fn folds_tiny_rows(&self) -> bool {
        self.is_brief() && self.style.order == Order::Cpu
    }

    fn write_table(&self, machine: Machine, cpus: f64, out: &mut String) {
        let (idle_entries, total) = (machine.idle_entries, machine.total.clone());
        let mut rows = machine.into_rows();
        sort(&mut rows, self.style.order);
        let mut most = if self.is_brief() { BRIEF_ROWS } else { usize::MAX };
        if self.folds_tiny_rows() {
            most = most.min(rows.partition_point(|row| row.rate().value >= TINY_PERCENT));
        }
        let (shown, rest) = rows.split_at(self.style.most_rows.unwrap_or(most).min(rows.len()));

        let headings = self.columns.iter().map(|column| column.heading().to_owned());
        self.write_line("PID", headings, "USER", "NAME", out);
        if self.style.grouping == Grouping::Tree {
            for (index, depth) in outline(&shown.iter().collect::<Vec<_>>()) {
                self.write_row(&shown[index], depth, cpus, out);
            }
        } else {
            for row in shown {
                self.write_row(row, 0, cpus, out);
            }
        }

        let more = rest.len() + idle_entries;
        if more == 0 {
            return;
        }
        let name = format!("({} more)", Figure::count(more as u64));
        // Trees overlap, so their sum would mean nothing.
        if self.style.grouping == Grouping::Tree {
            return self.write_line("-", self.columns.iter().map(|_| "-".into()), "-", &name, out);
        }
        let mut sum =
            Entry { kind: RowKind::Others, name, window_s: total.window_s, ..Entry::default() };
        rest.iter().for_each(|row| sum.add(row, &total));
        // The idle processes may have been left out of `rest`, so only its CPU use is known.
        self.write_row(&Entry { user: None, rss_bytes: None, ..sum }, 0, cpus, out)
    }

    fn write_row(&self, row: &Entry, depth: usize, cpus: f64, out: &mut String) {
        // A PID heads one row only, so that a script can look a process up by it.
        let (pid, mut name) = match (row.kind, row.pid) {
            (RowKind::Children, Some(pid)) => (None, format!("(children of {} [{pid}])", row.name)),
            (_, pid) => (pid, indent(depth) + &row.label()),
        };
        if let Some(command) = &row.command {
            name = format!("{name}  {command}");
        }
        let pid = pid.map_or_else(|| "-".to_owned(), |pid| pid.to_string());
        let cells = self.columns.iter().map(|column| column.cell(row, cpus));
        self.write_line(&pid, cells, row.user.as_deref().unwrap_or("-"), &name, out)
    }

    fn write_line(
        &self,
        pid: &str,
        cells: impl Iterator<Item = String>,
        user: &str,
        name: &str,
        out: &mut String,
    ) {
        pad(out, PID_WIDTH.saturating_sub(pid.len()));
        out.push_str(pid);
        for (column, cell) in self.columns.iter().zip(cells) {
            let room = column.heading().len().max(FIGURE_WIDTH);
            pad(out, GAP + room.saturating_sub(cell.len()));
            out.push_str(&cell);
        }
        pad(out, GAP);
        let user = printable(user);
        out.push_str(&user);
        pad(out, GAP + USER_WIDTH.saturating_sub(width(&user)));
        out.push_str(&printable(name));
        out.push('\n');
    }
}

/// The padding of `format!` writes one blank at a time, which was much of the cost of a long list.
fn pad(out: &mut String, blanks: usize) {
    const BLANKS: &str = "                ";
    out.push_str(&BLANKS[..blanks.min(BLANKS.len())]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scale::Scale;

    const PLAIN: ListStyle = ListStyle {
        grouping: Grouping::Process,
        order: Order::Cpu,
        scale: Scale::Core,
        is_verbose: false,
        most_rows: None,
    };

    /// The lines of the table, with the blanks between columns squeezed.
    fn table(style: ListStyle) -> Vec<String> {
        let entry = |pid, parent_pid, name: &str, cpu_s, mebibytes: u64, lifetime_s| Entry {
            pid: Some(pid),
            parent_pid,
            name: name.into(),
            processes: 1,
            window_s: 1.0,
            cpu_s,
            rss_bytes: Some(mebibytes << 20),
            lifetime_cpu_s: Some(lifetime_s),
            ..Entry::default()
        };
        let machine = Machine::example(vec![
            entry(1, None, "init", 0.0005, 1, 30.0),
            entry(2, Some(1), "db", 0.0004, 500, 2.0),
            entry(3, None, "cc", 0.9, 20, 1.0),
        ]);
        let mut out = String::new();
        TextLists::new(style).write_table(machine, 4.0, &mut out);
        let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        out.lines().map(squeeze).collect()
    }

    #[test]
    fn tiny_rows_are_summed_unless_they_are_asked_for() {
        assert_eq!(
            table(PLAIN),
            ["PID CORE MEMORY USER NAME", "3 90.0% 20.0 MiB - cc", "- 0.1% - - (2 more)"]
        );
        assert_eq!(table(ListStyle { most_rows: Some(2), ..PLAIN })[2], "1 0.1% 1.00 MiB - init");
        let verbose = table(ListStyle { is_verbose: true, ..PLAIN });
        assert_eq!((verbose.len(), &*verbose[1]), (4, "3 90.0% 22.5% 1.00 s 20.0 MiB - cc"));
    }

    #[test]
    fn the_order_and_the_scale_choose_the_first_row_and_the_columns() {
        assert_eq!(table(ListStyle { order: Order::Memory, ..PLAIN })[1], "2 <0.1% 500 MiB - db");
        let by_time = table(ListStyle { order: Order::Time, scale: Scale::Machine, ..PLAIN });
        assert_eq!(
            by_time[..2],
            ["PID MACHINE CPU TIME MEMORY USER NAME", "1 <0.1% 30.0 s 1.00 MiB - init"]
        );
    }
}

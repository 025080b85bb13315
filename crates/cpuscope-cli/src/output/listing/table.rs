//! The lists of `top` as plain text.

use std::io::{self, Write};

use cpuscope::Usage;
use jiff::Timestamp;

use super::style::{Field, ListStyle, UNIT_HEADING, headline, indent, sort, unit_width};
use crate::facts::machine::{Entry, Grouping, Machine, Order, TINY_CORES, outline};
use crate::facts::{Figure, Folded, Smallest};
use crate::messages::Once;
use crate::record::{Row, RowKind};
use crate::text::{pad_right, printable, width};

const GAP: usize = 2;
const PID_WIDTH: usize = 7;
const FIGURE_WIDTH: usize = 8;
const USER_WIDTH: usize = 10;

/// Unless `--rows` or `-v` asks for more, a list has at most this many rows.
const BRIEF_ROWS: usize = 20;

pub struct TextLists {
    style: ListStyle,
    columns: Vec<Field>,
    /// The width of the column of units in the present list, if it has one.
    unit_width: Option<usize>,
    is_first: bool,
    caveats: Once,
}

impl TextLists {
    pub fn new(style: ListStyle) -> TextLists {
        TextLists {
            style,
            columns: style.columns(),
            unit_width: None,
            is_first: true,
            caveats: Once::default(),
        }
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

    /// A machine has far fewer units than processes, and an idle one still has its memory to show.
    fn folds_tiny_rows(&self) -> bool {
        self.is_brief() && self.style.order == Order::Cpu && self.style.grouping != Grouping::Unit
    }

    /// Divides sorted rows into those that are shown and those that are summed as the rest.
    fn divide(&self, mut rows: Vec<Entry>, window_s: f64) -> (Vec<Entry>, Vec<Entry>) {
        if !self.folds_tiny_rows() {
            let most = if self.is_brief() { BRIEF_ROWS } else { usize::MAX };
            let rest = rows.split_off(self.style.most_rows.unwrap_or(most).min(rows.len()));
            return (rows, rest);
        }
        let tiny_s = TINY_CORES * window_s;
        let smallest = Smallest { row_s: tiny_s, unattributed_s: tiny_s };
        let times: Vec<Row> = rows.iter().map(Entry::to_row).collect();
        let folded = Folded::new(&times, BRIEF_ROWS, smallest);
        let (mut shown, mut rest) = (Vec::new(), Vec::new());
        for (index, row) in rows.into_iter().enumerate() {
            if folded.shown.iter().any(|&(shown_index, _)| shown_index == index) {
                shown.push(row);
            } else if folded.rest.is_some() && !smallest.leaves_out(&times[index]) {
                rest.push(row);
            }
        }
        (shown, rest)
    }

    fn write_table(&mut self, machine: Machine, cpus: f64, out: &mut String) {
        let total = machine.total.clone();
        let mut rows = machine.into_rows();
        sort(&mut rows, self.style.order);
        let (shown, rest) = self.divide(rows, total.window_s);
        self.unit_width = unit_width(shown.iter());

        let headings = self.columns.iter().map(|column| column.heading().to_owned());
        let name = if self.style.grouping == Grouping::Unit { UNIT_HEADING } else { "NAME" };
        self.write_line("PID", headings, ["USER", UNIT_HEADING, name], out);
        if self.style.grouping == Grouping::Tree {
            for (index, depth) in outline(&shown.iter().collect::<Vec<_>>()) {
                self.write_row(&shown[index], depth, cpus, out);
            }
        } else {
            for row in &shown {
                self.write_row(row, 0, cpus, out);
            }
        }

        if rest.is_empty() {
            return;
        }
        let name = format!("({} more)", Figure::count(rest.len() as u64));
        // Trees overlap, so their sum would mean nothing.
        if self.style.grouping == Grouping::Tree {
            let cells = self.columns.iter().map(|_| "-".into());
            return self.write_line("-", cells, ["-", "-", &name], out);
        }
        let mut sum =
            Entry { kind: RowKind::Others, name, window_s: total.window_s, ..Entry::default() };
        rest.iter().for_each(|row| sum.add(row, &total));
        // The idle processes may have been left out of `rest`, so only its CPU use is known.
        self.write_row(&Entry { user: None, unit: None, rss_bytes: None, ..sum }, 0, cpus, out)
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
        let cells = self.columns.iter().map(|column| column.cell(row, self.style.scale, cpus));
        let [user, unit] = [&row.user, &row.unit].map(|text| text.as_deref().unwrap_or("-"));
        self.write_line(&pid, cells, [user, unit, &name], out)
    }

    fn write_line(
        &self,
        pid: &str,
        cells: impl Iterator<Item = String>,
        [user, unit, name]: [&str; 3],
        out: &mut String,
    ) {
        let is_of_processes = self.style.grouping != Grouping::Unit;
        if is_of_processes {
            pad(out, PID_WIDTH.saturating_sub(pid.len()));
            out.push_str(pid);
        }
        for (column, cell) in self.columns.iter().zip(cells) {
            let room = column.heading().len().max(FIGURE_WIDTH);
            pad(out, GAP + room.saturating_sub(cell.len()));
            out.push_str(&cell);
        }
        pad(out, GAP);
        if is_of_processes {
            let user = printable(user);
            out.push_str(&user);
            pad(out, GAP + USER_WIDTH.saturating_sub(width(&user)));
        }
        if let Some(room) = self.unit_width {
            out.push_str(&pad_right(&printable(unit), room));
            pad(out, GAP);
        }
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
    use crate::facts::machine::Account;
    use crate::scale::Scale;

    const PLAIN: ListStyle = ListStyle {
        grouping: Grouping::Process,
        order: Order::Cpu,
        scale: Scale::Core,
        is_verbose: false,
        most_rows: None,
    };

    /// The lines of the table, with the blanks between columns squeezed.
    fn table_of(entries: Vec<Entry>, style: ListStyle) -> Vec<String> {
        let mut out = String::new();
        TextLists::new(style).write_table(Machine::example(entries), 4.0, &mut out);
        let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        out.lines().map(squeeze).collect()
    }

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
        let entries = vec![
            entry(1, None, "init", 0.0005, 1, 30.0),
            entry(2, Some(1), "db", 0.0001, 500, 2.0),
            entry(3, None, "cc", 0.9, 20, 1.0),
            entry(4, None, "cron", 0.00015, 1, 1.0),
        ];
        table_of(entries, style)
    }

    #[test]
    fn units_have_a_column_only_where_there_are_some_and_stay_text() {
        let entry = |unit: Option<&str>| Entry {
            name: "spin".into(),
            unit: unit.map(String::from),
            window_s: 1.0,
            cpu_s: 0.5,
            ..Entry::default()
        };
        assert_eq!(table_of(vec![entry(None)], PLAIN)[0], "PID CORE MEMORY USER NAME");
        assert_eq!(
            table_of(vec![entry(None), entry(Some("a\x1b.scope"))], PLAIN),
            [
                "PID CORE MEMORY USER UNIT NAME",
                "- 50.0% - - - spin",
                r"- 50.0% - - a\x1b.scope spin"
            ]
        );
    }

    #[test]
    fn a_unit_that_used_no_time_is_listed_with_its_account() {
        let account =
            Account { quota_cores: Some(0.3), pressure_s: Some(0.9), ..Account::default() };
        let account = Some(Box::new(account));
        let unit = Entry { name: "a.service".into(), account, window_s: 1.0, ..Entry::default() };
        assert_eq!(
            table_of(vec![unit], ListStyle { grouping: Grouping::Unit, ..PLAIN }),
            [
                "CORE CPU QUOTA THROTTLED CPU WAIT MEMORY MEM LIMIT UNIT",
                "0% 30.0% - 90.0% - - a.service"
            ]
        );
    }

    #[test]
    fn tiny_rows_are_summed_unless_they_are_asked_for() {
        assert_eq!(
            table(PLAIN)[1..],
            ["3 90.0% 20.0 MiB - cc", "1 0.1% 1.00 MiB - init", "- <0.1% - - (2 more)"]
        );
        assert_eq!(table(ListStyle { most_rows: Some(2), ..PLAIN })[2], "1 0.1% 1.00 MiB - init");
        let verbose = table(ListStyle { is_verbose: true, ..PLAIN });
        assert_eq!((verbose.len(), &*verbose[1]), (5, "3 90.0% 22.5% 1.00 s 20.0 MiB - cc"));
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

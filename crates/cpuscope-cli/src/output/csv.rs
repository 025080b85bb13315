//! Readings and summaries as CSV.
//!
//! Each row of a reading's `by` follows it as a record of its own, with only `time`, `target` and
//! the `by_` columns filled, so that any column can be summed without counting twice.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use super::Sink;
use crate::record::quantities::QUANTITIES;
use crate::record::quantity::{Field, Quantity, Unit, Value};
use crate::record::{Amounts, Line, Reading, Row, Summary, round_seconds, round_thousandths};
use crate::text::printable;

/// Holds a reading with all its rows, so that they go out in one write.
const BUFFER_BYTES: usize = 128 * 1024;

#[derive(Clone, Copy, Debug)]
enum Column {
    OfReading(&'static Quantity, Field<Reading>),
    OfRow(&'static Quantity, Field<Row>),
    Amount(cpuscope::Quantity),
}

impl Column {
    /// In the order of the table, so a new quantity comes after all the columns that exist.
    fn all() -> Vec<Column> {
        let of_table = |is_after_amounts| {
            let entries =
                QUANTITIES.iter().filter(move |it| it.is_after_amounts == is_after_amounts);
            entries.flat_map(|quantity| {
                let of_reading = quantity.reading.map(|field| Column::OfReading(quantity, field));
                of_reading
                    .into_iter()
                    .chain(quantity.row.map(|field| Column::OfRow(quantity, field)))
            })
        };
        let amounts = cpuscope::Quantity::all().map(Column::Amount);
        of_table(false).chain(amounts).chain(of_table(true)).collect()
    }

    fn heading(&self) -> String {
        match self {
            Column::OfReading(_, field) => field.key.to_owned(),
            Column::OfRow(_, field) => format!("by_{}", field.key),
            Column::Amount(quantity) => quantity.to_string(),
        }
    }
}

/// Writes a header, then each reading, flushed. Other types of line have no CSV form.
#[derive(Debug)]
pub struct CsvSink<W: Write> {
    out: csv::Writer<W>,
    columns: Vec<Column>,
    has_header: bool,
    record: Record,
}

impl<W: Write> CsvSink<W> {
    pub fn new(out: W) -> CsvSink<W> {
        let out = csv::WriterBuilder::new().buffer_capacity(BUFFER_BYTES).from_writer(out);
        CsvSink { out, columns: Column::all(), has_header: false, record: Record::default() }
    }

    /// Takes a line without flushing it: for converting a file, where nobody waits for each line.
    pub fn buffer(&mut self, line: &Line) -> io::Result<()> {
        if !self.has_header {
            self.has_header = true;
            self.record.cells.extend(self.columns.iter().map(Column::heading));
            self.end_record()?;
        }
        if let Line::Reading(reading) = line {
            self.write_record(reading, None)?;
            for row in reading.by.iter().flatten() {
                self.write_record(reading, Some(row))?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// Writes the record of `reading` itself, or that of one of its rows.
    fn write_record(&mut self, reading: &Reading, row: Option<&Row>) -> io::Result<()> {
        for column in &self.columns {
            match (column, row) {
                (Column::OfReading(quantity, field), _)
                    if row.is_none() || quantity.is_repeated_on_rows =>
                {
                    self.record.push((field.get)(reading), quantity.unit);
                }
                (Column::OfRow(quantity, field), Some(row)) => {
                    self.record.push((field.get)(row), quantity.unit);
                }
                (Column::Amount(quantity), None) => {
                    self.record.push(reading.amounts.get(*quantity).into(), Unit::Plain);
                }
                _ => self.record.cells.push_field(b""),
            }
        }
        self.end_record()
    }

    fn end_record(&mut self) -> io::Result<()> {
        let written = self.out.write_byte_record(&self.record.cells);
        self.record.cells.clear();
        // The csv crate's own conversion loses the kind, which is how a closed pipe is recognised.
        written.map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => io::Error::other(error),
        })
    }
}

impl<W: Write> Sink for CsvSink<W> {
    fn line(&mut self, line: &Line) -> io::Result<()> {
        self.buffer(line)?;
        self.flush()
    }
}

/// Writes a header, and then a record for each summary.
pub fn write_summaries(out: impl Write, summaries: &[Summary]) -> io::Result<()> {
    let shown = QUANTITIES.iter().filter(|quantity| quantity.is_in_summary_csv);
    let columns: Vec<_> = shown.filter_map(|it| Some((it.summary?, it.unit))).collect();
    let mut writer = csv::Writer::from_writer(out);
    let keys = columns.iter().map(|(field, _)| field.key.to_owned());
    writer.write_record(keys.chain(cpuscope::Quantity::all().map(Amounts::<true>::key)))?;
    for summary in summaries {
        let mut record = Record::default();
        for (field, unit) in &columns {
            record.push((field.get)(summary), *unit);
        }
        for quantity in cpuscope::Quantity::all() {
            record.push(summary.amounts.get(quantity).into(), Unit::Plain);
        }
        writer.write_byte_record(&record.cells)?;
    }
    writer.flush()
}

/// The cells of the record that is being put together.
#[derive(Debug, Default)]
struct Record {
    cells: csv::ByteRecord,
    /// Reused for every cell, so that none allocates.
    scratch: String,
}

impl Record {
    fn push(&mut self, value: Value, unit: Unit) {
        match value {
            Value::Unknown => self.cells.push_field(b""),
            Value::Decimal(number) if unit == Unit::Seconds => {
                self.push_display(round_seconds(number))
            }
            Value::Decimal(number) => self.push_display(round_thousandths(number)),
            Value::Integer(number) => self.push_display(number),
            Value::Flag(flag) => self.push_display(flag),
            Value::Time(time) => self.push_display(format_args!("{time:.6}")),
            Value::Text(text) => {
                self.scratch.clear();
                push_as_text(text, &mut self.scratch);
                self.cells.push_field(self.scratch.as_bytes());
            }
        }
    }

    fn push_display(&mut self, value: impl Display) {
        self.scratch.clear();
        // Writing to a string cannot fail.
        let _ = write!(self.scratch, "{value}");
        self.cells.push_field(self.scratch.as_bytes());
    }
}

/// Puts an apostrophe before whatever a spreadsheet would take for a formula: at the start, and
/// after a semicolon, where spreadsheets in much of the world begin a new cell.
fn push_as_text(text: &str, cell: &mut String) {
    for part in printable(text).split_inclusive(';') {
        let bare = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        if bare.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            cell.push('\'');
        }
        cell.push_str(part);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn csv_of(reading: Reading) -> String {
        let mut sink = CsvSink::new(Vec::new());
        sink.line(&Line::Reading(reading)).unwrap();
        String::from_utf8(sink.out.get_ref().clone()).unwrap()
    }

    #[test]
    fn every_cell_equals_the_json_value_of_its_column() {
        let json = serde_json::json!({
            "time": "2026-01-02T03:04:05.000000Z", "target": "t", "pid": 1, "name": "n", "processes": 2,
            "window_s": 0.5, "cpu_s": 0.4, "user_s": 0.3, "system_s": 0.1, "percent_of_core": 80.5,
            "percent_of_machine": 40.5, "percent_of_limit": 20.5, "limit_cores": 1.5, "quota_cores": 2.5,
            "uncertainty_s": 0.004, "rss_bytes": 9, "source": "clock", "complete": false,
            "incomplete_reason": "r", "waiting_s": 0.6, "waiting_complete": false, "throttled_s": 0.7,
        });
        let text = csv_of(serde_json::from_value(json.clone()).unwrap());
        let cells: Vec<_> = text.lines().nth(1).unwrap().split(',').collect();
        let columns: Vec<_> = text.lines().next().unwrap().split(',').collect();
        assert_eq!(cells.len(), columns.len());
        for (column, cell) in columns.iter().zip(cells) {
            let expected = json.get(column).map(|value| value.to_string()).unwrap_or_default();
            assert_eq!(cell, expected.trim_matches('"'), "{column}");
        }
    }

    #[test]
    fn the_released_columns_keep_their_places() {
        let released = "time,target,pid,name,processes,window_s,cpu_s,user_s,system_s,\
            percent_of_core,percent_of_machine,percent_of_limit,limit_cores,quota_cores,\
            uncertainty_s,rss_bytes,source,complete,incomplete_reason,waiting_s,waiting_complete,\
            throttled_s,by_name,by_cpu_s,by_count,by_pid,by_tid";
        assert!(csv_of(Reading::default()).starts_with(released));
    }

    #[test]
    fn rows_leave_cpu_s_empty_and_names_are_not_formulas() {
        let row = Row {
            name: Some("=1+1;@a,\"b\n".into()),
            cpu_s: 1e-7,
            count: Some(1),
            ..Row::default()
        };
        let reading = Reading::new(jiff::Timestamp::UNIX_EPOCH, "-t", 1.0, 1e-7);
        let text = csv_of(Reading { by: Some(vec![row]), ..reading });
        assert_eq!(
            text.lines().nth(2).unwrap().trim_end_matches(','),
            r#"1970-01-01T00:00:00.000000Z,'-t,,,,,,,,,,,,,,,,,,,,,"'=1+1;'@a,""b\n",0.0000001,1,,,0,true"#
        );
    }

    #[test]
    fn a_summary_keeps_the_released_columns_and_marks_a_lower_bound() {
        let released = "target,duration_s,cpu_s,user_s,system_s,mean_percent_of_core,\
            p50_percent_of_core,p95_percent_of_core,peak_percent_of_core,\
            peak_uncertainty_percent_of_core,peak_rss_bytes,complete,incomplete_reason,waiting_s,\
            waiting_complete,throttled_s,exit_code";
        for (waiting_s, waiting_complete, cells) in [
            (Some(0.5), false, ",true,,0.5,false,,"),
            (Some(0.5), true, ",true,,0.5,true,,"),
            (None, true, ",true,,,,,"),
        ] {
            let summary =
                Summary { complete: true, waiting_s, waiting_complete, ..Summary::default() };
            let mut out = Vec::new();
            write_summaries(&mut out, &[summary]).unwrap();
            let text = String::from_utf8(out).unwrap();
            assert!(text.starts_with(released) && text.contains(cells), "{text}");
        }
    }
}

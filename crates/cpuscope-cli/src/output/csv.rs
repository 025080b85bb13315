//! Readings as CSV.
//!
//! Each row of a reading's `by` follows it as a record of its own, with only `time`, `target` and
//! the `by_` columns filled, so that any column can be summed without counting twice.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use crate::record::{Line, Reading, Row};
use crate::sink::Sink;
use crate::text::printable;

const SECONDS_DIGITS: u32 = 9;
const PERCENT_DIGITS: u32 = 3;

/// New columns go at the end.
pub const COLUMNS: [&str; 27] = [
    "time",
    "target",
    "pid",
    "name",
    "processes",
    "window_s",
    "cpu_s",
    "user_s",
    "system_s",
    "percent_of_core",
    "percent_of_machine",
    "percent_of_limit",
    "limit_cores",
    "quota_cores",
    "uncertainty_s",
    "rss_bytes",
    "source",
    "complete",
    "incomplete_reason",
    "waiting_s",
    "waiting_complete",
    "throttled_s",
    "by_name",
    "by_cpu_s",
    "by_count",
    "by_pid",
    "by_tid",
];
const FIRST_BY_COLUMN: usize = 22;
/// Holds a reading with all its rows, so that they go out in one write.
const BUFFER_BYTES: usize = 128 * 1024;

/// Writes a header, then each reading, flushed. Events and summaries have no CSV form.
#[derive(Debug)]
pub struct CsvSink<W: Write> {
    out: csv::Writer<W>,
    has_header: bool,
    record: csv::ByteRecord,
    cell: String,
}

impl<W: Write> CsvSink<W> {
    pub fn new(out: W) -> CsvSink<W> {
        let out = csv::WriterBuilder::new().buffer_capacity(BUFFER_BYTES).from_writer(out);
        CsvSink { out, has_header: false, record: csv::ByteRecord::new(), cell: String::new() }
    }

    /// Takes a line without flushing it: for converting a file, where nobody waits for each line.
    pub fn buffer(&mut self, line: &Line) -> io::Result<()> {
        if !self.has_header {
            self.has_header = true;
            self.record.extend(COLUMNS);
            self.end_record()?;
        }
        if let Line::Reading(reading) = line {
            self.reading(reading)?;
            for row in reading.by.iter().flatten() {
                self.row(reading, row)?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn reading(&mut self, r: &Reading) -> io::Result<()> {
        self.time_and_target(r);
        self.value(r.pid);
        self.text(r.name.as_deref());
        self.value(r.processes);
        for seconds in [Some(r.window_s), Some(r.cpu_s), r.user_s, r.system_s] {
            self.decimal(seconds, SECONDS_DIGITS);
        }
        let percents = [Some(r.percent_of_core), r.percent_of_machine, r.percent_of_limit];
        for number in percents.into_iter().chain([r.limit_cores, r.quota_cores]) {
            self.decimal(number, PERCENT_DIGITS);
        }
        self.decimal(r.uncertainty_s, SECONDS_DIGITS);
        self.value(r.rss_bytes);
        self.text(Some(&r.source));
        self.value(Some(r.complete));
        self.text(r.incomplete_reason.as_deref());
        self.decimal(r.waiting_s, SECONDS_DIGITS);
        self.value(r.waiting_s.map(|_| r.waiting_complete));
        self.decimal(r.throttled_s, SECONDS_DIGITS);
        self.skip_to(COLUMNS.len());
        self.end_record()
    }

    fn row(&mut self, reading: &Reading, row: &Row) -> io::Result<()> {
        self.time_and_target(reading);
        self.skip_to(FIRST_BY_COLUMN);
        self.text(Some(row.label()));
        self.decimal(Some(row.cpu_s), SECONDS_DIGITS);
        self.value(row.count);
        self.value(row.pid);
        self.value(row.tid);
        self.end_record()
    }

    fn time_and_target(&mut self, reading: &Reading) {
        self.value(Some(format_args!("{:.6}", reading.time)));
        self.text(Some(&reading.target));
    }

    fn value(&mut self, value: Option<impl Display>) {
        self.cell.clear();
        if let Some(value) = value {
            // Writing to a string cannot fail.
            let _ = write!(self.cell, "{value}");
        }
        self.record.push_field(self.cell.as_bytes());
    }

    /// Rounded, and without trailing zeros. Printing a float would be most of the cost of a line.
    fn decimal(&mut self, value: Option<f64>, digits: u32) {
        let steps = value.map(|value| (value * f64::from(10u32.pow(digits))).round());
        let Some(steps @ 0.0..1e15) = steps else { return self.value(value) };
        let (mut rest, mut text) = (steps as u64, [b'0'; 24]);
        let point = text.len() - 1 - digits as usize;
        let mut start = text.len();
        while rest > 0 || start >= point {
            start -= 1;
            if start == point {
                text[start] = b'.';
            } else {
                (text[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
            }
        }
        let end = text.iter().rposition(|&byte| byte != b'0').filter(|&last| last > point);
        self.record.push_field(&text[start..end.map_or(point, |last| last + 1)]);
    }

    fn text(&mut self, text: Option<&str>) {
        self.cell.clear();
        push_as_text(text.unwrap_or_default(), &mut self.cell);
        self.record.push_field(self.cell.as_bytes());
    }

    fn skip_to(&mut self, column: usize) {
        while self.record.len() < column {
            self.record.push_field(b"");
        }
    }

    fn end_record(&mut self) -> io::Result<()> {
        let written = self.out.write_byte_record(&self.record);
        self.record.clear();
        // The plain conversion would hide the kind, and with it a closed pipe.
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

/// Puts an apostrophe before whatever a spreadsheet would take for a formula: at the start, and
/// after a semicolon, where spreadsheets in much of the world begin a new cell.
pub(super) fn push_as_text(text: &str, cell: &mut String) {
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
        assert_eq!(cells.len(), COLUMNS.len());
        for (column, cell) in COLUMNS.iter().zip(cells) {
            let expected = json.get(column).map(|value| value.to_string()).unwrap_or_default();
            assert_eq!(cell, expected.trim_matches('"'), "{column}");
        }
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
            text.lines().nth(2).unwrap(),
            r#"1970-01-01T00:00:00.000000Z,'-t,,,,,,,,,,,,,,,,,,,,,"'=1+1;'@a,""b\n",0.0000001,1,,"#
        );
    }

    #[test]
    fn decimals_are_what_the_rounded_float_would_print() {
        for value in
            [0.0, 4e-10, 1e-9, 0.25, 1.0, 10.0, 100.5, 99.9999999996, 123456.789, 1e7, -1.5]
        {
            let mut sink = CsvSink::new(Vec::new());
            sink.decimal(Some(value), SECONDS_DIGITS);
            assert_eq!(&sink.record[0], crate::record::round_seconds(value).to_string().as_bytes());
        }
    }
}

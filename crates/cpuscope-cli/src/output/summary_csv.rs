//! A summary as a header and one row of CSV.

use std::io::{self, Write};

use super::csv::push_as_text;
use crate::record::Summary;

/// Named as the JSON keys. New columns go at the end.
const COLUMNS: [&str; 16] = [
    "target",
    "duration_s",
    "cpu_s",
    "user_s",
    "system_s",
    "mean_percent_of_core",
    "p50_percent_of_core",
    "p95_percent_of_core",
    "peak_percent_of_core",
    "peak_uncertainty_percent_of_core",
    "peak_rss_bytes",
    "complete",
    "incomplete_reason",
    "waiting_s",
    "throttled_s",
    "exit_code",
];

pub fn write(out: impl Write, summary: &Summary) -> io::Result<()> {
    let values = serde_json::to_value(summary)?;
    let cell = |column: &str| match &values[column] {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => {
            let mut cell = String::new();
            push_as_text(text, &mut cell);
            cell
        }
        other => other.to_string(),
    };
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(COLUMNS)?;
    writer.write_record(COLUMNS.map(cell))?;
    writer.flush()
}

//! A summary as a header and one row of CSV.

use std::io::{self, Write};

use super::csv::push_as_text;
use crate::record::Summary;

/// Named as the JSON keys. New columns go at the end.
const COLUMNS: [&str; 17] = [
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
    "waiting_complete",
    "throttled_s",
    "exit_code",
];

pub fn write(out: impl Write, summary: &Summary) -> io::Result<()> {
    let mut values = serde_json::to_value(summary)?;
    // JSON leaves it out when it is true, but an empty cell would mean unknown.
    values["waiting_complete"] = summary.waiting_s.map(|_| summary.waiting_complete).into();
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Reading;
    use crate::summary::Summarizer;

    #[test]
    fn a_lower_bound_of_waiting_says_so() {
        for (waiting_s, waiting_complete, cells) in [
            (Some(0.5), false, ",0.5,false,,"),
            (Some(0.5), true, ",0.5,true,,"),
            (None, true, ",,,,"),
        ] {
            let (mut summarizer, mut out) = (Summarizer::new(None), Vec::new());
            let reading = Reading::new(jiff::Timestamp::UNIX_EPOCH, "t", 1.0, 0.25);
            summarizer.add(&Reading { waiting_s, waiting_complete, ..reading });
            write(&mut out, &summarizer.summary().unwrap()).unwrap();
            assert!(String::from_utf8(out).unwrap().trim_end().ends_with(cells), "{cells}");
        }
    }
}

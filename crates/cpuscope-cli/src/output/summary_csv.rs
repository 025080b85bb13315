//! Summaries as a header and a row of CSV for each.

use std::io::{self, Write};

use super::csv::push_as_text;
use crate::record::quantities::QUANTITIES;
use crate::record::quantity::{Unit, Value};
use crate::record::{Summary, round_seconds, round_thousandths};

pub fn write(out: impl Write, summaries: &[Summary]) -> io::Result<()> {
    let columns = || {
        let shown = QUANTITIES.iter().filter(|quantity| quantity.is_in_summary_csv);
        shown.filter_map(|quantity| Some((quantity.summary?, quantity.unit)))
    };
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(columns().map(|(field, _)| field.key))?;
    for summary in summaries {
        writer.write_record(columns().map(|(field, unit)| cell((field.get)(summary), unit)))?;
    }
    writer.flush()
}

fn cell(value: Value, unit: Unit) -> String {
    match value {
        Value::Unknown => String::new(),
        // These are spelled as in JSON, so a whole number ends in `.0`.
        Value::Decimal(number) => {
            let round = if unit == Unit::Seconds { round_seconds } else { round_thousandths };
            serde_json::Number::from_f64(round(number)).map_or(String::new(), |it| it.to_string())
        }
        Value::Integer(number) => number.to_string(),
        Value::Flag(flag) => flag.to_string(),
        Value::Time(time) => format!("{time:.6}"),
        Value::Text(text) => {
            let mut cell = String::new();
            push_as_text(text, &mut cell);
            cell
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Reading;
    use crate::summary::Summarizer;

    #[test]
    fn the_released_columns_keep_their_places() {
        let released = "target,duration_s,cpu_s,user_s,system_s,mean_percent_of_core,\
            p50_percent_of_core,p95_percent_of_core,peak_percent_of_core,\
            peak_uncertainty_percent_of_core,peak_rss_bytes,complete,incomplete_reason,waiting_s,\
            waiting_complete,throttled_s,exit_code";
        let mut out = Vec::new();
        write(&mut out, &[Summary::default()]).unwrap();
        assert!(out.starts_with(released.as_bytes()));
    }

    #[test]
    fn a_lower_bound_of_waiting_says_so() {
        for (waiting_s, waiting_complete, cells) in [
            (Some(0.5), false, ",0.5,false,,"),
            (Some(0.5), true, ",0.5,true,,"),
            (None, true, ",true,,,,,"),
        ] {
            let (mut summarizer, mut out) = (Summarizer::new(None), Vec::new());
            let reading = Reading::new(jiff::Timestamp::UNIX_EPOCH, "t", 1.0, 0.25);
            summarizer.add(&Reading { waiting_s, waiting_complete, ..reading });
            write(&mut out, &[summarizer.summary().unwrap()]).unwrap();
            assert!(String::from_utf8(out).unwrap().contains(cells), "{cells}");
        }
    }
}

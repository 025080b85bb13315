//! Durations, percentages and counts as people type them. An error gives the cause and
//! the remedy.

use std::time::Duration;

use jiff::SignedDuration;

const DURATION_FORMS: &str = "write it like 250ms, 1.5s, 2m, 1h30m or 0.25";

/// A recording states its interval, and `report` takes a far larger number for damage.
const LONGEST_INTERVAL: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Any duration, including zero.
pub fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    refuse_comma(text)?;
    if text.starts_with('-') {
        return Err("a duration cannot be negative".into());
    }
    if let Some(seconds) = decimal(text) {
        return Duration::try_from_secs_f64(seconds).map_err(|_| "that is too long".into());
    }
    let text = if text.starts_with('.') { format!("0{text}") } else { text.to_owned() };
    let parsed = text.parse::<SignedDuration>().ok().and_then(|signed| signed.try_into().ok());
    parsed.ok_or_else(|| format!("that is not a duration; {DURATION_FORMS}"))
}

/// A duration to measure over.
pub fn interval(text: &str) -> Result<Duration, String> {
    match duration(text)? {
        short if short < Duration::from_millis(1) => {
            Err("that is too short to measure over; use 1ms or more".into())
        }
        long if long > LONGEST_INTERVAL => Err("that is too long; use under 100 years".into()),
        long_enough => Ok(long_enough),
    }
}

pub fn percent(text: &str) -> Result<f64, String> {
    let text = text.trim();
    refuse_comma(text)?;
    let number = text.strip_suffix('%').unwrap_or(text).trim_end();
    decimal(number).ok_or_else(|| "that is not a percentage; write it like 80 or 80%".into())
}

/// A CPU quota, in cores or in the millicores of Kubernetes. The kernel takes none below 0.01.
pub fn cores(text: &str) -> Result<f64, String> {
    let text = text.trim();
    refuse_comma(text)?;
    let cores = match text.strip_suffix('m') {
        Some(millicores) => decimal(millicores).map(|millicores| millicores / 1000.0),
        None => decimal(text),
    };
    let remedy = "use a number of cores from 0.01 to 100000, written like 1.5 or 500m";
    cores.filter(|cores| (0.01..=1e5).contains(cores)).ok_or_else(|| remedy.into())
}

pub fn count(text: &str) -> Result<u64, String> {
    match text.trim().parse() {
        Ok(count @ 1..) => Ok(count),
        _ => Err("use a whole number, 1 or more".into()),
    }
}

/// A count, where `all` is the largest that there is.
pub fn count_or_all(text: &str) -> Result<usize, String> {
    if text.trim() == "all" {
        return Ok(usize::MAX);
    }
    let count = count(text).map_err(|remedy| format!("{remedy}, or `all`"))?;
    Ok(count.try_into().unwrap_or(usize::MAX))
}

/// A comma is a decimal point to some and a thousands separator to others, so it is not guessed at.
fn refuse_comma(text: &str) -> Result<(), String> {
    if text.contains(',') {
        Err("use a point for decimals and no comma, as in 1.5".into())
    } else {
        Ok(())
    }
}

/// Unlike `parse`, this takes no sign, exponent, `inf` or `NaN`.
fn decimal(text: &str) -> Option<f64> {
    if !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return None;
    }
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_in_every_documented_form() {
        for (text, millis) in [
            ("250ms", 250),
            ("1.5s", 1500),
            ("2m", 120_000),
            ("1h30m", 5_400_000),
            ("0.25", 250),
            (".5s", 500),
            ("3", 3000),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn what_is_no_interval_is_refused_with_the_cause() {
        for (text, cause) in [
            ("1,5s", "use a point"),
            ("-1s", "negative"),
            ("1s ago", "not a duration"),
            ("NaN", "not a duration"),
            ("1e3", "not a duration"),
            ("", "not a duration"),
            ("999us", "1ms or more"),
            ("0", "1ms or more"),
            ("99999999999999999999999", "too long"),
        ] {
            let error = interval(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn percentages_with_or_without_the_sign() {
        assert_eq!(
            [percent("80"), percent("80%"), percent("80.0 %")],
            [Ok(80.0), Ok(80.0), Ok(80.0)]
        );
        assert!(["inf", "-5", "80%%", "1,5", ""].iter().all(|text| percent(text).is_err()));
    }
}

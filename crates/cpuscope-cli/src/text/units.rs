//! Quantities with their units, in ASCII. Something small is never shown as zero.

/// `850 us`, `12.3 ms`, `1.25 s`, `2m 05s`, `3h 20m`, `2d 04h`.
pub fn seconds(value: f64) -> String {
    let whole = value.round() as u64;
    let minutes = whole.saturating_add(30) / 60;
    let hours = minutes.saturating_add(30) / 60;
    match value {
        0.0 => "0 s".to_owned(),
        ..1e-6 => "<1 us".to_owned(),
        ..0.9995e-3 => format!("{:.0} us", value * 1e6),
        ..0.9995 => format!("{} ms", three_digits(value * 1e3)),
        ..59.95 => format!("{} s", three_digits(value)),
        _ if whole < 3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        _ if minutes < 48 * 60 => format!("{}h {:02}m", minutes / 60, minutes % 60),
        _ => format!("{}d {:02}h", hours / 24, hours % 24),
    }
}

/// `512 B`, `1.50 KiB`, `213 MiB`.
pub fn bytes(value: u64) -> String {
    if value < 1024 {
        return format!("{value} B");
    }
    let mut scaled = value as f64 / 1024.0;
    for unit in ["KiB", "MiB", "GiB"] {
        if scaled < 1023.5 {
            return format!("{} {unit}", three_digits(scaled));
        }
        scaled /= 1024.0;
    }
    format!("{} TiB", three_digits(scaled))
}

/// [`bytes`] for a lower bound.
pub fn bytes_rounded_down(value: u64) -> String {
    let mut unit = 1.0;
    while value as f64 >= 1024.0 * unit {
        unit *= 1024.0;
    }
    let step = match value as f64 / unit {
        ..10.0 => 0.01 * unit,
        ..100.0 => 0.1 * unit,
        _ => unit,
    };
    bytes(((value as f64 / step).floor() * step).round() as u64)
}

/// `0.0%`, `<0.1%`, `37.5%`, `200.0%`.
pub fn percent(value: f64) -> String {
    if value > 0.0 && value < 0.05 { "<0.1%".to_owned() } else { format!("{value:.1}%") }
}

/// A number of cores, without a unit: `0.00`, `<0.01`, `1.87`.
pub fn cores(value: f64) -> String {
    if value > 0.0 && value < 0.005 { "<0.01".to_owned() } else { format!("{value:.2}") }
}

/// An uncertainty, without a unit. It is rounded up, since a smaller one would claim too much.
pub fn uncertainty(value: f64, decimals: u8) -> String {
    let steps = 10f64.powi(decimals.into());
    // The slack keeps the error of a float from adding a step.
    format!("{:.*}", decimals.into(), (value * steps * (1.0 - 1e-12)).ceil() / steps)
}

/// `1,234,567`.
pub fn count(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}

fn three_digits(value: f64) -> String {
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let shown = [0.0, 1e-9, 0.00085, 0.0123, 0.9999, 59.99, 125.0, 3599.9, 2e5].map(seconds);
        assert_eq!(
            shown,
            ["0 s", "<1 us", "850 us", "12.3 ms", "1.00 s", "1m 00s", "2m 05s", "1h 00m", "2d 08h"]
        );
        assert_eq!([512, 1536, (1 << 20) - 1].map(bytes), ["512 B", "1.50 KiB", "1.00 MiB"]);
        assert_eq!([0.0, 0.01, 37.46].map(percent), ["0.0%", "<0.1%", "37.5%"]);
        assert_eq!([0.001, 0.1 + 0.2, 27.91].map(|it| uncertainty(it, 1)), ["0.1", "0.3", "28.0"]);
        assert_eq!(
            [1024, 2047, (1 << 20) - 1].map(bytes_rounded_down),
            ["1.00 KiB", "1.99 KiB", "1023 KiB"]
        );
        assert_eq!(count(1_002_003), "1,002,003");
    }
}

//! One-line graphs.

const BLOCKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const ASCII: [char; 8] = ['_', '.', ':', '-', '=', '+', '*', '#'];

/// A graph of at most `columns` characters, from zero to `top` (or to the highest value, if that
/// is more). A character shows the highest of its values, so spikes survive. Unknown is blank.
pub fn sparkline(values: &[Option<f64>], columns: usize, top: f64, unicode: bool) -> String {
    let levels = if unicode { BLOCKS } else { ASCII };
    let top = values.iter().flatten().copied().fold(top, f64::max);
    let columns = columns.min(values.len());
    let draw = |column: usize| {
        let part = &values[column * values.len() / columns..(column + 1) * values.len() / columns];
        match part.iter().flatten().copied().reduce(f64::max) {
            None => ' ',
            Some(value) if value > 0.0 => levels[((value / top * 7.0).round() as usize).min(7)],
            Some(_) => levels[0],
        }
    };
    (0..columns).map(draw).collect()
}

/// Whether the locale, or on Windows the terminal, can show UTF-8 graphics.
pub fn unicode_ok() -> bool {
    unicode_ok_in(cfg!(windows), |name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

fn unicode_ok_in(windows: bool, variable: impl Fn(&str) -> Option<String>) -> bool {
    match ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(&variable) {
        Some(locale) => locale.to_ascii_lowercase().replace('-', "").contains("utf8"),
        // The fonts of the classic console lack most block characters; newer terminals say who they are.
        None => windows && ["WT_SESSION", "TERM_PROGRAM"].into_iter().find_map(&variable).is_some(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spikes_and_gaps_survive() {
        let mut values = vec![Some(0.0); 1000];
        values[333] = Some(250.0);
        values[750..].fill(None);
        assert_eq!(sparkline(&values, 4, 100.0, true), "▁█▁ ");
        assert_eq!(sparkline(&values, 4, 100.0, false), "_#_ ");
        assert_eq!(sparkline(&[], 4, 0.0, true), "");
    }

    #[test]
    fn the_first_locale_variable_decides() {
        let with = |windows, set: &[(&str, &str)]| {
            unicode_ok_in(windows, |name| set.iter().find(|v| v.0 == name).map(|v| v.1.to_owned()))
        };
        assert!(with(false, &[("LANG", "en_GB.UTF-8")]));
        assert!(!with(false, &[("LANG", "C.utf8"), ("LC_ALL", "C")]));
        assert!(!with(true, &[]));
        assert!(with(true, &[("WT_SESSION", "1")]));
    }
}

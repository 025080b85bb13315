use jiff::Timestamp;

use super::{Spike, SpikeFinder};
use crate::record::{OTHERS, Reading, Row, RowKind};

const HOUR: i64 = 3600;

type Rows = Vec<(&'static str, f64)>;

fn spikes_of(seconds: i64, mut rows_at: impl FnMut(i64) -> Vec<Row>) -> Vec<Spike> {
    let mut finder = SpikeFinder { is_of_machine: true, ..SpikeFinder::default() };
    for second in 0..seconds {
        let rows = rows_at(second);
        let cpu_s = rows.iter().map(|row| row.cpu_s).sum();
        let end = Timestamp::from_second(second + 1).unwrap();
        finder.add(Reading { by: Some(rows), ..Reading::new(end, "machine", 1.0, cpu_s) });
    }
    finder.finish()
}

fn row(name: &str, cpu_s: f64) -> Row {
    Row { cpu_s, ..Row::new(if name == OTHERS { RowKind::Others } else { RowKind::Named }, name) }
}

/// The start, the length and the culprits of each spike. `cores_at` gives the rows of a second.
fn found(seconds: i64, mut cores_at: impl FnMut(i64) -> Rows) -> Vec<(i64, i64, String)> {
    let spikes = spikes_of(seconds, |second| {
        let rows = cores_at(second).into_iter().filter(|(_, cores)| *cores > 0.0);
        rows.map(|(name, cores)| row(name, cores)).collect()
    });
    let describe = |spike: &Spike| {
        let names: Vec<&str> = spike.who.iter().map(Row::label).collect();
        (spike.start.as_second(), spike.length_s as i64, names.join(" "))
    };
    spikes.iter().map(describe).collect()
}

fn during(second: i64, start: i64, length: i64, cores: f64) -> f64 {
    if (start..start + length).contains(&second) { cores } else { 0.0 }
}

/// Gives numbers that are spread evenly between 0 and 1, the same in every run.
fn dice() -> impl FnMut() -> f64 {
    let mut state = 1_u64;
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((state >> 11) + 1) as f64 / (1_u64 << 53) as f64
    }
}

#[test]
fn a_spike_is_found_wherever_it_starts_and_however_long_it_is() {
    for (seconds, start, length) in [
        (4 * HOUR, 0, 1800),
        (4 * HOUR, 300, 1800),
        (4 * HOUR, 2 * HOUR + 7, 1),
        (4 * HOUR, 4 * HOUR - 1800, 1800),
        (2400, 300, 1800),
        (60, 1, 20),
        (10, 2, 6),
    ] {
        let mut dice = dice();
        let rows = |at| vec![("db", 0.3 + 0.1 * dice()), ("xz", during(at, start, length, 1.0))];
        assert_eq!(found(seconds, rows), [(start, length, "xz".into())], "in {seconds} s");
    }
}

#[test]
fn a_busy_day_is_no_spike_and_hides_none_in_the_night() {
    let mut dice = dice();
    let (dawn, dusk) = (2 * HOUR + 35, 8 * HOUR + 25);
    let rows = |at| {
        let web = 0.05 + during(at, dawn, dusk - dawn, 4.0 + 2.0 * dice());
        vec![("web", web), ("xz", during(at, dusk + 900, 30, 0.6))]
    };
    assert_eq!(found(11 * HOUR, rows), [(dusk + 900, 30, "xz".into())]);
}

#[test]
fn a_newcomer_on_a_full_machine_is_a_spike_and_the_program_that_it_squeezed_is_not() {
    for (seconds, start, length) in [(3 * HOUR, HOUR, 120), (600, 200, 200), (30, 20, 10)] {
        let rows = |at| {
            let xz = during(at, start, length, 0.7);
            vec![("solver", 2.0 - xz), ("xz", xz)]
        };
        assert_eq!(found(seconds, rows), [(start, length, "xz".into())], "in {seconds} s");
    }
}

#[test]
fn a_row_that_only_rises_out_of_the_others_is_no_newcomer() {
    let rows = |at| vec![("a", 1.0), (if at == 50 { "c" } else { "b" }, 0.9), (OTHERS, 5.0)];
    assert_eq!(found(100, rows), []);
}

#[test]
fn steady_or_noisy_use_has_no_spike() {
    for seconds in [40, 600, 5 * HOUR] {
        let (mut dice, mut drift) = (dice(), 0.0);
        for shape in ["steady", "even", "skewed", "on and off", "drifting", "with a pause"] {
            let mut cores = |at: i64| match shape {
                "steady" => 1.5,
                "even" => 2.0 * dice(),
                "skewed" => -0.3 * dice().ln(),
                "on and off" => (dice() + 0.1).round(),
                "drifting" => {
                    drift = 0.9 * drift + 0.3 * (dice() - 0.5);
                    1.0 + drift
                }
                _ => 1.0 - during(at, seconds / 3, seconds / 3, 1.0),
            };
            assert_eq!(found(seconds, |at| vec![("db", cores(at))]), [], "{shape}, {seconds} s");
        }
    }
}

#[test]
fn a_long_spike_in_noise_is_one_spike_despite_its_pauses() {
    let mut dice = dice();
    let rows = |at| {
        let xz = if at % 200 < 3 { 0.0 } else { during(at, HOUR + 10, 1790, 1.0) };
        vec![("db", dice()), ("xz", xz)]
    };
    let spikes = found(3 * HOUR, rows);
    let [(start, length, who)] = &spikes[..] else { panic!("{spikes:?}") };
    assert!(
        (start - HOUR - 10).abs() < 3 && (length - 1790).abs() < 6 && who == "xz",
        "{spikes:?}"
    );
}

#[test]
fn each_spike_has_the_origin_that_its_program_had_then() {
    let spikes = spikes_of(600, |at| {
        let by = |user: &str, cpu_s| Row { user: Some(user.into()), ..row("xz", cpu_s) };
        match at {
            100 => vec![by("ann", 1.0)],
            101..110 => vec![row("xz", 1.0)],
            115 => vec![by("bob", 2.0)],
            _ => Vec::new(),
        }
    });
    let users: Vec<_> = spikes.iter().map(|spike| spike.who[0].user.as_deref()).collect();
    assert_eq!(users, [Some("ann"), Some("bob")]);
}

//! Sums that can be checked on paper, and the rates of errors in seeded simulations.

use distrs::Normal;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::estimate::critical_t;
use super::*;

fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-3, "{found} is not {expected}");
}

fn change(base: &[f64], new: &[f64], method: Method) -> Option<Interval> {
    Estimate::typical(new).unwrap().change_from(&Estimate::typical(base).unwrap(), method)
}

/// A machine on which the same work takes a different time in each run.
struct Machine {
    random: TestRng,
    /// The standard deviation of the logarithm of a run's time, and of the drift in each turn.
    noise: f64,
    drift: f64,
}

impl Machine {
    fn new(noise: f64, drift: f64) -> Machine {
        Machine { random: TestRng::from_seed(RngAlgorithm::XorShift, &[7; 16]), noise, drift }
    }

    fn factor(&mut self, stddev: f64) -> f64 {
        (stddev * Normal::ppf(self.random.random_range(1e-9..1.0), 0.0, 1.0)).exp()
    }

    fn runs(&mut self, count: usize, cost: f64) -> Vec<f64> {
        (0..count).map(|_| cost * self.factor(self.noise)).collect()
    }

    /// The times of both sides in each turn. On `odd_side`, an early run takes 20 times as long.
    fn turns(&mut self, count: usize, increase: f64, odd_side: Option<usize>) -> [Vec<f64>; 2] {
        let mut sides = [self.runs(count, 1.0), self.runs(count, 1.0 + increase)];
        let mut slowness = 1.0;
        for turn in 0..count {
            slowness *= self.factor(self.drift);
            sides.iter_mut().for_each(|side| side[turn] *= slowness);
        }
        if let Some(side) = odd_side {
            sides[side][self.random.random_range(0..FEWEST_TURNS)] *= 20.0;
        }
        sides
    }
}

/// The interval with which `compare` would end, if it had time for all these turns.
fn compare([base, new]: &[Vec<f64>; 2], limit: Option<f64>) -> Interval {
    let mut stopping = Stopping::new(limit);
    let stop = (1..=base.len()).find(|&turns| stopping.can_tell(&base[..turns], &new[..turns]));
    match stop {
        Some(turns) => change(&base[..turns], &new[..turns], Stopping::EARLY).unwrap(),
        None => change(base, new, Stopping::AT_THE_END).unwrap(),
    }
}

/// How often `trial` is true, in percent.
fn percent(mut trial: impl FnMut() -> bool) -> f64 {
    (0..2000).filter(|_| trial()).count() as f64 / 20.0
}

#[test]
fn critical_values_are_those_of_the_printed_tables() {
    for (degrees, t) in [(1, 12.706), (2, 4.303), (3, 3.182), (9, 2.262), (120, 1.980)] {
        assert_near(critical_t(0.05, f64::from(degrees)), t);
    }
    assert_near(critical_t(0.001, 10.0), 4.587);
}

#[test]
fn small_samples_match_the_sums_on_paper() {
    let four = Estimate::typical(&[1.0, 2.0, 3.0, 6.0]).unwrap();
    assert_near(four.value, 3.0);
    assert_near(four.stddev(), (14.0f64 / 3.0).sqrt());
    assert_near(four.interval().high, 3.0 + 3.1824 * four.stddev() / 2.0);
    // These are winsorized to 2, 2, 3, 4 and 4, whose squared deviations add up to 4.
    let five = Estimate::typical(&[1.0, 2.0, 3.0, 4.0, 90.0]).unwrap();
    assert_near(five.interval().high, 3.0 + 4.3027 * (4.0f64 / (3.0 * 2.0)).sqrt());
    assert!(Estimate::typical(&[1.0]).is_none());
    assert_eq!(change(&[0.0; 3], &[3.0; 3], Method::APART), None);
    assert_eq!(change(&[0.0, 0.0, 1.0], &[3.0; 3], Method::APART), None);
}

#[test]
fn runs_that_round_to_the_same_tick_are_not_without_noise() {
    for tick in [0.015_625, 0.01] {
        for method in [Method::APART, Method::IN_TURNS] {
            let of_ticks = |ticks: f64| change(&[ticks * tick; 50], &[ticks * tick; 50], method);
            // Both 30 ms and 34 ms are two ticks of Windows.
            assert!(of_ticks(2.0).unwrap().contains(34.0 / 30.0 - 1.0));
            assert_eq!(Verdict::of(of_ticks(201.0).unwrap(), None), Verdict::Same);
        }
    }
    assert!(change(&[0.030_123; 3], &[0.030_123; 3], Method::APART).unwrap().high < 1e-6);
}

#[test]
fn intervals_hold_the_truth_about_95_times_in_100() {
    let mut machine = Machine::new(0.05, 0.0);
    for (base_runs, new_runs) in [(3, 3), (5, 5), (10, 10), (6, 20), (30, 4), (100, 100)] {
        for method in [Method::APART, Method::IN_TURNS] {
            if method.is_paired && base_runs != new_runs {
                continue;
            }
            let held = percent(|| {
                let base = Estimate::typical(&machine.runs(base_runs, 2.0)).unwrap();
                let new = Estimate::typical(&machine.runs(new_runs, 2.4)).unwrap();
                let change = new.change_from(&base, method).unwrap();
                assert_eq!(new.difference_from(&base, method).contains(0.0), change.contains(0.0));
                change.contains(0.2)
            });
            assert!((93.0..99.0).contains(&held), "{base_runs}, {new_runs}, {method:?}: {held}");
        }
    }
}

#[test]
fn one_odd_run_in_ten_neither_hides_a_change_nor_makes_one() {
    let mut machine = Machine::new(0.01, 0.0);
    for odd_side in [0, 1] {
        let mut failures = |increase| {
            percent(|| {
                let [base, new] = machine.turns(10, increase, Some(odd_side));
                change(&base, &new, Method::APART).unwrap().low > 0.05
            })
        };
        assert_eq!((failures(0.0), failures(1.0)), (0.0, 100.0));
        assert!(failures(0.1) > 99.0);
    }
}

#[test]
fn stopping_early_does_not_add_false_verdicts() {
    for (noise, drift, turns) in [(0.02, 0.0, 12), (0.1, 0.02, 40), (0.3, 0.0, 150)] {
        for odd_side in [None, Some(1)] {
            let mut machine = Machine::new(noise, drift);
            let false_changes = percent(|| {
                let change = compare(&machine.turns(turns, 0.0, odd_side), None);
                matches!(Verdict::of(change, None), Verdict::Cheaper | Verdict::Costlier)
            });
            // A change right at the limit is the hardest: both Over and Within are then errors.
            let misses = percent(|| {
                !compare(&machine.turns(turns, 0.05, odd_side), Some(0.05)).contains(0.05)
            });
            assert!(false_changes <= 5.0 && misses <= 5.0, "{turns}: {false_changes}, {misses}");
        }
    }
}

#[test]
fn testing_a_plain_interval_after_each_turn_would_add_them() {
    let mut machine = Machine::new(0.1, 0.0);
    let false_changes = percent(|| {
        let [base, new] = machine.turns(30, 0.0, None);
        let after = |turns| change(&base[..turns], &new[..turns], Method::IN_TURNS);
        (FEWEST_TURNS..=30).filter_map(after).any(|change| !change.contains(0.0))
    });
    assert!(false_changes > 15.0, "{false_changes}");
}

#[test]
fn taking_turns_finds_a_tenth_more_work_despite_drift_and_an_odd_run() {
    for odd_side in [None, Some(0), Some(1)] {
        let mut machine = Machine::new(0.04, 0.02);
        let mut failures = |increase| {
            percent(|| compare(&machine.turns(50, increase, odd_side), Some(0.05)).low > 0.05)
        };
        let (unchanged, changed) = (failures(0.0), failures(0.1));
        assert!(unchanged <= 0.5 && changed >= 90.0, "{odd_side:?}: {unchanged}, {changed}");
    }
}

#[test]
fn a_clear_answer_takes_few_turns() {
    for increase in [0.0, 1.0, -0.5] {
        let [base, new] = Machine::new(0.005, 0.0).turns(12, increase, None);
        let mut stopping = Stopping::new(None);
        assert!((1..=12).any(|turns| stopping.can_tell(&base[..turns], &new[..turns])));
    }
}

#[test]
fn only_a_run_far_from_the_rest_is_odd() {
    let odd = |times: &[f64]| Scatter::of(times).unwrap().odd_runs;
    assert_eq!(odd(&[0.2513, 0.0011, 0.0012, 0.0010]), [0]);
    assert_eq!(odd(&[0.2513, 0.2498, 0.0012]), [2]);
    // These are noise, tiny times, a single tick, and too few runs to tell.
    for usual in [&[0.11, 0.19, 0.31][..], &[0.003, 0.001, 0.001], &[0.02, 0.01, 0.01], &[9.0, 1.0]]
    {
        assert!(odd(usual).is_empty(), "{usual:?}");
    }
    let Scatter { median, min, max, .. } = Scatter::of(&[4.0, 1.0, 2.0, 9.0]).unwrap();
    assert_eq!([median, min, max], [3.0, 1.0, 9.0]);
}

#[test]
fn odd_runs_that_recur_are_never_trimmed_into_no_change() {
    let mut machine = Machine::new(0.005, 0.0);
    for odd_side in [0, 1] {
        let mut sides = machine.turns(20, 0.0, None);
        sides[odd_side].iter_mut().step_by(10).for_each(|run| *run *= 10.0);
        let change = change(&sides[0], &sides[1], Method::IN_TURNS).unwrap();
        assert_eq!(Verdict::of(change, None), Verdict::Inconclusive);
        assert!(change.contains([-0.47, 0.9][odd_side]), "{change:?}");
    }
}

#[test]
fn a_tenth_more_work_is_found_among_odd_runs_that_recur() {
    let mut machine = Machine::new(0.03, 0.0);
    let mut failures = |increase| {
        percent(|| {
            let mut sides = machine.turns(50, increase, None);
            for (first, side) in [3, 11].into_iter().zip(&mut sides) {
                side.iter_mut().skip(first).step_by(17).for_each(|run| *run *= 3.0);
            }
            compare(&sides, Some(0.05)).low > 0.05
        })
    };
    let (unchanged, changed) = (failures(0.0), failures(0.1));
    assert!(unchanged <= 0.5 && changed >= 90.0, "{unchanged}, {changed}");
}

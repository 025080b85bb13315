//! Windows units, names and small decisions.

use crate::model::cpu_time::CpuTime;
use std::collections::BTreeMap;
use std::time::Duration;

/// The value of a `FILETIME`.
pub(crate) fn join_halves(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

pub(crate) fn from_100ns(units: u64) -> Duration {
    Duration::from_nanos_u128(u128::from(units) * 100)
}

pub(crate) fn cpu_time(user: u64, kernel: u64) -> CpuTime {
    CpuTime { user: from_100ns(user), system: from_100ns(kernel) }
}

/// The due time of a waitable timer, which is negative to mean "from now". Never early.
pub(crate) fn relative_due_time(wait: Duration) -> i64 {
    -i64::try_from(wait.as_nanos().div_ceil(100)).unwrap_or(i64::MAX).max(1)
}

/// How long the machine has slept: the time since boot, less the time for which it was awake.
pub(crate) fn time_asleep(since_boot_ms: u64, awake_100ns: u64) -> Duration {
    Duration::from_millis(since_boot_ms).saturating_sub(from_100ns(awake_100ns))
}

/// The time spent in Modern Standby, in which programs are suspended while the clocks run on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standby {
    ended: Duration,
    since: Option<Duration>,
}

impl Standby {
    pub const NONE: Standby = Standby { ended: Duration::ZERO, since: None };

    /// Takes in a `PBT_` notice that came at `now`. In an ordinary sleep that clock stands still,
    /// so such a sleep is not counted a second time.
    pub fn notice(&mut self, event: u32, now: Duration) {
        const SUSPEND: u32 = 4;
        const RESUME_BY_USER: u32 = 7;
        const RESUME: u32 = 18;
        match event {
            SUSPEND => self.since = self.since.or(Some(now)),
            RESUME | RESUME_BY_USER => *self = Standby { ended: self.total(now), since: None },
            _ => {}
        }
    }

    /// It includes a standby that has not been said to be over, since a reading can come first.
    pub fn total(&self, now: Duration) -> Duration {
        self.ended + self.since.map_or(Duration::ZERO, |since| now.saturating_sub(since))
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['\\', '/']).next().unwrap_or(path)
}

/// `Notepad.EXE` and `notepad` are one program.
pub(crate) fn comparable_name(name: &str) -> String {
    let mut name = name.to_lowercase();
    if let Some(stem) = name.strip_suffix(".exe").filter(|stem| !stem.is_empty()) {
        name.truncate(stem.len());
    }
    name
}

/// Divides a command line into arguments as the C run-time library does.
pub(crate) fn split_command_line(line: &str) -> Vec<String> {
    let mut arguments = Vec::new();
    let mut current: Option<String> = None;
    let mut quoted = false;
    let mut rest = line.chars().peekable();
    while let Some(next) = rest.next() {
        if matches!(next, ' ' | '\t') && !quoted {
            if let Some(argument) = current.take() {
                arguments.push(argument);
            }
            continue;
        }
        let text = current.get_or_insert_default();
        // The program's path has no escapes.
        let escapes = !arguments.is_empty();
        match next {
            '\\' if escapes => {
                let run = 1 + std::iter::from_fn(|| rest.next_if_eq(&'\\')).count();
                let before_quote = rest.peek() == Some(&'"');
                text.extend(std::iter::repeat_n('\\', if before_quote { run / 2 } else { run }));
                if before_quote && run % 2 == 1 {
                    text.extend(rest.next());
                }
            }
            '"' if escapes && quoted && rest.peek() == Some(&'"') => text.extend(rest.next()),
            '"' => quoted = !quoted,
            other => text.push(other),
        }
    }
    arguments.extend(current);
    arguments
}

/// What Windows tells of where one process may run.
#[derive(Clone, Debug)]
pub(crate) struct Affinity {
    pub groups: Vec<u16>,
    /// Its CPUs within the group, if it has only one.
    pub mask: u64,
}

/// How many CPUs the processes may use between them, on a machine with `group_sizes` CPUs in
/// its processor groups. The masks were read by a program whose words have `mask_bits`.
pub(crate) fn usable_cpus(
    processes: &[Affinity],
    group_sizes: &[u32],
    mask_bits: u32,
) -> Option<u32> {
    // WOW64 folds the top half of a mask into the bottom half, and may hide the CPUs beyond 32.
    if mask_bits < 64 && group_sizes.iter().any(|&size| size >= mask_bits) {
        return None;
    }
    let mut masks: BTreeMap<u16, u64> = BTreeMap::new();
    for process in processes {
        for &group in &process.groups {
            let size = (*group_sizes.get(usize::from(group))?).clamp(1, 64);
            let mask = match process.groups.len() {
                // From Windows 11 on, a process that reports one whole group may use them all.
                1 if group_sizes.len() > 1 && process.mask.count_ones() >= size => return None,
                1 => process.mask,
                _ => u64::MAX >> (64 - size),
            };
            *masks.entry(group).or_default() |= mask;
        }
    }
    Some(masks.values().map(|mask| mask.count_ones()).sum()).filter(|&count| count > 0)
}

/// The cap in CPUs, from the two words of a `JOBOBJECT_CPU_RATE_CONTROL_INFORMATION`. A weight, or
/// a rate that holds only under contention, is no cap.
pub(crate) fn rate_cap(flags: u32, rate: u32, cpus: u32) -> Option<f64> {
    const ENABLE: u32 = 0x1;
    const HARD_CAP: u32 = 0x4;
    const MIN_MAX_RATE: u32 = 0x10;
    const WHOLE_MACHINE: u32 = 10_000;
    let rate = match flags {
        _ if flags & ENABLE == 0 => return None,
        _ if flags & MIN_MAX_RATE != 0 => rate >> 16,
        _ if flags & HARD_CAP != 0 => rate,
        _ => return None,
    };
    let is_cap = (1..WHOLE_MACHINE).contains(&rate);
    is_cap.then(|| f64::from(rate) * f64::from(cpus) / f64::from(WHOLE_MACHINE))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ms, seeded};
    use proptest::prelude::*;

    #[test]
    fn time_does_not_jump_when_the_low_word_wraps() {
        let before = from_100ns(join_halves(0, u32::MAX - 4_999));
        let after = from_100ns(join_halves(1, 5_000));
        assert_eq!(after - before, ms(1));
        assert_eq!(from_100ns(join_halves(1, 0)), Duration::from_nanos(429_496_729_600));
    }

    #[test]
    fn an_hour_asleep_shows_even_as_32_bits_of_milliseconds_run_out() {
        let up = u64::from(u32::MAX) - 500;
        assert_eq!(time_asleep(up, up * 10_000), ms(0));
        assert_eq!(time_asleep(up + 1000, (up + 1000) * 10_000), ms(0));
        assert_eq!(time_asleep(up + 3_601_000, (up + 1000) * 10_000), ms(3_600_000));
        assert_eq!(time_asleep(up, (up + 15) * 10_000), ms(0));
    }

    #[test]
    fn a_due_time_is_always_relative_and_never_early() {
        assert_eq!(relative_due_time(Duration::ZERO), -1);
        assert_eq!(relative_due_time(Duration::from_nanos(101)), -2);
        assert_eq!(relative_due_time(Duration::MAX), -i64::MAX);
    }

    #[test]
    fn names_compare_without_case_or_exe() {
        assert_eq!(comparable_name("Notepad.EXE"), "notepad");
        assert_eq!(comparable_name("ÉDITEUR"), "éditeur");
        assert_eq!(comparable_name("a.exe.exe"), "a.exe");
        assert_eq!(comparable_name(".exe"), ".exe");
    }

    #[test]
    fn command_lines_split_at_unquoted_blanks() {
        assert_eq!(
            split_command_line(r#""C:\Program Files\"py.exe  "a b" c\d "" e\\"f g" h\"i "j""k""#),
            [r"C:\Program Files\py.exe", "a b", r"c\d", "", r"e\f g", r#"h"i"#, r#"j"k"#]
        );
    }

    fn on(groups: &[u16], mask: u64) -> Affinity {
        Affinity { groups: groups.to_vec(), mask }
    }

    #[test]
    fn cpus_are_counted_in_every_group() {
        let sizes = [64, 64, 16];
        assert_eq!(usable_cpus(&[on(&[0, 1, 2], 0)], &sizes, 64), Some(144));
        assert_eq!(
            usable_cpus(&[on(&[0], 0b11), on(&[1], 0b11), on(&[1], 0b110)], &sizes, 64),
            Some(5)
        );
        assert_eq!(usable_cpus(&[on(&[0], u64::MAX)], &[64], 64), Some(64));
    }

    #[test]
    fn an_affinity_that_cannot_be_known_is_absent() {
        assert_eq!(usable_cpus(&[on(&[0], u64::MAX)], &[64, 64], 64), None);
        assert_eq!(usable_cpus(&[], &[8], 64), None);
    }

    #[test]
    fn a_32_bit_program_knows_no_affinity_on_a_machine_that_its_masks_cannot_hold() {
        assert_eq!(usable_cpus(&[on(&[0], u32::MAX.into())], &[48], 32), None);
        assert_eq!(usable_cpus(&[on(&[0], 0b11)], &[16], 32), Some(2));
    }

    #[test]
    fn only_a_hard_cap_or_a_highest_rate_is_a_limit() {
        assert_eq!(rate_cap(0x5, 2500, 8), Some(2.0));
        assert_eq!(rate_cap(0x11, 5000 << 16 | 100, 8), Some(4.0));
        for (flags, rate) in [(0, 0), (0x4, 2500), (0x1, 2500), (0x3, 5), (0x5, 10_000)] {
            assert_eq!(rate_cap(flags, rate, 8), None, "{flags:#x}");
        }
    }

    #[test]
    fn standby_counts_from_its_notice_to_the_first_notice_of_its_end() {
        let mut standby = Standby::NONE;
        standby.notice(4, ms(1000));
        assert_eq!(standby.total(ms(61_000)), ms(60_000));
        standby.notice(18, ms(61_005));
        standby.notice(7, ms(63_000));
        assert_eq!(standby.total(ms(99_000)), ms(60_005));
    }

    fn quote(argument: &str) -> String {
        let mut quoted = String::from('"');
        let mut backslashes = 0;
        for next in argument.chars() {
            if next == '"' {
                quoted += &"\\".repeat(backslashes + 1);
            }
            backslashes = if next == '\\' { backslashes + 1 } else { 0 };
            quoted.push(next);
        }
        quoted + &"\\".repeat(backslashes) + "\""
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn every_filetime_converts_exactly(high: u32, low: u32) {
            let nanos = (u128::from(high) * (1 << 32) + u128::from(low)) * 100;
            prop_assert_eq!(from_100ns(join_halves(high, low)).as_nanos(), nanos);
        }

        #[test]
        fn quoted_arguments_come_back(arguments in prop::collection::vec(r#"[a \t"\\é]{0,6}"#, 0..5)) {
            let line = arguments.iter().fold("x".to_owned(), |line, next| line + " " + &quote(next));
            prop_assert_eq!(&split_command_line(&line)[1..], &arguments[..]);
        }
    }
}

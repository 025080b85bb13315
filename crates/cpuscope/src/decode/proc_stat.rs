//! The files of `/proc/PID`.

use crate::model::cpu_time::{CpuTime, Times};
use crate::model::process::{ProcessId, ProcessInfo};
use std::time::Duration;

const SIGCHLD_BIT: u64 = 1 << 16;

/// Bits of the `flags` field.
const PF_KTHREAD: u64 = 0x0020_0000;
const PF_EXITING: u64 = 0x4;
const PF_FORKNOEXEC: u64 = 0x40;

/// The units that a `stat` file counts in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Units {
    pub ticks_per_second: u64,
    pub page_bytes: u64,
    /// False under gVisor, which shows a `startcode` of 0 for every process.
    pub has_startcode: bool,
}

impl Units {
    pub fn duration(self, ticks: u64) -> Duration {
        let rate = self.ticks_per_second.clamp(1, 1_000_000_000);
        Duration::new(ticks / rate, (ticks % rate * 1_000_000_000 / rate) as u32)
    }
}

/// A `stat` file. Parsing one allocates nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stat<'a> {
    pub name: &'a [u8],
    /// The letter that `ps` shows.
    pub state: u8,
    /// Its `exit_signal` is -1, as that of any thread but the first of a process is.
    pub has_no_exit_signal: bool,
    /// By their numbers in proc(5). Negative and missing values are zero.
    fields: [u64; 49],
    units: Units,
}

impl<'a> Stat<'a> {
    pub fn parse(bytes: &'a [u8], units: Units) -> Option<Stat<'a>> {
        // The name may hold anything, parentheses too, but nothing after it can.
        let open = bytes.iter().position(|&byte| byte == b'(')?;
        let close = bytes.iter().rposition(|&byte| byte == b')')?;
        let name = bytes.get(open + 1..close)?;
        let mut words = words(&bytes[close + 1..]);
        let state = *words.next()?.first()?;
        let mut fields = [0; 49];
        let (mut last, mut has_no_exit_signal) = (0, false);
        for (number, word) in (4..fields.len()).zip(words) {
            fields[number] = if word.starts_with(b"-") { 0 } else { number_in(word)? };
            has_no_exit_signal |= number == 38 && word == b"-1";
            last = number;
        }
        (last >= 24).then_some(Stat { name, state, has_no_exit_signal, fields, units })
    }

    fn cpu(&self, first_field: usize) -> CpuTime {
        let part = |offset: usize| self.units.duration(self.fields[first_field + offset]);
        CpuTime { user: part(0), system: part(1) }
    }

    pub fn own(&self) -> CpuTime {
        self.cpu(14)
    }

    pub fn threads(&self) -> u32 {
        self.fields[20].try_into().unwrap_or(u32::MAX)
    }

    /// A process whose main thread alone has exited also shows as a zombie.
    pub fn has_exited(&self) -> bool {
        self.is_being_reaped() || (self.state == b'Z' && self.threads() <= 1)
    }

    /// When it started, in ticks since boot.
    pub fn start(&self) -> u64 {
        self.fields[22]
    }

    /// Its minor and major page faults. Its memory hardly grows without one.
    pub fn faults(&self) -> u64 {
        self.fields[10].wrapping_add(self.fields[12])
    }

    /// Its own minor and major faults, and those of the children that it has reaped.
    pub fn minor_and_major_faults(&self) -> ([u64; 2], [u64; 2]) {
        ([self.fields[10], self.fields[12]], [self.fields[11], self.fields[13]])
    }

    pub fn parent(&self) -> u32 {
        self.fields[4].try_into().unwrap_or(0)
    }

    /// Its parent may already have been credited with its time.
    pub fn is_being_reaped(&self) -> bool {
        matches!(self.state, b'X' | b'x')
    }

    /// Unknown while other threads outlive the main one, since the file then shows no memory.
    pub fn rss_bytes(&self) -> Option<u64> {
        let is_shown = self.fields[23] != 0 || self.threads() <= 1;
        is_shown.then(|| self.fields[24].saturating_mul(self.units.page_bytes))
    }

    /// Where its stack and its arguments begin, which `exec` chooses anew. Without address space
    /// randomization, only the length of the arguments moves them. Zero to those who may not trace
    /// it.
    pub fn image(&self) -> u64 {
        if self.is_loading() { 0 } else { self.fields[28] ^ self.fields[48].rotate_left(32) }
    }

    pub fn startcode(&self) -> u64 {
        self.fields[26]
    }

    /// It has an address space but no code in it yet. `exec` sets the code's address last.
    fn is_loading(&self) -> bool {
        self.units.has_startcode && self.fields[23] != 0 && self.startcode() == 0
    }

    pub fn reaped_time(&self) -> Duration {
        self.cpu(16).total()
    }

    pub fn info(&self, pid: u32) -> ProcessInfo {
        let id = |number: usize| self.fields[number].try_into().unwrap_or(0);
        ProcessInfo {
            id: ProcessId { pid, start: self.start() },
            parent: id(4),
            group: id(5),
            session: id(6),
            comm: String::from_utf8_lossy(self.name).into(),
            image: self.image(),
            is_time_disputed: false,
            own: Times::exact(self.own()),
            reaped: self.cpu(16),
            // A parent is credited with the page faults of its children too, and exactly.
            reap_mark: self.fields[11].wrapping_add(self.fields[16]).wrapping_add(self.fields[17]),
            // Kernel threads ignore every signal, but have no children whose time could be lost.
            ignores_sigchld: self.fields[33] & SIGCHLD_BIT != 0 && self.fields[9] & PF_KTHREAD == 0,
            marks_its_reaper: self.fields[10] != 0,
            is_fork: self.fields[9] & PF_FORKNOEXEC != 0,
            is_loading: self.is_loading(),
            is_asleep: !matches!(self.state, b'R' | b'D'),
            is_exiting: self.fields[9] & PF_EXITING != 0,
            is_being_reaped: self.is_being_reaped(),
            exited: self.has_exited(),
            threads: self.threads(),
            rss_bytes: self.rss_bytes(),
            faults: Some(self.faults()),
        }
    }
}

/// A thread's running and waiting time, from its `schedstat` file.
pub(crate) fn schedstat(bytes: &[u8]) -> Option<(Duration, Duration)> {
    let mut numbers = words(bytes).map(number_in);
    let (running, waiting, slices) = (numbers.next()??, numbers.next()??, numbers.next()??);
    // A kernel with the file but the statistics switched off prints zeros.
    (running != 0 || slices != 0)
        .then(|| (Duration::from_nanos(running), Duration::from_nanos(waiting)))
}

/// The number of the system call that a thread sleeps in, and its first argument, from its `syscall`
/// file.
pub(crate) fn system_call(bytes: &[u8]) -> Option<(u64, u64)> {
    let mut words = words(bytes);
    let number = number_in(words.next()?)?;
    let argument = str::from_utf8(words.next()?.strip_prefix(b"0x")?).ok()?;
    Some((number, u64::from_str_radix(argument, 16).ok()?))
}

/// The machine's stolen and busy ticks, from the first line of `/proc/stat`.
pub(crate) fn stolen_and_busy(bytes: &[u8]) -> Option<(u64, u64)> {
    let ticks: Vec<u64> = words(bytes).skip(1).take(8).map(number_in).collect::<Option<_>>()?;
    let [user, nice, system, _idle, _io, interrupts, soft, stolen] = ticks[..] else { return None };
    Some((stolen, [user, nice, system, interrupts, soft].into_iter().fold(0, u64::saturating_add)))
}

/// The process that a thread belongs to, from its `status` file.
pub(crate) fn thread_group(status: &[u8]) -> Option<u32> {
    value(status, "Tgid:")?.try_into().ok()
}

/// The number on the line of a `status` or `smaps_rollup` file that starts with `key`.
pub(crate) fn value(file: &[u8], key: &str) -> Option<u64> {
    let mut lines = file.split(|&byte| byte == b'\n');
    number_in(words(lines.find_map(|line| line.strip_prefix(key.as_bytes()))?).next()?)
}

/// Like `value`, in bytes, for a line that is in kB.
pub(crate) fn size(file: &[u8], key: &str) -> Option<u64> {
    value(file, key)?.checked_mul(1024)
}

/// From a `status` file: the PID that the process sees itself as having, if it is in a nested PID
/// namespace.
pub(crate) fn inner_pid(status: &[u8]) -> Option<u32> {
    let mut lines = status.split(|&byte| byte == b'\n');
    let pids = lines.find_map(|line| line.strip_prefix(b"NSpid:"))?;
    number_in(words(pids).skip(1).last()?)?.try_into().ok()
}

/// The arguments in a `cmdline` file.
pub(crate) fn arguments(bytes: &[u8]) -> Vec<String> {
    // A process that has set its title pads it with NULs.
    let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    if end == 0 {
        return Vec::new();
    }
    let arguments = bytes[..end].split(|&byte| byte == 0);
    arguments.map(|argument| String::from_utf8_lossy(argument).into_owned()).collect()
}

fn words(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

pub(crate) fn number_in(word: &[u8]) -> Option<u64> {
    let digit = |sum: u64, byte: &u8| {
        sum.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
    };
    if word.is_empty() { None } else { word.iter().try_fold(0, digit) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu, ms, seeded};
    use proptest::prelude::*;

    const UNITS: Units = Units { ticks_per_second: 100, page_bytes: 4096, has_startcode: true };

    fn stat(name: &[u8], state: char, user: u64, threads: u32) -> Vec<u8> {
        let tail = format!(
            ") {state} 7 8 9 0 -1 4194304 100 55 0 0 {user} 25 300 40 20 0 {threads} 0 123456 \
             1000000 250 18446744073709551615 1 1 999 0 0 0 0 65536 0 0 0 0 17 1 0 0 0 0 0\n"
        );
        [b"42 (", name, tail.as_bytes()].concat()
    }

    #[test]
    fn every_field_comes_from_its_place() {
        let entry = Stat::parse(&stat(b"a) R 1 (b", 'S', 150, 3), UNITS).unwrap().info(42);
        assert_eq!(
            (&*entry.comm, entry.parent, entry.group, entry.session),
            ("a) R 1 (b", 7, 8, 9)
        );
        assert_eq!((entry.own.split(), entry.reaped), (cpu(1500, 250), cpu(3000, 400)));
        assert_eq!((entry.id.start, entry.threads, entry.image), (123456, 3, 999));
        assert_eq!(
            (entry.rss_bytes, entry.ignores_sigchld, entry.exited),
            (Some(1_024_000), true, false)
        );
    }

    #[test]
    fn a_zombie_main_thread_with_a_live_worker_has_not_exited() {
        assert!(!Stat::parse(&stat(b"x", 'Z', 1, 2), UNITS).unwrap().has_exited());
        assert!(Stat::parse(&stat(b"x", 'Z', 1, 1), UNITS).unwrap().has_exited());
    }

    #[test]
    fn no_address_space_is_no_memory_unless_another_thread_may_have_it() {
        for (threads, expected) in [(1, Some(0)), (2, None)] {
            let text = String::from_utf8(stat(b"x", 'R', 1, threads))
                .unwrap()
                .replace("1000000 250", "0 0");
            assert_eq!(Stat::parse(text.as_bytes(), UNITS).unwrap().rss_bytes(), expected);
        }
    }

    #[test]
    fn a_startcode_of_zero_means_an_exec_only_where_other_processes_have_one() {
        let text = String::from_utf8(stat(b"x", 'R', 1, 1)).unwrap().replace("1 1 999", "0 0 0");
        for has_startcode in [true, false] {
            let stat = Stat::parse(text.as_bytes(), Units { has_startcode, ..UNITS }).unwrap();
            assert_eq!(stat.info(42).is_loading, has_startcode);
        }
    }

    #[test]
    fn a_file_cut_short_is_refused() {
        assert!(Stat::parse(&stat(b"x", 'S', 1, 1)[..50], UNITS).is_none());
    }

    #[test]
    fn the_small_files() {
        assert_eq!(schedstat(b"5000000 2000000 7\n"), Some((ms(5), ms(2))));
        assert_eq!(schedstat(b"0 0 0\n"), None);
        assert_eq!(system_call(b"1 0x1a 0x55 0x2000\n"), Some((1, 26)));
        assert_eq!([system_call(b"running\n"), system_call(b"-1 0x7f 0x55")], [None; 2]);
        assert_eq!(stolen_and_busy(b"cpu  1 2 4 900 800 8 16 5 0 0\ncpu0 1"), Some((5, 31)));
        assert_eq!(thread_group(b"Name:\tTgid: 1\nTgid:\t77\nPid:\t78\n"), Some(77));
        assert_eq!(size(b"Rss:  9 kB\nPss:    3 kB\nPss_Anon: 2 kB\n", "Pss:"), Some(3072));
        assert_eq!(arguments(b"sh\0\0-c\0\0\0"), ["sh", "", "-c"]);
        assert!(arguments(b"").is_empty());
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn no_name_disturbs_the_numbers(name: Vec<u8>, user in 0u64..1 << 50) {
            let bytes = stat(&name, 'R', user, 1);
            let stat = Stat::parse(&bytes, UNITS).unwrap();
            prop_assert_eq!((stat.name, stat.own()), (&name[..], cpu(user * 10, 250)));
        }

        #[test]
        fn damage_after_the_times_never_changes_them(at in 90usize..150, byte in 0u8..b'(') {
            let mut bytes = stat(b"name", 'R', 150, 1);
            bytes[at] = byte;
            prop_assert!(Stat::parse(&bytes, UNITS).is_none_or(|stat| stat.info(42).own.split() == cpu(1500, 250)));
        }
    }
}

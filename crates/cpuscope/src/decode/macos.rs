//! What macOS reports of a process, turned into the model's terms.

use super::program;
use crate::model::blocked::{Cause, ThreadState};
use crate::model::cpu_time::{CpuTime, Times};
use crate::model::ledger::ChildTimes;
use crate::model::process::{ClockProbe, Names, ProcessId, ProcessInfo};
use crate::model::threads::ThreadTimes;
use std::num::NonZeroU64;
use std::time::Duration;

/// The rate of the Mach ticks that process times come in: 1 GHz on Intel, 24 MHz on Apple Silicon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TickRate(NonZeroU64);

impl TickRate {
    /// From `hw.tbfrequency`, or failing that from the nanoseconds per tick that
    /// `mach_timebase_info` gives. Rosetta makes the latter claim 1 GHz for ticks of 24 MHz.
    pub fn choose(frequency: Option<u64>, timebase: (u32, u32), rosetta: bool) -> Option<TickRate> {
        if let Some(frequency) = frequency.and_then(NonZeroU64::new) {
            return Some(TickRate(frequency));
        }
        if rosetta {
            return None;
        }
        let (numerator, denominator) = timebase;
        let implied = (u64::from(denominator) * 1_000_000_000).checked_div(numerator.into())?;
        NonZeroU64::new(implied).map(TickRate)
    }

    pub fn time(self, ticks: u64) -> Duration {
        Duration::from_nanos_u128(u128::from(ticks) * 1_000_000_000 / u128::from(self.0.get()))
    }
}

/// How the kernel with this `kern.osrelease` credits a parent for its children.
pub(crate) fn child_times(release: &str) -> ChildTimes {
    // From this version of Darwin, which is macOS 13, `exec` makes a new record of the process.
    const FIRST_TO_ERASE: u32 = 22;
    let major = release.split('.').next().and_then(|major| major.parse::<u32>().ok());
    ChildTimes {
        rounding: Duration::from_micros(1),
        // xnu credits a parent twice for each child that it discards.
        is_true_while_ignoring: false,
        survives_exec: major.is_some_and(|major| major < FIRST_TO_ERASE),
        // It copies a process's times in `proc_prepareexit`, and only then ends the task.
        includes_teardown: false,
    }
}

/// The fields of `rusage_info_v4` that we use. Times are in Mach ticks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rusage {
    /// Identifies the executable, so it changes at an `exec`.
    pub uuid: [u8; 16],
    pub user: u64,
    pub system: u64,
    /// Time ready to run, which includes the time spent running.
    pub runnable: u64,
    pub child_user: u64,
    pub child_system: u64,
    /// The summed lifetimes of the children that it has reaped.
    pub child_elapsed: u64,
    pub started: u64,
    /// 0 while it lives.
    pub ended: u64,
    pub resident_bytes: u64,
}

impl Rusage {
    pub fn own(&self, rate: TickRate) -> Times {
        Times::exact(CpuTime { user: rate.time(self.user), system: rate.time(self.system) })
    }

    pub fn has_ended(&self) -> bool {
        self.ended != 0
    }

    /// A zombie's record still holds the memory that it had at the end.
    pub fn rss_bytes(&self) -> Option<u64> {
        if self.has_ended() { None } else { Some(self.resident_bytes) }
    }

    pub fn probe_clock(&self, rate: TickRate) -> ClockProbe {
        if self.has_ended() { ClockProbe::Unknown } else { ClockProbe::Time(self.own(rate).total) }
    }

    /// The whole process as one thread. Kernels that do not count runnable time leave it at 0.
    pub fn queue_times(&self, rate: TickRate) -> Option<ThreadTimes> {
        if self.runnable == 0 {
            return None;
        }
        let running = self.own(rate).total;
        let waiting = Some(rate.time(self.runnable).saturating_sub(running));
        Some(ThreadTimes { tid: 0, running, waiting })
    }

    pub fn process_info(&self, kinfo: &Kinfo, rate: TickRate) -> ProcessInfo {
        let (halves, _) = self.uuid.as_chunks();
        ProcessInfo {
            id: ProcessId { pid: kinfo.pid, start: self.started },
            parent: kinfo.parent,
            group: kinfo.group,
            comm: kinfo.name.as_str().into(),
            image: halves.iter().fold(0, |image, &half| image ^ u64::from_le_bytes(half)),
            own: self.own(rate),
            reaped: CpuTime {
                user: rate.time(self.child_user),
                system: rate.time(self.child_system),
            },
            reap_mark: self.child_elapsed,
            ignores_sigchld: kinfo.ignores_sigchld,
            exited: self.has_ended(),
            rss_bytes: self.rss_bytes(),
            marks_its_reaper: true,
            ..ProcessInfo::default()
        }
    }
}

/// The fields of `kinfo_proc` that we use. Anybody may read it, of any process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Kinfo {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    /// Cut to 16 bytes.
    pub name: String,
    /// On the wall clock, since 1970.
    pub started: Duration,
    /// The kernel adds the time of each child twice to a parent that ignores SIGCHLD, so we do
    /// not use that parent's total for its children.
    pub ignores_sigchld: bool,
}

impl Kinfo {
    /// The same on both architectures. The libc crate does not declare the structure.
    pub const SIZE: usize = 648;

    pub fn decode(record: &[u8; Kinfo::SIZE]) -> Kinfo {
        const P_NOCLDWAIT: u32 = 0x4000_0000;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|index| record[at + index]));
        let seconds = u64::from(word(0)) | u64::from(word(4)) << 32;
        Kinfo {
            pid: word(40),
            parent: word(560),
            group: word(564),
            name: text(&record[243..260]),
            started: Duration::from_secs(seconds)
                .saturating_add(Duration::from_micros(word(8).into())),
            ignores_sigchld: word(32) & P_NOCLDWAIT != 0,
        }
    }
}

/// Up to the first NUL.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)).into_owned()
}

/// Unlike a process's times, a thread's are in nanoseconds.
pub(crate) fn thread_times(tid: u64, user: u64, system: u64) -> ThreadTimes {
    ThreadTimes { tid, running: Duration::from_nanos(user.saturating_add(system)), waiting: None }
}

/// From a `TH_STATE_` value. macOS does not tell what an ordinary sleep is for.
pub(crate) fn thread_state(run_state: i32) -> ThreadState {
    const RUNNING: i32 = 1;
    const STOPPED: i32 = 2;
    const UNINTERRUPTIBLE: i32 = 4;
    const HALTED: i32 = 5;
    match run_state {
        RUNNING => ThreadState::Runnable,
        STOPPED => ThreadState::Blocked(Cause::Stopped),
        UNINTERRUPTIBLE => ThreadState::Blocked(Cause::Disk),
        HALTED => ThreadState::Ended,
        _ => ThreadState::Blocked(Cause::Other),
    }
}

/// The arguments in a `KERN_PROCARGS2` answer, which holds their count, the executable's path,
/// padding, the arguments, and then the environment, which we never read.
pub(crate) fn arguments(answer: &[u8]) -> Option<Vec<String>> {
    let (count, strings) = answer.split_first_chunk()?;
    let count = usize::try_from(i32::from_le_bytes(*count)).ok()?;
    let path_length = strings.iter().position(|&byte| byte == 0)?;
    // The path is padded to whole words. Skipping every NUL would swallow an empty first argument
    // and take in a variable of the environment in its place.
    let first = (path_length + 1).next_multiple_of(8);
    let (padding, rest) = strings[path_length..].split_at_checked(first - path_length)?;
    let arguments = rest.split(|&byte| byte == 0).take(count).map(text).collect::<Vec<_>>();
    if arguments.is_empty() || padding.iter().any(|&byte| byte != 0) {
        return None;
    }
    Some(arguments)
}

/// The names of a process that `Kinfo` calls `short`, given its `KERN_PROCARGS2` answer.
pub(crate) fn names(short: &str, executable: Option<&str>, answer: &[u8]) -> Names {
    const MAXCOMLEN: usize = 16;
    let arguments = arguments(answer).unwrap_or_default();
    let path = text(answer.get(4..).unwrap_or_default());
    let invoked = arguments.first().and_then(|first| first.rsplit('/').next());
    // The kernel names a process after the file that a link leads to. We go by the link, as Linux
    // does, but not by a first argument that is merely a title.
    match invoked.filter(|&name| !name.is_empty() && path.rsplit('/').next() == Some(name)) {
        Some(name) => program::names(name, usize::MAX, executable, &arguments),
        None => program::names(short, MAXCOMLEN, executable, &arguments),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu, ms, seeded};
    use proptest::prelude::*;

    const APPLE_SILICON: TickRate = TickRate(NonZeroU64::new(24_000_000).unwrap());
    const MS: u64 = 24_000;

    #[test]
    fn a_second_is_a_second_on_intel_on_apple_silicon_and_under_rosetta() {
        for (ticks, frequency, timebase, rosetta) in [
            (1_000_000_000, Some(1_000_000_000), (1, 1), false),
            (1_000_000_000, None, (1, 1), false),
            (24_000_000, Some(24_000_000), (125, 3), false),
            (24_000_000, Some(0), (125, 3), false),
            (24_000_000, Some(24_000_000), (1, 1), true),
        ] {
            assert_eq!(
                TickRate::choose(frequency, timebase, rosetta).unwrap().time(ticks),
                ms(1000)
            );
        }
    }

    #[test]
    fn exec_erases_the_time_of_children_from_macos_13() {
        let survives = |release| child_times(release).survives_exec;
        assert_eq!(["21.6.0", "22.1.0", "25.0.0", ""].map(survives), [true, false, false, false]);
    }

    #[test]
    fn each_run_state_has_its_cause() {
        let [stopped, other, disk] =
            [Cause::Stopped, Cause::Other, Cause::Disk].map(ThreadState::Blocked);
        let expected = [ThreadState::Runnable, stopped, other, disk, ThreadState::Ended];
        assert_eq!([1, 2, 3, 4, 5].map(thread_state), expected);
    }

    #[test]
    fn a_rate_that_cannot_be_known_is_not_guessed() {
        assert_eq!(TickRate::choose(None, (1, 1), true), None);
        assert_eq!(TickRate::choose(None, (0, 0), false), None);
    }

    #[test]
    fn waiting_is_the_runnable_time_not_spent_running() {
        let waiting = |runnable| {
            let usage = Rusage { user: 300 * MS, system: 100 * MS, runnable, ..Rusage::default() };
            usage.queue_times(APPLE_SILICON).map(|times| (times.running, times.waiting.unwrap()))
        };
        assert_eq!(waiting(1000 * MS), Some((ms(400), ms(600))));
        assert_eq!(waiting(399 * MS), Some((ms(400), ms(0))));
        assert_eq!(waiting(0), None);
    }

    #[test]
    fn a_zombie_has_final_times_and_no_memory() {
        let alive = Rusage {
            user: 30 * MS,
            child_user: 500 * MS,
            child_system: 70 * MS,
            resident_bytes: 4096,
            ..Rusage::default()
        };
        assert_eq!(alive.probe_clock(APPLE_SILICON), ClockProbe::Time(ms(30)));
        assert_eq!(alive.rss_bytes(), Some(4096));
        let zombie = Rusage { ended: 9, ..alive };
        assert_eq!(zombie.probe_clock(APPLE_SILICON), ClockProbe::Unknown);
        let entry = zombie.process_info(&Kinfo::default(), APPLE_SILICON);
        assert_eq!((entry.own.total, entry.reaped), (ms(30), cpu(500, 70)));
        assert_eq!((entry.exited, entry.rss_bytes), (true, None));
    }

    #[test]
    fn exec_changes_the_image_but_not_the_identity() {
        let before = Rusage { started: 77, ..Rusage::default() };
        let after = Rusage { uuid: std::array::from_fn(|index| index as u8), ..before };
        let [before, after] =
            [before, after].map(|it| it.process_info(&Kinfo::default(), APPLE_SILICON));
        assert_eq!(before.id, after.id);
        assert_ne!(before.image, after.image);
    }

    #[test]
    fn an_ordinary_sleep_has_no_cause() {
        let causes = [Cause::Stopped, Cause::Other, Cause::Disk];
        assert_eq!([2, 3, 4].map(thread_state), causes.map(ThreadState::Blocked));
        assert_eq!(thread_state(1), ThreadState::Runnable);
    }

    #[test]
    fn thread_times_are_not_ticks() {
        assert_eq!(thread_times(1, 24_000_000, 1_000_000).running, ms(25));
    }

    #[test]
    fn a_kinfo_record_gives_its_fields() {
        let mut record = [0; Kinfo::SIZE];
        for (at, value) in [(0, 1000), (8, 500_000), (32, 0x4000_4004), (40, 7), (560, 6), (564, 5)]
        {
            record[at..at + 4].copy_from_slice(&u32::to_le_bytes(value));
        }
        record[243..248].copy_from_slice(b"a\xFF) b");
        let (name, started) = ("a\u{FFFD}) b".to_owned(), ms(1_000_500));
        let expected = Kinfo { pid: 7, parent: 6, group: 5, name, started, ignores_sigchld: true };
        assert_eq!(Kinfo::decode(&record), expected);
    }

    fn answer(path: &str, given: &[impl std::borrow::Borrow<str>]) -> Vec<u8> {
        let mut strings = format!("{path}\0").into_bytes();
        strings.resize(strings.len().next_multiple_of(8), 0);
        strings.extend((given.join("\0") + "\0SECRET=1\0").bytes());
        [&(given.len() as i32).to_le_bytes()[..], &strings].concat()
    }

    #[test]
    fn a_program_goes_by_the_link_that_it_was_started_through() {
        let found = names("vim", Some("/usr/bin/vim"), &answer("/usr/bin/vi", &["vi", "notes"]));
        assert_eq!(found, Names { shown: "vi".into(), aliases: vec!["vim".to_owned()] });
        let long = "/opt/a-program-with-a-long-name";
        for (short, executable, answer, shown) in [
            ("zsh", "/bin/zsh", answer("/bin/zsh", &["-zsh"]), "zsh"),
            ("bash", "/bin/bash", answer("/bin/bash", &["sh", "./job.sh"]), "job.sh"),
            ("python3.13", "/x/python3.13", answer("/y/python3", &["python3", "w.py"]), "w.py"),
            (&long[5..21], long, Vec::new(), &long[5..]),
        ] {
            assert_eq!(&*names(short, Some(executable), &answer).shown, shown);
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn ticks_convert_without_overflow(ticks: u64) {
            prop_assert_eq!(APPLE_SILICON.time(ticks).as_nanos(), u128::from(ticks) * 125 / 3);
        }

        #[test]
        fn arguments_come_back_without_the_environment(
            path in "/[a-z/]{0,20}",
            given in prop::collection::vec("[a é=]{0,5}", 1..5),
        ) {
            prop_assert_eq!(arguments(&answer(&path, &given)), Some(given));
        }

        #[test]
        fn no_answer_gives_more_arguments_than_it_claims(count in -2i32..5, strings in prop::collection::vec(0u8..3, 0..40)) {
            let found = arguments(&[&count.to_le_bytes()[..], &strings].concat());
            prop_assert!(found.is_none_or(|found| found.len() as i32 <= count));
        }
    }
}

//! The records of `NtQuerySystemInformation(SystemProcessInformation)`.

use super::windows::cpu_time;
use super::windows_cycles::Charge;
use crate::model::blocked::{Cause, ThreadState};
use crate::model::cpu_time::CpuTime;
use crate::model::threads::ThreadTimes;

/// The offsets and sizes that differ between 32-bit and 64-bit Windows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub pointer: usize,
    pub name_address: usize,
    pub pid: usize,
    pub working_set: usize,
    pub process_size: usize,
    pub tid: usize,
    /// The wait reason follows it.
    pub thread_state: usize,
    pub thread_size: usize,
}

impl Layout {
    pub const WIDE: Layout = Layout {
        pointer: 8,
        name_address: 64,
        pid: 80,
        working_set: 144,
        process_size: 256,
        tid: 48,
        thread_state: 68,
        thread_size: 80,
    };
    pub const NARROW: Layout = Layout {
        pointer: 4,
        name_address: 60,
        pid: 68,
        working_set: 104,
        process_size: 184,
        tid: 36,
        thread_state: 52,
        thread_size: 64,
    };
    pub const NATIVE: Layout = if usize::BITS == 64 { Layout::WIDE } else { Layout::NARROW };
}

const THREAD_COUNT: usize = 4;
const CYCLES: usize = 24;
const CREATED: usize = 32;
const USER: usize = 40;
const KERNEL: usize = 48;
const NAME_LENGTH: usize = 56;

/// The little-endian number of `size` bytes at `at`. Callers have checked the record's length.
fn number(record: &[u8], at: usize, size: usize) -> u64 {
    record[at..at + size].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The buffer that the call filled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Listing<'a> {
    pub bytes: &'a [u8],
    /// Where the buffer was at the time: names are given as pointers into it.
    pub address: u64,
    pub layout: Layout,
}

impl<'a> Listing<'a> {
    /// Every process but the idle one, whose "CPU time" is time that nobody used.
    pub fn processes(self) -> impl Iterator<Item = Record<'a>> {
        let next = move |record: &Record<'a>| match number(record.fields, 0, 4) as usize {
            0 => None,
            step => self.at(record.offset.checked_add(step)?),
        };
        std::iter::successors(self.at(0), next).filter(|record| record.pid() != 0)
    }

    pub fn find(self, pid: u32) -> Option<Record<'a>> {
        self.processes().find(|record| record.pid() == pid)
    }

    /// The record that has this `Record::offset`.
    pub fn at(self, offset: usize) -> Option<Record<'a>> {
        let fields = self.bytes.get(offset..)?.get(..self.layout.process_size)?;
        Some(Record { listing: self, offset, fields })
    }
}

/// One process.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    listing: Listing<'a>,
    pub offset: usize,
    fields: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn pid(self) -> u32 {
        number(self.fields, self.listing.layout.pid, 4) as u32
    }

    /// The PID that its creator had, which may belong to another process by now.
    pub fn creator(self) -> u32 {
        number(self.fields, self.listing.layout.pid + self.listing.layout.pointer, 4) as u32
    }

    /// The PID of its parent, or 0 if that PID has been reused. `holder` is the process that has
    /// the creator's PID now, and a parent cannot be younger than its child.
    pub fn parent(self, holder: Option<Record>) -> u32 {
        let is_reuse =
            |holder: Record| holder.pid() == self.pid() || holder.created() > self.created();
        if holder.is_some_and(is_reuse) { 0 } else { self.creator() }
    }

    /// In 100 ns since 1601. It is recorded once, so stepping the clock does not change it.
    pub fn created(self) -> u64 {
        number(self.fields, CREATED, 8)
    }

    pub fn cpu(self) -> CpuTime {
        cpu_time(number(self.fields, USER, 8), number(self.fields, KERNEL, 8))
    }

    pub fn charge(self) -> Charge {
        let threads = Some(self.thread_count());
        Charge { sampled: self.cpu(), cycles: number(self.fields, CYCLES, 8), threads }
    }

    pub fn thread_count(self) -> u32 {
        number(self.fields, THREAD_COUNT, 4) as u32
    }

    /// No running process has a size of 0, so that is taken for unknown.
    pub fn working_set(self) -> Option<u64> {
        let layout = self.listing.layout;
        Some(number(self.fields, layout.working_set, layout.pointer)).filter(|&bytes| bytes > 0)
    }

    pub fn name(self) -> Option<String> {
        let Listing { bytes, address, layout } = self.listing;
        let start =
            number(self.fields, layout.name_address, layout.pointer).checked_sub(address)?;
        let length = number(self.fields, NAME_LENGTH, 2) as usize;
        let (units, _) = bytes.get(usize::try_from(start).ok()?..)?.get(..length)?.as_chunks();
        let text = char::decode_utf16(units.iter().map(|&unit| u16::from_le_bytes(unit)));
        Some(text.map(|next| next.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
    }

    fn thread_records(self) -> impl Iterator<Item = &'a [u8]> {
        let Listing { bytes, layout, .. } = self.listing;
        let records = bytes[self.offset + layout.process_size..].chunks_exact(layout.thread_size);
        records.take(self.thread_count() as usize)
    }

    pub fn thread_states(self) -> impl Iterator<Item = (u64, ThreadState)> + 'a {
        let layout = self.listing.layout;
        self.thread_records().map(move |thread| {
            let field = |index: usize| number(thread, layout.thread_state + 4 * index, 4);
            (number(thread, layout.tid, layout.pointer), thread_state(field(0), field(1)))
        })
    }

    pub fn threads(self) -> impl Iterator<Item = ThreadTimes> + 'a {
        let layout = self.listing.layout;
        self.thread_records().map(move |thread| ThreadTimes {
            tid: number(thread, layout.tid, layout.pointer),
            // Unlike a process's record, a thread's has kernel time before user time.
            running: cpu_time(number(thread, 8, 8), number(thread, 0, 8)).total(),
            waiting: None,
        })
    }
}

/// From a `KTHREAD_STATE` and a `KWAIT_REASON`. Windows does not measure the wait for a CPU, so that
/// is among the time of no known cause. So is a wait for a handle, which may be for anything.
fn thread_state(state: u64, wait_reason: u64) -> ThreadState {
    const RUNNING: u64 = 2;
    const TERMINATED: u64 = 4;
    const WAITING: u64 = 5;
    ThreadState::Blocked(match (state, wait_reason) {
        (RUNNING, _) => return ThreadState::Runnable,
        (TERMINATED, _) => return ThreadState::Ended,
        // PageIn, WrPageIn and WrPageOut.
        (WAITING, 2 | 9 | 19) => Cause::Disk,
        // WrKeyedEvent and WrAlertByThreadId, which critical sections and their kind sleep in.
        (WAITING, 21 | 37) => Cause::Lock,
        // WrUserRequest is for window messages, and WrQueue for a completion port.
        (WAITING, 13 | 15) => Cause::Input,
        // DelayExecution and WrDelayExecution.
        (WAITING, 4 | 11) => Cause::Timer,
        // Suspended and WrSuspended.
        (WAITING, 5 | 12) => Cause::Stopped,
        _ => Cause::Other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu, ms, seeded};
    use proptest::prelude::*;

    const ADDRESS: u64 = 0x10_0000;

    #[derive(Clone, Debug, Default)]
    struct Sketch {
        pid: u32,
        creator: u32,
        created: u64,
        user: u64,
        kernel: u64,
        name: Vec<u16>,
        threads: Vec<(u32, u64)>,
    }

    fn encode(sketches: &[Sketch], layout: Layout) -> Vec<u8> {
        let mut all = Vec::new();
        for (index, sketch) in sketches.iter().enumerate() {
            let name_at = layout.process_size + layout.thread_size * sketch.threads.len();
            let size = (name_at + 2 * sketch.name.len()).next_multiple_of(8);
            let mut record = vec![0; size];
            let mut put = |at: usize, size: usize, value: u64| {
                record[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
            };
            put(0, 4, if index + 1 == sketches.len() { 0 } else { size as u64 });
            put(4, 4, sketch.threads.len() as u64);
            put(24, 8, !sketch.created);
            put(32, 8, sketch.created);
            put(40, 8, sketch.user);
            put(48, 8, sketch.kernel);
            put(56, 2, 2 * sketch.name.len() as u64);
            put(layout.name_address, layout.pointer, ADDRESS + (all.len() + name_at) as u64);
            put(layout.pid, 4, sketch.pid.into());
            put(layout.pid + layout.pointer, 4, sketch.creator.into());
            for (index, &(tid, time)) in sketch.threads.iter().enumerate() {
                let at = layout.process_size + layout.thread_size * index;
                put(at, 8, time / 3);
                put(at + 8, 8, time - time / 3);
                put(at + layout.tid, 4, tid.into());
            }
            for (index, &unit) in sketch.name.iter().enumerate() {
                put(name_at + 2 * index, 2, unit.into());
            }
            all.extend(record);
        }
        all
    }

    fn listing(bytes: &[u8], layout: Layout) -> Listing<'_> {
        Listing { bytes, address: ADDRESS, layout }
    }

    #[test]
    fn a_wait_reason_counts_only_for_a_thread_that_is_waiting() {
        let blocked = ThreadState::Blocked;
        let cases = [
            (5, 4, blocked(Cause::Timer)),
            (5, 37, blocked(Cause::Lock)),
            (5, 6, blocked(Cause::Other)),
            (2, 4, ThreadState::Runnable),
            (1, 4, blocked(Cause::Other)),
        ];
        for (layout, at) in [(Layout::WIDE, 256 + 68), (Layout::NARROW, 184 + 52)] {
            for (state, reason, expected) in cases {
                let sketch = Sketch { pid: 8, threads: vec![(12, 0)], ..Sketch::default() };
                let mut bytes = encode(&[sketch], layout);
                bytes[at] = state;
                bytes[at + 4] = reason;
                let record = listing(&bytes, layout).find(8).unwrap();
                assert_eq!(record.thread_states().collect::<Vec<_>>(), [(12, expected)]);
            }
        }
    }

    #[test]
    fn times_keep_their_high_word_and_the_idle_process_is_left_out() {
        let busy = Sketch { pid: 8, user: 5_000_000_000, kernel: 10_000, ..Sketch::default() };
        let bytes = encode(&[Sketch::default(), busy], Layout::WIDE);
        let seen: Vec<_> = listing(&bytes, Layout::WIDE).processes().map(Record::cpu).collect();
        assert_eq!(seen, [cpu(500_000, 1)]);
    }

    #[test]
    fn a_name_that_is_not_unicode_is_still_a_name() {
        let odd = Sketch { pid: 8, name: vec![0x61, 0xD800, 0x0A], ..Sketch::default() };
        let bytes = encode(&[odd], Layout::WIDE);
        assert_eq!(listing(&bytes, Layout::WIDE).find(8).unwrap().name().unwrap(), "a\u{FFFD}\n");
    }

    #[test]
    fn a_parent_is_no_younger_than_its_child() {
        let born = |pid, creator, created| Sketch { pid, creator, created, ..Sketch::default() };
        let sketches = [born(8, 12, 100), born(12, 8, 200), born(16, 16, 300), born(20, 99, 400)];
        let bytes = encode(&sketches, Layout::WIDE);
        let all = listing(&bytes, Layout::WIDE);
        let parents: Vec<_> = all.processes().map(|it| it.parent(all.find(it.creator()))).collect();
        assert_eq!(parents, [0, 8, 0, 99]);
    }

    fn sketch() -> impl Strategy<Value = Sketch> {
        let threads = prop::collection::vec((any::<u32>(), 0u64..1 << 40), 0..4);
        (1u32.., any::<(u32, u64, u64, u64)>(), "\\PC{0,12}", threads).prop_map(
            |(pid, (creator, created, user, kernel), name, threads)| {
                let name = name.encode_utf16().collect();
                let threads = threads.into_iter().map(|(tid, ms)| (tid, ms * 10_000)).collect();
                Sketch { pid, creator, created, user, kernel, name, threads }
            },
        )
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn records_come_back(sketches in prop::collection::vec(sketch(), 0..5), wide: bool) {
            let layout = if wide { Layout::WIDE } else { Layout::NARROW };
            let bytes = encode(&sketches, layout);
            let records: Vec<_> = listing(&bytes, layout).processes().collect();
            prop_assert_eq!(records.len(), sketches.len());
            for (record, sketch) in records.into_iter().zip(sketches) {
                prop_assert_eq!((record.pid(), record.creator()), (sketch.pid, sketch.creator));
                prop_assert_eq!(record.created(), sketch.created);
                prop_assert_eq!(record.charge().cycles, !sketch.created);
                prop_assert_eq!(record.cpu(), cpu_time(sketch.user, sketch.kernel));
                prop_assert_eq!(record.name(), String::from_utf16(&sketch.name).ok());
                let threads = sketch.threads.iter().map(|&(tid, time)| (tid.into(), ms(time / 10_000)));
                prop_assert!(record.threads().map(|it| (it.tid, it.running)).eq(threads));
            }
        }

        #[test]
        fn a_damaged_buffer_yields_nothing_from_outside_it(
            sketches in prop::collection::vec(sketch(), 1..4),
            damage in prop::collection::vec(any::<(usize, u8)>(), 0..200),
            cut in 0usize..300,
        ) {
            let mut bytes = encode(&sketches, Layout::WIDE);
            let length = bytes.len();
            damage.into_iter().for_each(|(at, byte)| bytes[at % length] = byte);
            bytes.truncate(length.saturating_sub(cut));
            for record in listing(&bytes, Layout::WIDE).processes() {
                prop_assert!(record.offset + 256 + 80 * record.threads().count() <= bytes.len());
                prop_assert!(record.name().unwrap_or_default().chars().count() <= bytes.len() / 2);
            }
        }
    }
}

//! The records in a perf ring buffer, as the tracer's events ask for them: each ends with a
//! timestamp, and a count has no extra field but, perhaps, the time that it was enabled.

use crate::model::lineage::TraceEvent;
use std::time::Duration;

const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const FORK: u32 = 7;
const READ: u32 = 8;
const HEADER_BYTES: usize = 8;

/// Appends the events in `bytes`, with their times in nanoseconds. Damage counts as loss.
pub(crate) fn parse(mut bytes: &[u8], events: &mut Vec<(u64, TraceEvent)>) {
    while !bytes.is_empty() {
        let size = field(bytes, 6).map_or(0, u16::from_ne_bytes).into();
        let Some((record, rest)) = bytes.split_at_checked(size).filter(|_| size >= HEADER_BYTES)
        else {
            return events.push((0, TraceEvent::Lost));
        };
        events.extend(event(record));
        bytes = rest;
    }
}

fn event(record: &[u8]) -> Option<(u64, TraceEvent)> {
    let (body, time) = record.split_last_chunk::<8>()?;
    let word = |index: usize| field(body, 4 * index).map(u32::from_ne_bytes);
    let event = match (word(0)?, word(2)?, word(3)?) {
        (LOST, ..) => TraceEvent::Lost,
        (FORK, pid, parent) if word(4)? == pid => TraceEvent::Fork { pid, parent },
        (FORK, pid, _) => TraceEvent::NewThread { pid },
        (EXIT, pid, parent) => TraceEvent::Exiting { pid, parent },
        (COMM, pid, tid) if pid == tid => {
            let name = body.get(16..)?.split(|&byte| byte == 0).next()?;
            TraceEvent::Named { pid, name: String::from_utf8_lossy(name).into() }
        }
        (READ, pid, _) => {
            let nanos = field(body, 24).or_else(|| field(body, 16))?;
            TraceEvent::ThreadTime { pid, time: Duration::from_nanos(u64::from_ne_bytes(nanos)) }
        }
        _ => return None,
    };
    Some((u64::from_ne_bytes(*time), event))
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ms, seeded};
    use proptest::prelude::*;

    fn record(kind: u32, words: &[u32], tail: &[u8], time: u64) -> Vec<u8> {
        let size = (16 + 4 * words.len() + tail.len()) as u16;
        let words: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        [&kind.to_ne_bytes()[..], &[0, 0], &size.to_ne_bytes(), &words, tail, &time.to_ne_bytes()]
            .concat()
    }

    fn a_life() -> Vec<u8> {
        [
            record(FORK, &[20, 10, 20, 10], &[0; 8], 1),
            record(COMM, &[20, 20], b"cc1\0\0\0\0\0", 2),
            record(FORK, &[20, 20, 21, 20], &[0; 8], 3),
            record(COMM, &[20, 21], b"worker\0\0", 4),
            record(EXIT, &[20, 10, 20, 10], &[0; 8], 5),
            record(READ, &[20, 20], &5_000_000u64.to_ne_bytes(), 6),
        ]
        .concat()
    }

    #[test]
    fn a_thread_is_neither_a_child_nor_a_new_name() {
        let mut events = Vec::new();
        parse(&a_life(), &mut events);
        let expected = [
            (1, TraceEvent::Fork { pid: 20, parent: 10 }),
            (2, TraceEvent::Named { pid: 20, name: "cc1".into() }),
            (3, TraceEvent::NewThread { pid: 20 }),
            (5, TraceEvent::Exiting { pid: 20, parent: 10 }),
            (6, TraceEvent::ThreadTime { pid: 20, time: ms(5) }),
        ];
        assert_eq!(events, expected);
    }

    #[test]
    fn the_time_enabled_stands_in_for_the_count() {
        let (count, enabled, ids) = (0u64.to_ne_bytes(), 7_000_000u64.to_ne_bytes(), [1; 8]);
        let mut events = Vec::new();
        parse(&record(READ, &[20, 20], &[count, enabled, ids].concat(), 9), &mut events);
        assert_eq!(events, [(9, TraceEvent::ThreadTime { pid: 20, time: ms(7) })]);
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_torn_record_is_reported_as_loss(cut in 1usize..32) {
            let (bytes, mut events) = (a_life(), Vec::new());
            parse(&bytes[..bytes.len() - cut], &mut events);
            prop_assert_eq!((events.len(), &events[4].1), (5, &TraceEvent::Lost));
        }
    }
}

//! The records in a perf ring buffer, as the tracer's events ask for them: each ends with the ids
//! of the thread that wrote it and a timestamp.

use crate::model::lineage::TraceEvent;
use crate::model::stopwatch::Record;

const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const FORK: u32 = 7;
const SWITCH: u32 = 14;
const SWITCH_OUT: u16 = 1 << 13;
const HEADER_BYTES: usize = 8;

/// Appends the records in `bytes`, with their times in nanoseconds. Damage counts as loss.
pub(crate) fn parse(mut bytes: &[u8], records: &mut Vec<(u64, Record)>) {
    while !bytes.is_empty() {
        let size = field(bytes, 6).map_or(0, u16::from_ne_bytes).into();
        let Some((first, rest)) = bytes.split_at_checked(size).filter(|_| size >= HEADER_BYTES)
        else {
            return records.push((0, Record::Other(TraceEvent::Lost)));
        };
        records.extend(record(first));
        bytes = rest;
    }
}

fn record(bytes: &[u8]) -> Option<(u64, Record)> {
    let (body, time) = bytes.split_last_chunk::<8>()?;
    let word = |index: usize| field(body, 4 * index).map(u32::from_ne_bytes);
    let flags = u16::from_ne_bytes(field(body, 4)?);
    let record = match (word(0)?, word(2)?, word(3)?) {
        (SWITCH, _, tid) if flags & SWITCH_OUT == 0 => Record::On { tid },
        (SWITCH, _, tid) => Record::Off { tid },
        (FORK, pid, parent) => Record::Birth { tid: word(4)?, pid, parent },
        (EXIT, pid, parent) => Record::Exit { tid: word(4)?, pid, parent },
        (COMM, pid, tid) if pid == tid => {
            let name = body.get(16..)?.split(|&byte| byte == 0).next()?;
            Record::Other(TraceEvent::Named { pid, name: String::from_utf8_lossy(name).into() })
        }
        (LOST, ..) => Record::Other(TraceEvent::Lost),
        _ => return None,
    };
    Some((u64::from_ne_bytes(*time), record))
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    /// As written by thread 21 of process 20.
    fn bytes(kind: u32, flags: u16, words: &[u32], tail: &[u8], time: u64) -> Vec<u8> {
        let size = (24 + 4 * words.len() + tail.len()) as u16;
        let [words, ids]: [Vec<u8>; 2] =
            [words, &[20, 21]].map(|it| it.iter().flat_map(|word| word.to_ne_bytes()).collect());
        let header = [&kind.to_ne_bytes()[..], &flags.to_ne_bytes(), &size.to_ne_bytes()].concat();
        [&header, &words, tail, &ids, &time.to_ne_bytes()].concat()
    }

    fn a_life() -> Vec<u8> {
        [
            bytes(COMM, 0, &[20, 20], b"cc1\0\0\0\0\0", 1),
            bytes(FORK, 0, &[20, 20, 21, 20], &[0; 8], 2),
            bytes(SWITCH, 0, &[], &[], 3),
            bytes(COMM, 0, &[20, 21], b"worker\0\0", 4),
            bytes(SWITCH, SWITCH_OUT | 1 << 14, &[], &[], 5),
            bytes(EXIT, 0, &[20, 10, 21, 10], &[0; 8], 6),
        ]
        .concat()
    }

    #[test]
    fn a_life_is_read_and_a_thread_s_name_is_not_its_process_s() {
        let mut records = Vec::new();
        parse(&a_life(), &mut records);
        let expected = [
            (1, Record::Other(TraceEvent::Named { pid: 20, name: "cc1".into() })),
            (2, Record::Birth { tid: 21, pid: 20, parent: 20 }),
            (3, Record::On { tid: 21 }),
            (5, Record::Off { tid: 21 }),
            (6, Record::Exit { tid: 21, pid: 20, parent: 10 }),
        ];
        assert_eq!(records, expected);
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_torn_record_is_reported_as_loss(cut in 1usize..48) {
            let (bytes, mut records) = (a_life(), Vec::new());
            parse(&bytes[..bytes.len() - cut], &mut records);
            prop_assert_eq!((records.len(), &records[4].1), (5, &Record::Other(TraceEvent::Lost)));
        }
    }
}

//! The records in a perf ring buffer, as the tracer's events ask for them: each ends with the ids
//! of the thread that wrote it and a timestamp.

use crate::model::stopwatch::{Record, RecordKind};

const MMAP: u32 = 1;
const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const FORK: u32 = 7;
const SWITCH: u32 = 14;
const SWITCH_OUT: u16 = 1 << 13;
const COMM_EXEC: u16 = 1 << 13;
const HEADER_BYTES: usize = 8;

/// Appends the records in `bytes`. Damage counts as loss.
pub(crate) fn parse(mut bytes: &[u8], records: &mut Vec<Record>) {
    while !bytes.is_empty() {
        let size = usize::from(field(bytes, 6).map_or(0, u16::from_ne_bytes));
        if !(HEADER_BYTES..=bytes.len()).contains(&size) {
            records.push(Record::lost(0));
            return;
        }
        let (first, rest) = bytes.split_at(size);
        records.extend(record(first));
        bytes = rest;
    }
}

fn record(bytes: &[u8]) -> Option<Record> {
    let (body, time) = bytes.split_last_chunk::<8>()?;
    let word = |index: usize| field(body, 4 * index).map(u32::from_ne_bytes);
    let flags = u16::from_ne_bytes(field(body, 4)?);
    let (tid, kind) = match word(0)? {
        SWITCH if flags & SWITCH_OUT == 0 => (word(3)?, RecordKind::SwitchIn),
        SWITCH => (word(3)?, RecordKind::SwitchOut),
        FORK => (word(4)?, RecordKind::Fork { parent: word(3)? }),
        EXIT => (word(4)?, RecordKind::Exit { parent: word(3)? }),
        MMAP => (word(3)?, RecordKind::Mmap),
        COMM => {
            let comm = body.get(16..)?.split(|&byte| byte == 0).next()?;
            let comm = String::from_utf8_lossy(comm).into();
            (word(3)?, RecordKind::Comm { comm, is_exec: flags & COMM_EXEC != 0 })
        }
        LOST => (0, RecordKind::Lost),
        _ => return None,
    };
    Some(Record { at: u64::from_ne_bytes(*time), pid: word(2)?, tid, kind })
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
            bytes(COMM, COMM_EXEC, &[20, 20], b"cc1\0\0\0\0\0", 1),
            bytes(FORK, 0, &[20, 20, 21, 20], &[0; 8], 2),
            bytes(SWITCH, 0, &[], &[], 3),
            bytes(COMM, 0, &[20, 21], b"worker\0\0", 4),
            bytes(SWITCH, SWITCH_OUT | 1 << 14, &[], &[], 5),
            bytes(EXIT, 0, &[20, 10, 21, 10], &[0; 8], 6),
        ]
        .concat()
    }

    #[test]
    fn a_life_is_read() {
        let mut records = Vec::new();
        parse(&a_life(), &mut records);
        let expected = [
            (1, 20, RecordKind::Comm { comm: "cc1".into(), is_exec: true }),
            (2, 21, RecordKind::Fork { parent: 20 }),
            (3, 21, RecordKind::SwitchIn),
            (4, 21, RecordKind::Comm { comm: "worker".into(), is_exec: false }),
            (5, 21, RecordKind::SwitchOut),
            (6, 21, RecordKind::Exit { parent: 10 }),
        ];
        let expected = expected.map(|(at, tid, kind)| Record { at, pid: 20, tid, kind });
        assert_eq!(records, expected);
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_torn_record_is_reported_as_loss(cut in 1usize..48) {
            let (bytes, mut records) = (a_life(), Vec::new());
            parse(&bytes[..bytes.len() - cut], &mut records);
            prop_assert_eq!((records.len(), &records[5].kind), (6, &RecordKind::Lost));
        }
    }
}

//! The files of Linux that tell of memory.

use super::proc_stat::size;
use crate::model::memory::{Resident, Rollup};
use std::ops::Range;

/// Bits of an entry in `pagemap`.
const PRESENT: u64 = 1 << 63;
const FILE_OR_SHMEM: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;

/// From a `status` file.
pub(crate) fn resident(status: &[u8]) -> Option<Resident> {
    Some(Resident {
        anonymous_bytes: size(status, "RssAnon:")?,
        file_bytes: size(status, "RssFile:")?,
        shmem_bytes: size(status, "RssShmem:")?,
        peak_bytes: size(status, "VmHWM:")?,
    })
}

/// From an `smaps_rollup` file.
pub(crate) fn rollup(file: &[u8]) -> Option<Rollup> {
    let (anonymous, private) = (size(file, "Anonymous:")?, size(file, "Private_Dirty:")?);
    let shared_anonymous_bytes = anonymous.saturating_sub(private);
    Some(Rollup {
        rss_bytes: size(file, "Rss:")?,
        pss_bytes: size(file, "Pss:")?,
        shared_anonymous_bytes,
    })
}

/// From a `maps` file: the numbers of the pages that can hold anonymous memory.
pub(crate) fn private_writable_pages(maps: &[u8], page_bytes: u64) -> Vec<Range<u64>> {
    let pages_of = |line: &str| {
        let (addresses, rest) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-')?;
        let page = |address| Some(u64::from_str_radix(address, 16).ok()? / page_bytes);
        let pages = page(start)?..page(end)?;
        (matches!(rest.as_bytes(), [_, b'w', _, b'p', ..]) && !pages.is_empty()).then_some(pages)
    };
    String::from_utf8_lossy(maps).lines().filter_map(pages_of).collect()
}

/// Counts the anonymous pages among entries of a `pagemap` file.
#[derive(Default)]
pub(crate) struct PageTally {
    anonymous: u32,
    shared: u32,
}

impl PageTally {
    pub fn add(&mut self, entries: &[u8]) {
        for entry in entries.as_chunks().0.iter().copied().map(u64::from_ne_bytes) {
            if entry & (PRESENT | FILE_OR_SHMEM) == PRESENT {
                self.anonymous += 1;
                self.shared += u32::from(entry & EXCLUSIVE == 0);
            }
        }
    }

    /// The part of the anonymous pages that are mapped more than once, from 0 to 1.
    pub fn shared_part(&self) -> f64 {
        f64::from(self.shared) / f64::from(self.anonymous.max(1))
    }
}

/// The size in one of a cgroup's memory files. For no limit, version 2 writes `max`, and version 1
/// a number close to the highest there is.
pub(crate) fn cgroup_bytes(file: &str) -> Option<u64> {
    file.trim().parse().ok().filter(|&bytes| bytes < 1 << 62)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_private_writable_mappings_are_sampled() {
        let maps = b"1000-3000 r-xp 0 fe:00 1 /bin/a\n3000-6000 rw-p 0 00:00 0 [heap]\n\
                     6000-9000 rw-s 0 00:01 2 /dev/zero\n9000-a000 ---p 0 00:00 0\n";
        assert_eq!(private_writable_pages(maps, 4096), [Range { start: 3, end: 6 }]);
    }

    #[test]
    fn pages_of_files_and_absent_pages_are_not_anonymous() {
        let entries = [PRESENT, PRESENT | EXCLUSIVE, PRESENT | FILE_OR_SHMEM, 0];
        let mut tally = PageTally::default();
        tally.add(&entries.map(u64::to_ne_bytes).concat());
        assert_eq!(tally.shared_part(), 0.5);
    }

    #[test]
    fn no_limit_is_none_in_both_versions() {
        let sizes = ["4096\n", "max\n", "9223372036854771712\n"].map(cgroup_bytes);
        assert_eq!(sizes, [Some(4096), None, None]);
    }
}

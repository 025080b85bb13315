//! The files of Linux that tell of memory.

use super::proc_stat::size;
use crate::model::memory::{Resident, Rollup, Sharing};
use std::ops::Range;

/// Bits of an entry in `pagemap`.
const PRESENT: u64 = 1 << 63;
const FILE_OR_SHMEM: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;

/// From a `status` file.
pub(crate) fn resident(status: &[u8]) -> Option<Resident> {
    Some(Resident {
        anonymous_bytes: size(status, "RssAnon:")?,
        mapped_bytes: size(status, "RssFile:")?.checked_add(size(status, "RssShmem:")?)?,
        peak_bytes: size(status, "VmHWM:")?,
    })
}

/// From an `smaps_rollup` file.
pub(crate) fn rollup(file: &[u8]) -> Option<Rollup> {
    let (rss_bytes, anonymous) = (size(file, "Rss:")?, size(file, "Anonymous:")?);
    let (clean, dirty) = (size(file, "Private_Clean:")?, size(file, "Private_Dirty:")?);
    // The file does not say which of the dirty pages are anonymous. Most are.
    let own_anonymous = dirty.min(anonymous);
    let own_mapped = clean.saturating_add(dirty - own_anonymous);
    let shared_part = |own: u64, all: u64| 1.0 - (own as f64 / all.max(1) as f64).min(1.0);
    let sharing = Sharing {
        anonymous: shared_part(own_anonymous, anonymous),
        mapped: shared_part(own_mapped, rss_bytes.saturating_sub(anonymous)),
    };
    Some(Rollup { rss_bytes, pss_bytes: size(file, "Pss:")?, sharing })
}

/// From a `maps` file: the numbers of the pages that may be used.
pub(crate) fn accessible_pages(maps: &[u8], page_bytes: u64) -> Vec<Range<u64>> {
    let pages_of = |line: &str| {
        let (addresses, rest) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-')?;
        let page = |address| Some(u64::from_str_radix(address, 16).ok()? / page_bytes);
        let pages = page(start)?..page(end)?;
        (rest.starts_with('r') && !pages.is_empty()).then_some(pages)
    };
    String::from_utf8_lossy(maps).lines().filter_map(pages_of).collect()
}

/// Counts the pages among entries of a `pagemap` file: the anonymous ones, and then the others.
#[derive(Default)]
pub(crate) struct PageTally {
    present: [u32; 2],
    shared: [u32; 2],
}

impl PageTally {
    pub fn add(&mut self, entries: &[u8]) {
        for entry in entries.as_chunks().0.iter().copied().map(u64::from_ne_bytes) {
            if entry & PRESENT != 0 {
                let kind = usize::from(entry & FILE_OR_SHMEM != 0);
                self.present[kind] += 1;
                self.shared[kind] += u32::from(entry & EXCLUSIVE == 0);
            }
        }
    }

    pub fn sharing(&self) -> Sharing {
        let part =
            |kind: usize| f64::from(self.shared[kind]) / f64::from(self.present[kind].max(1));
        // Mapped pages that are too few to be in the sample are those of libraries.
        Sharing { anonymous: part(0), mapped: if self.present[1] == 0 { 1.0 } else { part(1) } }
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
    fn address_space_that_is_only_reserved_is_not_sampled() {
        let maps = b"1000-3000 r-xp 0 fe:00 1 /bin/a\n3000-6000 rw-p 0 00:00 0 [heap]\n\
                     6000-9000 rw-s 0 00:01 2 /dev/zero\n9000-a000 ---p 0 00:00 0\n";
        assert_eq!(accessible_pages(maps, 4096), [1..3, 3..6, 6..9]);
    }

    #[test]
    fn anonymous_and_mapped_pages_are_counted_apart() {
        let entries = [PRESENT, PRESENT | EXCLUSIVE, PRESENT | FILE_OR_SHMEM, 0];
        let mut tally = PageTally::default();
        tally.add(&entries.map(u64::to_ne_bytes).concat());
        assert_eq!(tally.sharing(), Sharing { anonymous: 0.5, mapped: 1.0 });
    }

    #[test]
    fn no_limit_is_none_in_both_versions() {
        let sizes = ["4096\n", "max\n", "9223372036854771712\n"].map(cgroup_bytes);
        assert_eq!(sizes, [Some(4096), None, None]);
    }
}

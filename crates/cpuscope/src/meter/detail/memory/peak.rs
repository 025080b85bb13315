//! Peaks of memory, and whether a higher one can have fallen between two readings.

/// A child inherits our `ru_maxrss`, which hides a lower peak of its own. A peak below this size is
/// not marked for that, or every small command's would be.
const SMALL_PEAK: u64 = 32 << 20;

/// Mapped files come in several pages to a fault too, but seldom by this much.
pub(super) const HUGE_GROWTH: u64 = 16 << 20;

/// The most that one process has held since a counter began.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Peak {
    /// The kernel's high-water mark when we last read it.
    mark: Option<u64>,
    highest: u64,
}

impl Peak {
    /// The peak of a process whose whole high-water mark counts.
    pub fn from_birth() -> Peak {
        Peak { mark: Some(0), highest: 0 }
    }

    pub fn note_size(&mut self, bytes: Option<u64>) {
        self.highest = self.highest.max(bytes.unwrap_or_default());
    }

    /// The first mark may date from long before the counter. A mark that differs from the first was
    /// reached since: it is higher, or `exec` has reset it.
    pub fn note_mark(&mut self, mark: u64) {
        if self.mark.is_some_and(|before| before != mark) {
            self.note_size(Some(mark));
        }
        self.mark = Some(mark);
    }

    /// Takes in the mark that this process's reaped children share, as it was at the start and is
    /// now. A child begins with its parent's mark, so only a higher one is known to be its own.
    pub fn note_mark_of_children(&mut self, at_start: u64, now: u64) {
        let Some(own) = self.mark else { return };
        if now > at_start.max(own) {
            self.note_size(Some(now));
        }
        self.mark = Some(own.max(now));
    }

    /// A peak of zero only shows that nothing was seen.
    pub fn bytes(&self) -> Option<u64> {
        (self.highest > 0).then_some(self.highest)
    }

    /// False if there is no mark, or if an older mark may hide a peak above the highest seen.
    pub fn is_complete(&self) -> bool {
        self.is_known_to_be_within(self.highest)
    }

    pub fn is_known_to_be_within(&self, bytes: u64) -> bool {
        self.mark.is_some_and(|mark| mark <= bytes)
    }
}

/// What is known of the peaks of a launched command's processes that have ended. The peak of a
/// child goes to whoever reaps it, and reaches us when we reap that one.
#[derive(Clone, Copy)]
pub(crate) struct Reaped {
    pub peak_rss_bytes: u64,
    /// A child's peak starts from ours, which hides any that is lower.
    pub hidden_below_bytes: u64,
    /// A process that we have not reaped holds the peaks of its children.
    pub is_pending: bool,
    /// A process has its children discarded, and their peaks with them.
    pub is_discarded: bool,
}

/// The peaks of a group: that of its largest process, and that of all its processes together.
#[derive(Default)]
pub(super) struct GroupPeaks {
    pub largest_bytes: u64,
    pub joint_bytes: u64,
    /// The most that the processes can have held together at any moment.
    pub joint_ceiling_bytes: u64,
    /// A process has ended, so it may have had a peak after the last look at it.
    pub has_lost_a_process: bool,
    /// The most that the page faults of children which were reaped unseen came to, in one window.
    pub unseen_children_bytes: u64,
    has_discarded_a_peak: bool,
}

impl GroupPeaks {
    /// Takes in what `wait4` has told, if the group is a launched command. Returns whether the
    /// peaks of all the processes that have ended are known.
    pub fn take_in_ended(&mut self, reaped: Option<Reaped>) -> bool {
        let Some(reaped) = reaped else { return !self.has_lost_a_process };
        // With transparent huge pages one fault can bring in megabytes. A child that has grown by
        // more than the faults explain shows that they bound nothing here.
        let growth = reaped.peak_rss_bytes.saturating_sub(self.largest_bytes);
        if self.unseen_children_bytes > 0 && growth > self.unseen_children_bytes + HUGE_GROWTH {
            self.joint_ceiling_bytes = u64::MAX;
        }
        self.largest_bytes = self.largest_bytes.max(reaped.peak_rss_bytes);
        self.has_discarded_a_peak |= reaped.is_discarded;
        let may_be_hidden = reaped.hidden_below_bytes > self.largest_bytes.max(SMALL_PEAK);
        !reaped.is_pending && !self.has_discarded_a_peak && !may_be_hidden
    }

    /// Whether the joint peak is short by no more than 5% and a megabyte.
    pub fn is_joint_peak_tight(&self) -> bool {
        let seen = self.joint_bytes.max(self.largest_bytes);
        self.joint_ceiling_bytes <= seen + seen / 20 + (1 << 20)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_that_the_page_faults_do_not_explain_makes_the_joint_peak_a_lower_bound() {
        for (faulted_mib, is_tight) in [(240, true), (1, false)] {
            let unseen_children_bytes = faulted_mib << 20;
            let mut peaks = GroupPeaks { unseen_children_bytes, ..GroupPeaks::default() };
            peaks.joint_ceiling_bytes = unseen_children_bytes;
            peaks.take_in_ended(Some(Reaped {
                peak_rss_bytes: 240 << 20,
                hidden_below_bytes: 0,
                is_pending: false,
                is_discarded: false,
            }));
            assert_eq!(peaks.is_joint_peak_tight(), is_tight);
        }
    }
}

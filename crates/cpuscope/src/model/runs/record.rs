//! The record of one program's life in one process.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Of longer arguments, this many bytes are kept from the start and from the end. The end is kept
/// because that is where a compiler's command names its file.
const HEAD_BYTES: usize = 6 * 1024;
const TAIL_BYTES: usize = 2 * 1024;

/// One program's life in one process: from the process's birth or `exec` to its next `exec` or its
/// exit. Readings hold these if [`commands`](crate::CounterBuilder::commands) was asked for.
///
/// ```no_run
/// use std::{process::Command, time::Duration};
///
/// let (mut counter, _) = cpuscope::Launcher::new().commands(true).spawn(&mut Command::new("make"))?;
/// while let Ok(usage) = counter.next_usage(Duration::from_millis(100)) {
///     for run in usage.ended_runs() {
///         println!("{:?} {:?}", run.own_time(), run.command());
///     }
/// }
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProgramRun {
    pub(super) pid: u32,
    pub(super) parent_pid: u32,
    pub(super) name: Arc<str>,
    pub(super) command: Option<Arguments>,
    pub(super) start: SystemTime,
    pub(super) end: Option<SystemTime>,
    pub(super) own_time: Duration,
    pub(super) estimated_time: Duration,
    pub(super) is_own_time_complete: bool,
    pub(super) unseen_children_time: Duration,
    pub(super) waiting_time: Option<Duration>,
    pub(super) peak_rss_bytes: Option<u64>,
    pub(super) is_peak_rss_complete: bool,
}

impl ProgramRun {
    /// The process.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The parent that the process had when it was first seen.
    pub fn parent_pid(&self) -> u32 {
        self.parent_pid
    }

    /// The name of the program. The process chose it, so escape it before you show it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its arguments, with the program first. `None` if it ended before they could be read. They
    /// may hold anything, secrets too.
    pub fn command(&self) -> Option<&[String]> {
        self.command.as_ref().map(|arguments| &*arguments.words)
    }

    /// Whether the arguments were longer than 8 KiB, so that `…` stands for their middle.
    pub fn is_command_cut(&self) -> bool {
        self.command.as_ref().is_some_and(|arguments| arguments.is_cut)
    }

    /// When it began, which may be before the counter was built.
    pub fn start(&self) -> SystemTime {
        self.start
    }

    /// When it ended. `None` if it is still running.
    pub fn end(&self) -> Option<SystemTime> {
        self.end
    }

    /// The CPU time that it used while it was measured, without that of its children.
    pub fn own_time(&self) -> Duration {
        self.own_time
    }

    /// How much of [`own_time`](ProgramRun::own_time) is an estimate.
    pub fn estimated_time(&self) -> Duration {
        self.estimated_time
    }

    /// False if [`own_time`](ProgramRun::own_time) is only a lower bound, because the program ended
    /// long after the last look at it, and nothing tells what it used meanwhile.
    pub fn is_own_time_complete(&self) -> bool {
        self.is_own_time_complete
    }

    /// The CPU time of the children that it reaped and that were too brief to be seen. They have no
    /// runs of their own, so add this to the own times of a tree to get its total.
    pub fn unseen_children_time(&self) -> Duration {
        self.unseen_children_time
    }

    /// About how long it was runnable without a CPU, going by its state at each poll. `None` if it
    /// had several threads, since a poll sees the state of only one, and on any OS but Linux.
    pub fn waiting_time(&self) -> Option<Duration> {
        self.waiting_time
    }

    /// The most resident memory that it is known to have held. `None` if it was never seen alive.
    pub fn peak_rss_bytes(&self) -> Option<u64> {
        self.peak_rss_bytes
    }

    /// False if [`peak_rss_bytes`](ProgramRun::peak_rss_bytes) is only a lower bound, because the
    /// program was still growing at the last look, or ended long after it.
    pub fn is_peak_rss_complete(&self) -> bool {
        self.is_peak_rss_complete
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Arguments {
    words: Arc<[String]>,
    is_cut: bool,
}

impl Arguments {
    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// `None` if there are none, as for a zombie or a kernel thread.
    pub fn new(words: Vec<String>) -> Option<Arguments> {
        if words.is_empty() {
            return None;
        }
        // No argument can hold a NUL, so that can stand between them.
        let length: usize = words.iter().map(|word| word.len() + 1).sum();
        if length <= HEAD_BYTES + TAIL_BYTES {
            return Some(Arguments { words: words.into(), is_cut: false });
        }
        let all = words.join("\0");
        let head = &all[..all.floor_char_boundary(HEAD_BYTES)];
        let tail = &all[all.ceil_char_boundary(all.len() - TAIL_BYTES)..];
        let words = format!("{head}…{tail}").split('\0').map(String::from).collect();
        Some(Arguments { words, is_cut: true })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_arguments_keep_both_ends_and_are_marked() {
        let mut words = vec!["cc".to_owned()];
        words.extend((0..5000).map(|number| format!("-Dé{number}")));
        words.push("parser.c".to_owned());
        let cut = Arguments::new(words).unwrap();
        assert!(cut.is_cut && cut.words.iter().any(|word| word.contains('…')));
        assert_eq!((&*cut.words[0], &**cut.words.last().unwrap()), ("cc", "parser.c"));
        assert!(cut.words.join(" ").len() <= HEAD_BYTES + TAIL_BYTES + '…'.len_utf8());
        assert!(!Arguments::new(vec!["cc".to_owned()]).unwrap().is_cut);
    }
}

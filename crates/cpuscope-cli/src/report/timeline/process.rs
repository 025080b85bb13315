//! A process on the time axis.

/// One program's life in one process. An `exec` ends it and starts another with the same PID.
///
/// Times are in seconds on the timeline's axis. The text need not be printable.
#[derive(Clone, Debug, Default)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: Option<u32>,
    pub name: String,
    /// The arguments, from `argv[0]` on, or `None` if they could not be read.
    pub command: Option<CommandLine>,
    /// Negative if it started before the recording.
    pub start_s: f64,
    /// `None` if it outlived the recording.
    pub end_s: Option<f64>,
    /// Its CPU time, without that of its children.
    pub own_s: f64,
    /// How much of `own_s` is an estimate.
    pub estimated_s: f64,
    /// False if `own_s` is only a lower bound.
    pub own_complete: bool,
    pub peak_rss_bytes: Option<u64>,
    pub peak_rss_complete: bool,
}

impl Process {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Process>() + self.name.len() + self.command.as_ref().map_or(0, |it| it.0.len())
    }
}

/// The words of a command in one string, each ended by a NUL as the kernel has them. A string for
/// each word would take several times the memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandLine(Box<str>);

impl CommandLine {
    pub fn new(words: &[impl AsRef<str>]) -> CommandLine {
        let length = words.iter().map(|word| word.as_ref().len() + 1).sum();
        let mut line = String::with_capacity(length);
        for word in words {
            // Only a recording that has been edited can have a NUL within a word.
            line.extend(word.as_ref().split('\0'));
            line.push('\0');
        }
        CommandLine(line.into())
    }

    /// `line` has a NUL after each word.
    pub fn from_joined(line: &str) -> CommandLine {
        CommandLine(line.into())
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator('\0')
    }
}

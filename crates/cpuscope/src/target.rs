//! What a counter measures.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// The processes that a counter measures. All that match are summed, each once. A name or a
/// command line never matches the calling process.
///
/// ```no_run
/// use cpuscope::Target;
///
/// let mut nginx = Target::name("nginx").counter().follow(true).build()?;
/// let usage = nginx.next_usage(std::time::Duration::from_secs(1))?;
/// println!("{} processes, {:.1}%", usage.processes(), usage.percent_of_core());
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Target(pub(crate) Kind);

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Pid(u32),
    Name(String),
    CommandLine(String, Predicate),
    PidFile(PathBuf),
    Cgroup(PathBuf),
    Every,
}

#[derive(Clone)]
pub(crate) struct Predicate(pub Arc<dyn Fn(&str) -> bool + Send + Sync>);

impl fmt::Debug for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Predicate")
    }
}

impl Target {
    /// The process that has `pid` when the counter is built.
    pub fn pid(pid: u32) -> Target {
        Target(Kind::Pid(pid))
    }

    /// The processes whose executable, or interpreted script, has this whole name. Windows
    /// ignores case and `.exe`.
    pub fn name(name: impl Into<String>) -> Target {
        Target(Kind::Name(name.into()))
    }

    /// The processes whose arguments, joined by spaces, satisfy `matches`. `matches` must not use
    /// this library itself.
    ///
    /// `pattern` is the text that `matches` was made from, and stands for the target in messages.
    /// A process that started this one with that text among its own arguments, as `sudo` or a
    /// script would, is taken to have passed it on, and does not match.
    pub fn command_line(
        pattern: impl Into<String>,
        matches: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Target {
        Target(Kind::CommandLine(pattern.into(), Predicate(Arc::new(matches))))
    }

    /// The process whose PID is on the first line of a file.
    pub fn pid_file(path: impl Into<PathBuf>) -> Target {
        Target(Kind::PidFile(path.into()))
    }

    /// Linux: a cgroup and those below it. `path` is its directory, or its name as
    /// `/proc/PID/cgroup` gives it.
    pub fn cgroup(path: impl Into<PathBuf>) -> Target {
        Target(Kind::Cgroup(path.into()))
    }

    /// Every process that this user can see. Its readings can be taken apart with
    /// [`Usage::each_process`](crate::Usage::each_process).
    pub fn every_process() -> Target {
        Target(Kind::Every)
    }

    /// Starts to build a counter of this target.
    pub fn counter(self) -> crate::CounterBuilder {
        crate::CounterBuilder::new(self)
    }
}

/// The PID, name, pattern or path.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Pid(pid) => pid.fmt(f),
            Kind::Name(text) | Kind::CommandLine(text, _) => text.fmt(f),
            Kind::PidFile(path) | Kind::Cgroup(path) => path.display().fmt(f),
            Kind::Every => "every process".fmt(f),
        }
    }
}

//! What a counter measures.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// The processes that a counter measures. All that match are summed, each once. A name, a
/// command line or a user never matches the calling process.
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
    User(String),
    Cgroup(PathBuf),
    Unit(String),
    Container(String),
    Every,
}

impl Kind {
    pub fn is_cgroup(&self) -> bool {
        matches!(self, Kind::Cgroup(_) | Kind::Unit(_) | Kind::Container(_))
    }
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

    /// The processes that answer to this whole name. That is the name of their executable, of the
    /// script, module, main class, jar or dll that they run, or the first word of a title that they
    /// have set. Windows ignores case and `.exe`.
    pub fn name(name: impl Into<String>) -> Target {
        Target(Kind::Name(name.into()))
    }

    /// The processes whose arguments, joined by spaces, satisfy `matches`. One that has no arguments
    /// is judged by its name. `matches` must not use this library itself.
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

    /// The processes in a file that has a PID on every line, or else the one on its first line.
    /// A file that seems stale, or from another PID namespace, gives a
    /// [warning](crate::Counter::warnings).
    pub fn pid_file(path: impl Into<PathBuf>) -> Target {
        Target(Kind::PidFile(path.into()))
    }

    /// Linux: a cgroup and those below it. `path` is its directory, or its name as
    /// `/proc/PID/cgroup` gives it.
    pub fn cgroup(path: impl Into<PathBuf>) -> Target {
        Target(Kind::Cgroup(path.into()))
    }

    /// Linux: the cgroup of a systemd unit. As for `systemctl`, `nginx` means `nginx.service`,
    /// and an alias or `work@*` will do. A timer stands for the unit that it starts.
    ///
    /// ```no_run
    /// let counter = cpuscope::Target::unit("nginx").counter().follow(true).build()?;
    /// # Ok::<(), cpuscope::Error>(())
    /// ```
    pub fn unit(name: impl Into<String>) -> Target {
        Target(Kind::Unit(name.into()))
    }

    /// Linux: the cgroup of a Docker, Podman or Kubernetes container, by its name, its id, or at
    /// least four digits of that.
    ///
    /// To learn a name, this may ask Docker's daemon over its socket. Building the counter waits up
    /// to 5 s for the answer. No engine is asked about an id of 12 or more digits.
    pub fn container(name_or_id: impl Into<String>) -> Target {
        Target(Kind::Container(name_or_id.into()))
    }

    /// Linux and macOS: the processes whose effective user has this name or uid. Later ones join
    /// even if the target is not followed.
    pub fn user(name_or_uid: impl Into<String>) -> Target {
        Target(Kind::User(name_or_uid.into()))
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
            Kind::Name(text)
            | Kind::CommandLine(text, _)
            | Kind::User(text)
            | Kind::Unit(text)
            | Kind::Container(text) => text.fmt(f),
            Kind::PidFile(path) | Kind::Cgroup(path) => path.display().fmt(f),
            Kind::Every => "every process".fmt(f),
        }
    }
}

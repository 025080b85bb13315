//! Starting a command in order to measure all of it.

use crate::counter_core::CounterCore;
use crate::error::Result;
use crate::meter::{Host, LaunchPlan};
use crate::options::Options;
use crate::sys::Child;
use crate::sys::fork::ProcessBound;
use crate::total::{self, Total};
use crate::{By, Counter, DEFAULT_MIN_INTERVAL, ProgramRun, Source, Target, Usage};
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

/// Starts a command and measures its tree from the first instruction to its exit.
///
/// ```no_run
/// use cpuscope::{By, Launcher};
/// use std::process::Command;
///
/// let done = Launcher::new().by(By::Program).run(&mut Command::new("make"))?;
/// println!("{} after {:?} of CPU", done.status(), done.usage().cpu_time());
/// for row in done.usage().rows() {
///     println!("{:?} used {:?}", row.name(), row.cpu_time());
/// }
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Launcher {
    options: Options,
    /// A target may hold the caller's own predicate, which a launcher only ever reads.
    also: Vec<Arc<AssertUnwindSafe<Target>>>,
    wait_all: bool,
    relay_signals: bool,
}

impl Launcher {
    /// A launcher with no breakdown, whose counter ends when the command does. Children that
    /// outlive the command get a tenth of a second to end too.
    pub fn new() -> Launcher {
        Launcher::default()
    }

    /// As [`CounterBuilder::by`](crate::CounterBuilder::by).
    pub fn by(mut self, by: By) -> Self {
        self.options.by = by;
        self
    }

    /// As [`CounterBuilder::why`](crate::CounterBuilder::why).
    pub fn why(mut self, why: bool) -> Self {
        self.options.why = why;
        self
    }

    /// As [`CounterBuilder::source`](crate::CounterBuilder::source).
    pub fn source(mut self, source: Source) -> Self {
        self.options.source = source;
        self
    }

    /// As [`CounterBuilder::commands`](crate::CounterBuilder::commands).
    pub fn commands(mut self, commands: bool) -> Self {
        self.options.commands = commands;
        self
    }

    /// Adds the tree of a process that is already running, such as a daemon that the command hands
    /// its work to. What that uses while the command runs is then in the total and in the rows.
    /// It can be called more than once.
    pub fn also(mut self, target: Target) -> Self {
        self.also.push(Arc::new(AssertUnwindSafe(target)));
        self
    }

    /// Goes on measuring until whatever the command left running has exited too.
    pub fn wait_all(mut self, wait_all: bool) -> Self {
        self.wait_all = wait_all;
        self
    }

    /// Stands in for the command: this process survives Ctrl-C, which the terminal gives to the
    /// command too. On Unix it passes on the signals that would end or stop it, survives those
    /// that it causes itself, such as SIGXFSZ, and as a shell's job stops when the command does.
    ///
    /// On Linux a signal for the whole process group or cgroup, which the command has had too, is
    /// not passed on. A tiny child called `signal-witness` tells which those are.
    ///
    /// This installs signal handlers, until the counter and the [`Launched`] are dropped. They
    /// replace your own only for SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1 and SIGUSR2.
    pub fn relay_signals(mut self, relay_signals: bool) -> Self {
        self.relay_signals = relay_signals;
        self
    }

    /// Runs `command` to its end, and returns its status and one reading of all of it.
    ///
    /// All that is said of [`spawn`](Launcher::spawn) holds here too. If measuring fails after the
    /// command has started, the command is waited for before the error is returned.
    pub fn run(&self, command: &mut Command) -> Result<Finished> {
        self.run_with(command, |_, _| {})
    }

    /// Like [`run`](Launcher::run), and calls `on_reading` with each reading that goes into the
    /// total, about ten times a second: to show progress, or to end a command that takes too long.
    pub fn run_with(
        &self,
        command: &mut Command,
        on_reading: impl FnMut(&Launched, &Usage),
    ) -> Result<Finished> {
        let (counter, launched) = self.spawn(command)?;
        launched.finish(counter, on_reading)
    }

    /// Starts `command`, and returns the counter of its tree and a handle on the command.
    ///
    /// On Linux this process becomes a subreaper until both are dropped, so that orphans come
    /// to it. Any other child that it starts meanwhile is taken for such an orphan, and is
    /// measured and waited for, so start nothing beside it. On Unix a second launch meanwhile is
    /// refused. On Windows the command runs in a job object, and its creation flags are replaced.
    ///
    /// To talk to the command, give it the ends of an [`io::pipe`](std::io::pipe): those of
    /// `Stdio::piped` are closed at once.
    ///
    /// Fails with `NotFound` if there is no such program, and with `PermissionDenied` if it
    /// cannot be executed. After any failure the command has not run.
    pub fn spawn(&self, command: &mut Command) -> Result<(Counter, Launched)> {
        self.spawn_on(Host::native(), command)
    }

    pub(crate) fn spawn_on(
        &self,
        host: &Host,
        command: &mut Command,
    ) -> Result<(Counter, Launched)> {
        if self.options.by == By::Unit {
            return Err(crate::meter::has_no_units());
        }
        let also: Vec<Target> = self.also.iter().map(|target| target.0.clone()).collect();
        let plan = LaunchPlan::new(host, Options { tree: true, ..self.options }, &also)?;
        let start = plan.guests_read_at().unwrap_or_else(|| host.system.now());
        let launch = host.system.launch(command, self.relay_signals)?;
        let child = Arc::clone(&launch.child);
        let (meter, zero) = plan.adopt(launch, command, self.wait_all, start);
        let (target, by) = (Target::pid(child.pid()), self.options.by);
        let mut core = CounterCore::starting_at(host.system, meter, target, by, zero, start);
        core.from_launch = true;
        let launched = Launched { pid: child.pid(), child: ProcessBound::new(child) };
        Ok((Counter::assemble(core, Vec::new(), DEFAULT_MIN_INTERVAL, 0), launched))
    }
}

/// A command that [`Launcher::run`] has run to its end.
#[derive(Clone, Debug)]
pub struct Finished {
    status: ExitStatus,
    usage: Usage,
    open_runs: Vec<ProgramRun>,
}

impl Finished {
    /// How the command ended.
    pub fn status(&self) -> ExitStatus {
        self.status
    }

    /// One reading from the command's start to its end. Its times and rows cover all of that.
    ///
    /// Resident memory and the count of processes are those at the end, and the
    /// [peak](Usage::peak_rss_bytes) is that of the largest process, not of their sum. There is no
    /// limit if that changed meanwhile. Whether a thread was [idle](crate::Blocked::idle_time) is
    /// judged for each tenth of a second, and the counts of threads are the highest in any such
    /// stretch.
    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    /// With [`commands`](Launcher::commands): the programs that the command left running. The
    /// others are in [`Usage::ended_runs`].
    pub fn open_runs(&self) -> &[ProgramRun] {
        &self.open_runs
    }
}

/// A command started by a [`Launcher`]. Dropping it leaves the command running.
///
/// Only the process that launched the command can wait for it, and not a forked child.
pub struct Launched {
    pid: u32,
    child: ProcessBound<Arc<dyn Child>>,
}

impl Launched {
    /// The PID of the command.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Does the rest of [`Launcher::run_with`], given the counter that came with this command.
    pub fn finish(
        &self,
        mut counter: Counter,
        mut on_reading: impl FnMut(&Launched, &Usage),
    ) -> Result<Finished> {
        let mut total = Total::default();
        let mut has_failed_after_exit = false;
        let mut usage = loop {
            match counter.next_usage(total::INTERVAL) {
                Ok(usage) => {
                    on_reading(self, &usage);
                    if usage.is_final() {
                        break total.finish(usage);
                    }
                    total.add(usage);
                }
                Err(error) if has_failed_after_exit => return Err(error),
                // A failed read leaves the baseline alone, so the next one loses nothing.
                Err(_) => {
                    has_failed_after_exit = self.try_wait()?.is_some();
                    std::thread::sleep(total::INTERVAL);
                }
            }
        };
        let status = self.wait()?;
        let peak = &mut usage.detail.memory.peak_rss_bytes;
        *peak = self.peak_rss_bytes().max(*peak);
        Ok(Finished { status, usage, open_runs: counter.open_runs() })
    }

    /// Blocks until the command has exited, and returns its status. It can be called again.
    pub fn wait(&self) -> Result<ExitStatus> {
        self.child.get()?.wait()
    }

    /// The command's status, if it has exited. Never blocks.
    pub fn try_wait(&self) -> Result<Option<ExitStatus>> {
        let child = self.child.get()?;
        if child.collect(self.pid).is_none() {
            return Ok(None);
        }
        child.wait().map(Some)
    }

    /// With [`relay_signals`](Launcher::relay_signals) on Unix: whether the command was killed
    /// by the terminal's Ctrl-C. A shell then stops its script only if we die of SIGINT too.
    pub fn died_of_ctrl_c(&self) -> bool {
        self.child.get().is_ok_and(|child| child.died_of_ctrl_c())
    }

    /// Once the command has exited: the most resident memory that it, or one descendant that it
    /// waited for, ever held. This catches peaks that fall between readings.
    pub fn peak_rss_bytes(&self) -> Option<u64> {
        let child = self.child.get().ok()?;
        child.status()?;
        child.collect(self.pid)?.peak_rss_bytes
    }
}

impl fmt::Debug for Launched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launched").field("pid", &self.pid()).finish_non_exhaustive()
    }
}

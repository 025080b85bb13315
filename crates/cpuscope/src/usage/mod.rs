//! Samples, and the readings made from two of them.

mod parts;

use crate::error::{Error, Result};
use crate::meter::{Detail, Phase, Totals};
use crate::model::cpu_time::CpuTime;
use crate::model::evidence::micros;
use crate::model::formula::{Precision, Window, percent, uncertainty};
use crate::model::incomplete::{Incomplete, Remedies, Remedy};
use crate::model::runs::Arguments;
use crate::{Blocked, By, Evidence, Finding, ProgramRun, Quantities, Quantity, Row, Source};
use std::time::{Duration, SystemTime};

/// Less than this between the clock that sleeps and the one that does not is jitter.
const SHORTEST_SLEEP: Duration = Duration::from_millis(100);

/// The cumulative CPU time of a target at one instant.
///
/// ```
/// let mut counter = cpuscope::Counter::new(std::process::id())?;
/// let before = counter.sample()?;
/// std::thread::sleep(std::time::Duration::from_millis(50));
/// let usage = counter.sample()?.usage_since(&before)?;
/// println!("that took {:?} of CPU", usage.cpu_time());
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sample {
    pub(crate) counter: u64,
    pub(crate) by: By,
    pub(crate) totals: Totals,
    /// How stale each running thread's time can be.
    pub(crate) lag: Duration,
    /// The monotonic clock.
    pub(crate) at: Duration,
    pub(crate) time_asleep: Duration,
    pub(crate) cpus: u32,
    pub(crate) time: SystemTime,
}

impl Sample {
    /// User plus system time. For one process or a cgroup it counts from that one's start; for
    /// a tree or a set of matches, from the creation of the counter. It never falls.
    pub fn cpu_time(&self) -> Duration {
        self.totals.cpu.total()
    }

    /// The part of [`cpu_time`](Sample::cpu_time) spent in user mode.
    pub fn user_time(&self) -> Duration {
        self.totals.cpu.user
    }

    /// The part of [`cpu_time`](Sample::cpu_time) spent in the kernel.
    pub fn system_time(&self) -> Duration {
        self.totals.cpu.system
    }

    /// The wall clock when the sample was taken. It is a label: no rate is worked out from it.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// Whether the target has ended, so that these are its last totals.
    pub fn is_final(&self) -> bool {
        self.totals.phase == Phase::Ended
    }

    /// The reading between `earlier` and this sample. It has no name, memory or limit. Samples hold
    /// only totals, so in a breakdown one row without a name has all the time.
    ///
    /// Fails with `InvalidInput` unless `earlier` is an earlier sample of the same counter.
    pub fn usage_since(&self, earlier: &Sample) -> Result<Usage> {
        if self.counter != earlier.counter {
            return Err(Error::invalid("the two samples come from different counters"));
        }
        let mut usage = Usage::between(earlier, self).ok_or_else(|| {
            Error::invalid("no time has passed from the earlier sample to this one")
        })?;
        if self.by != By::None {
            usage.detail.rows = vec![Row::unattributed(usage.cpu_time())];
        }
        Ok(usage)
    }
}

/// A reading: the CPU time that a target used between two samples.
///
/// ```
/// # let usage = cpuscope::measure(std::process::id(), std::time::Duration::from_millis(20))?;
/// println!(
///     "{:.1}% ± {:.1} of a core, {:.1}% of the machine",
///     usage.percent_of_core(),
///     usage.percent_of_core_for(usage.uncertainty()),
///     usage.percent_of_machine(),
/// );
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Usage {
    pub(crate) cpu: CpuTime,
    pub(crate) elapsed: Duration,
    precision: Precision,
    lag: Duration,
    /// The most threads that there can have been.
    threads: u32,
    extra_uncertainty: Duration,
    pub(crate) cpus: u32,
    pub(crate) time: SystemTime,
    pub(crate) source: Source,
    pub(crate) incomplete: Option<Incomplete>,
    pub(crate) reason: Option<String>,
    remedies: Remedies,
    pub(crate) is_final: bool,
    pub(crate) is_restart: bool,
    is_new: bool,
    pub(crate) has_gap: bool,
    pub(crate) processes: u32,
    by: By,
    pub(crate) detail: Detail,
}

impl Usage {
    /// `None` unless time has passed, so no reading ever divides by zero.
    pub(crate) fn between(start: &Sample, end: &Sample) -> Option<Usage> {
        let elapsed = end.at.checked_sub(start.at).filter(|elapsed| !elapsed.is_zero())?;
        let (before, after) = (&start.totals, &end.totals);
        let usage = Usage {
            cpu: after.cpu.since(before.cpu),
            elapsed,
            precision: after.precision,
            lag: start.lag.max(end.lag),
            threads: before.threads.max(after.threads),
            extra_uncertainty: after.extra_uncertainty.saturating_sub(before.extra_uncertainty),
            cpus: end.cpus,
            time: end.time,
            source: after.source,
            incomplete: after.incomplete.since(&before.incomplete),
            reason: None,
            remedies: after.remedies,
            is_final: after.phase == Phase::Ended,
            is_restart: after.restarts != before.restarts,
            is_new: false,
            has_gap: end.time_asleep.saturating_sub(start.time_asleep) >= SHORTEST_SLEEP,
            processes: after.processes,
            by: end.by,
            detail: Detail::default(),
        };
        Some(usage.with_reason())
    }

    /// Puts into words why it is incomplete, if it is.
    fn with_reason(mut self) -> Usage {
        self.reason = self.incomplete.map(|reason| reason.explain(self.remedies));
        self
    }

    fn window(&self) -> Window {
        let (cpu, elapsed) = (self.cpu_time(), self.elapsed);
        let busy = cpu.div_duration_f64(elapsed) as u32;
        let most_running = self.threads.max(busy).min(self.cpus);
        Window { cpu, elapsed, most_running }
    }

    pub(crate) fn set_detail(&mut self, detail: Detail) {
        self.detail = detail;
        if let Some(evidence) = &mut self.detail.evidence {
            evidence.system_us = micros(self.cpu.system);
        }
    }

    /// Lengthens the window by that of the next reading. The detail is left alone.
    pub(crate) fn extend_window(&mut self, later: &Usage) {
        self.cpu += later.cpu;
        self.elapsed += later.elapsed;
        // The error of a sample between two readings cancels, so lag and rounding do not add up.
        self.lag = self.lag.max(later.lag);
        let step = self.precision.step.max(later.precision.step);
        self.precision = Precision { step, ..later.precision };
        self.threads = self.threads.max(later.threads);
        self.extra_uncertainty += later.extra_uncertainty;
        if later.incomplete >= self.incomplete {
            self.incomplete = later.incomplete;
            self.reason.clone_from(&later.reason);
        }
        self.is_restart |= later.is_restart;
        self.has_gap |= later.has_gap;
        self.cpus = later.cpus;
        self.time = later.time;
        self.source = later.source;
        self.is_final = later.is_final;
        self.processes = later.processes;
    }

    /// 100 is one busy logical CPU. It is never capped. This is what `top` shows.
    pub fn percent_of_core(&self) -> f64 {
        self.percent_of_core_for(self.cpu_time())
    }

    /// 100 is every logical CPU busy. That is Task Manager's scale, but its figure can differ,
    /// since most versions weigh time by the clock speed.
    pub fn percent_of_machine(&self) -> f64 {
        percent(self.cpu_time(), self.elapsed, self.cpus.into())
    }

    /// 100 is all that the target may use: see [`limit_cores`](Usage::limit_cores).
    pub fn percent_of_limit(&self) -> Option<f64> {
        Some(percent(self.cpu_time(), self.elapsed, self.limit_cores()?))
    }

    /// Any time within this reading, such as its system time or a row's, as percent of core.
    pub fn percent_of_core_for(&self, time: Duration) -> f64 {
        percent(time, self.elapsed, 1.0)
    }

    /// User plus system time.
    pub fn cpu_time(&self) -> Duration {
        self.cpu.total()
    }

    /// The part spent in user mode. Most kernels sample the split, so it is coarser than the sum.
    pub fn user_time(&self) -> Duration {
        self.cpu.user
    }

    /// The part spent in the kernel.
    pub fn system_time(&self) -> Duration {
        self.cpu.system
    }

    /// The window as measured, less any time that the machine slept. Never zero.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// How far [`cpu_time`](Usage::cpu_time) may be from the truth, either way. It follows from
    /// the source, the threads that can have been running, and whether the samples were taken
    /// just after a scheduler tick.
    pub fn uncertainty(&self) -> Duration {
        let window @ Window { most_running, .. } = self.window();
        let bound = uncertainty(self.precision, self.lag, window);
        // More than its threads can have used shows that the first sample was staler than it
        // should have been, as when a hypervisor holds a tick back.
        let excess =
            self.cpu_time().saturating_sub(self.elapsed.saturating_mul(most_running.max(1)));
        bound.saturating_add(self.extra_uncertainty).max(excess)
    }

    /// The wall clock at the end of the window.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// Where the total came from.
    pub fn source(&self) -> Source {
        self.source
    }

    /// Whether the total was shown to hold all of the target's time, but for at most 2% of itself,
    /// 0.1% of a core and 30 ms. What it may lack is then part of the
    /// [uncertainty](Usage::uncertainty).
    pub fn is_complete(&self) -> bool {
        self.incomplete.is_none()
    }

    /// Why the total is not complete, and the remedy. For people: the wording may change.
    pub fn incomplete_reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// If the total is not complete: the option that would mend it, if there is one.
    pub fn remedy(&self) -> Option<Remedy> {
        self.incomplete?.remedy()
    }

    /// For a name, a command line or a user: the time of the matches' children and of later matches,
    /// as far as it is not in [`cpu_time`](Usage::cpu_time). More may be missing.
    ///
    /// A child that runs another program leaves the reading complete, so this is the only sign that
    /// a program has handed its work to others. [`tree`](crate::CounterBuilder::tree) counts those.
    pub fn left_out_time(&self) -> Option<Duration> {
        self.detail.left_out
    }

    /// The time of children that the target reaped in this window, as far as it is not in
    /// [`cpu_time`](Usage::cpu_time). `None` where children are part of the total, and where the OS
    /// keeps no such account. For one PID it is known only on Linux.
    ///
    /// For one of [`each_process`](Usage::each_process), it leaves out time that was already listed
    /// under a child's own PID, so that the list adds up.
    pub fn exited_children_time(&self) -> Option<Duration> {
        self.detail.exited_children
    }

    /// The live process of the target that used the most time itself in this window.
    pub fn busiest_pid(&self) -> Option<u32> {
        self.detail.busiest_pid
    }

    /// In a reading of [every process](crate::Target::every_process): the time for which the
    /// machine's CPUs were busy, by the kernel's own account. That takes in interrupts, and processes
    /// that are hidden or outside this container. It is sampled at each scheduler tick, so it can
    /// be a little below the sum of the processes. `None` on macOS.
    pub fn machine_time(&self) -> Option<Duration> {
        self.detail.machine
    }

    /// For one of [`each_process`](Usage::each_process): the name of its effective user, or the uid
    /// if that has no name. `None` on Windows.
    pub fn user(&self) -> Option<&str> {
        self.detail.identity.user.as_deref()
    }

    /// For one of [`each_process`](Usage::each_process), with
    /// [`commands`](crate::CounterBuilder::commands): its arguments, with the program first. Beyond
    /// 8 KiB, `…` stands for their middle. They may hold anything, secrets too.
    pub fn command(&self) -> Option<&[String]> {
        self.detail.identity.arguments.as_ref().map(Arguments::words)
    }

    /// For one of [`each_process`](Usage::each_process): the name of its nearest ancestor that is
    /// no bare shell or launcher, as of the first reading that had it. A script goes by its own name.
    pub fn started_by(&self) -> Option<&str> {
        self.detail.identity.started_by.as_deref()
    }

    /// For one of [`each_process`](Usage::each_process), on Linux: its container, as
    /// `container NAME (ID)` or `container ID`, or else its systemd unit. The id has 12 digits, and
    /// a user's unit has ` (user UID)` added. Docker is asked for names over its socket.
    ///
    /// The first call reads that from the OS, and gives `None` if the process has ended by then.
    pub fn read_unit(&self) -> Option<String> {
        self.detail.identity.read_unit()
    }

    /// For one of [`each_process`](Usage::each_process): the process whose tree it is counted in.
    pub fn parent_pid(&self) -> Option<u32> {
        self.detail.parent_pid
    }

    /// For one of [`each_process`](Usage::each_process): its CPU time since it started. For one of
    /// [`each_tree`](Usage::each_tree), that of its descendants and reaped children is added.
    pub fn lifetime_cpu_time(&self) -> Option<Duration> {
        self.detail.lifetime_cpu
    }

    /// Whether the target ended within this window.
    pub fn is_final(&self) -> bool {
        self.is_final
    }

    /// Whether a followed target came back, as new processes, within this window.
    pub fn is_restart(&self) -> bool {
        self.is_restart
    }

    /// For one of [`each_process`](Usage::each_process): whether it was not there before, so that
    /// an earlier reading with its PID was another process's.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Whether the machine slept during this window.
    pub fn has_gap(&self) -> bool {
        self.has_gap
    }

    /// The PID of the process, or of the root of the tree. `None` if several processes match.
    pub fn pid(&self) -> Option<u32> {
        self.detail.pid
    }

    /// The name of the process, of the root, or of the first match. The process chose it, so
    /// escape it before you show it.
    pub fn name(&self) -> Option<&str> {
        self.detail.name.as_deref()
    }

    /// How many live processes the target had at the end of the window.
    pub fn processes(&self) -> u32 {
        self.processes
    }

    /// Resident memory, summed over those processes. Pages that they share count once for each,
    /// but a whole address space, as after `vfork`, counts once.
    /// Readings of one process within 80 ms of each other share one figure.
    pub fn rss_bytes(&self) -> Option<u64> {
        self.detail.memory.rss_bytes
    }

    /// The memory of several processes, with each shared page divided among its users (PSS). This
    /// is what they hold between them, and it can be a small part of the summed RSS.
    ///
    /// `None` while there is only one process, on any OS but Linux, and if one of them is another
    /// user's. Where the kernel's figure costs too much, it is an [estimate](Usage::is_pss_estimate).
    ///
    /// ```
    /// let mut counter = cpuscope::Counter::builder(std::process::id()).tree(true).build()?;
    /// let usage = counter.measure(std::time::Duration::from_millis(20))?;
    /// println!("{:?} bytes", usage.pss_bytes().or(usage.rss_bytes()));
    /// # Ok::<(), cpuscope::Error>(())
    /// ```
    pub fn pss_bytes(&self) -> Option<u64> {
        self.detail.memory.pss_bytes
    }

    /// Whether [`pss_bytes`](Usage::pss_bytes) is worked out from resident sizes. The kernel stalls a
    /// process while it finds its PSS, so it is asked only now and then, and never for a process of
    /// over 128 MiB.
    pub fn is_pss_estimate(&self) -> bool {
        self.detail.memory.is_pss_estimate
    }

    /// The most resident memory that any one of the target's processes is known to have held since
    /// the counter was built. On Linux that includes peaks between readings. It is never 0.
    pub fn peak_rss_bytes(&self) -> Option<u64> {
        self.detail.memory.peak_rss_bytes
    }

    /// False if [`peak_rss_bytes`](Usage::peak_rss_bytes) is only a lower bound, as when a process
    /// has ended and its peak could not be read.
    pub fn is_peak_rss_complete(&self) -> bool {
        self.detail.memory.is_peak_rss_complete
    }

    /// The most that the target's processes are known to have held together since the counter was
    /// built: the highest PSS of any reading, or summed RSS where there is no PSS, and at least
    /// [`peak_rss_bytes`](Usage::peak_rss_bytes).
    pub fn joint_peak_bytes(&self) -> Option<u64> {
        Some(self.peak_rss_bytes()?.max(self.detail.memory.joint_peak_bytes))
    }

    /// False if the processes may have held over 5% more than
    /// [`joint_peak_bytes`](Usage::joint_peak_bytes) at some moment between two readings.
    pub fn is_joint_peak_complete(&self) -> bool {
        self.is_peak_rss_complete() && !self.detail.memory.may_lack_joint_peak
    }

    /// A count or a size. `None` if it is not known, or was not asked for.
    pub fn quantity(&self, quantity: Quantity) -> Option<u64> {
        self.detail.quantities.get(quantity)
    }

    /// All of those, as a value that can be [added up](Quantities::add_later).
    pub fn quantities(&self) -> &Quantities {
        &self.detail.quantities
    }

    /// The CPUs that the target may use: the smallest of its affinity and every quota above it.
    /// `None` if either cannot be looked up, as when its cgroup is not mounted here.
    pub fn limit_cores(&self) -> Option<f64> {
        self.detail.limit.cpus()
    }

    /// The tightest cgroup quota above the target, in CPUs, if there is one.
    pub fn quota_cores(&self) -> Option<f64> {
        self.detail.limit.quota
    }

    /// With [`why`](crate::CounterBuilder::why): time spent waiting for a CPU, summed over
    /// threads. Time throttled is part of it only where
    /// [`throttled_time`](Usage::throttled_time) is `None`, since the two cannot be told apart.
    pub fn waiting_time(&self) -> Option<Duration> {
        self.detail.held_back.as_ref()?.waiting
    }

    /// False if [`waiting_time`](Usage::waiting_time) and the other times of threads are only lower
    /// bounds, because a thread ended in the window and took some of its times with it.
    pub fn is_waiting_complete(&self) -> bool {
        self.detail.held_back.as_ref().is_none_or(|held_back| !held_back.partial)
    }

    /// With [`why`](crate::CounterBuilder::why): time held back by a quota, summed over threads.
    pub fn throttled_time(&self) -> Option<Duration> {
        self.detail.held_back.as_ref()?.throttled
    }

    /// With [`why`](crate::CounterBuilder::why): time spent asleep, by cause. `None` if the threads
    /// cannot be read.
    ///
    /// States are sampled while a call blocks. With only [`usage`](crate::Counter::usage) there are
    /// few [samples](Blocked::state_samples), so add up many readings before you trust the causes.
    pub fn blocked(&self) -> Option<&Blocked> {
        self.detail.held_back.as_ref()?.blocked.as_ref()
    }

    /// With [`why`](crate::CounterBuilder::why): all the time of the target's threads, which is the
    /// sum of CPU, waiting, throttled and blocked time. Divided by [`elapsed`](Usage::elapsed), it
    /// is the mean number of threads.
    ///
    /// ```
    /// let mut counter = cpuscope::Counter::builder(std::process::id()).why(true).build()?;
    /// let usage = counter.measure(std::time::Duration::from_millis(20))?;
    /// if let (Some(waiting), Some(all)) = (usage.waiting_time(), usage.thread_time()) {
    ///     let [waiting, all] = [waiting, all].map(|time| time.div_duration_f64(usage.elapsed()));
    ///     println!("on average {waiting:.1} of {all:.0} threads were waiting for a CPU");
    /// }
    /// # Ok::<(), cpuscope::Error>(())
    /// ```
    pub fn thread_time(&self) -> Option<Duration> {
        self.detail.held_back.as_ref()?.thread_time(self.cpu_time())
    }

    /// With [`why`](crate::CounterBuilder::why): what limited the target, the most important first.
    /// It is empty if nothing stands out. Findings need a second or more, so for short readings
    /// add up their [`evidence`](Usage::evidence) instead.
    pub fn findings(&self) -> Vec<Finding> {
        self.evidence().map(Evidence::findings).unwrap_or_default()
    }

    /// With [`why`](crate::CounterBuilder::why): the facts that findings rest on, and the breakdown
    /// of the working threads by pool.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.detail.evidence.as_deref()
    }

    /// With [`by`](crate::CounterBuilder::by): who used the time, largest first. The rows add
    /// up to [`cpu_time`](Usage::cpu_time). With [`why`](crate::CounterBuilder::why), one that used
    /// none has a row too if it has run lately, or was held up by anything but a lack of work.
    /// So has a process or program that holds at least 10 MiB and 5% of the memory.
    pub fn rows(&self) -> &[Row] {
        &self.detail.rows
    }

    /// What the [rows](Usage::rows) stand for.
    pub fn by(&self) -> By {
        self.by
    }

    /// With [`commands`](crate::CounterBuilder::commands): the programs whose runs ended within
    /// this window. Those that go on are in [`Counter::open_runs`](crate::Counter::open_runs).
    pub fn ended_runs(&self) -> &[ProgramRun] {
        &self.detail.ended_runs
    }
}

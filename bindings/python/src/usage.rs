//! `Usage` and its parts: plain copies of the library's values, with float seconds.
//!
//! Each can be rebuilt from any object with the same attributes. That is how they are pickled, and
//! how a reading comes back from the process that `run` measures in.

use crate::convert::{duration, seconds, timestamp};
use crate::finding::{Finding, Pool};
use cpuscope::{By, Cause, Evidence, Quantity, Remedy};
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::time::Duration;

/// A reading: the CPU time that a target used between two samples.
#[pyclass(module = "cpuscope", frozen, get_all)]
#[derive(Clone, FromPyObject)]
pub struct Usage {
    /// What was measured: a PID, name, pattern, path or command.
    target: String,
    /// 100 is one busy logical CPU. It is never capped. This is what `top` shows.
    percent_of_core: f64,
    /// 100 is every logical CPU busy.
    percent_of_machine: f64,
    /// 100 is all that the target may use: see `limit_cores`.
    percent_of_limit: Option<f64>,
    /// User plus system time.
    cpu_time: f64,
    /// The part spent in user mode.
    user_time: f64,
    /// The part spent in the kernel.
    system_time: f64,
    /// The window as measured, less any time that the machine slept.
    elapsed: f64,
    /// How far `cpu_time` may be from the truth, either way.
    uncertainty: f64,
    /// The end of the window, as `time.time()` would give it.
    time: f64,
    /// Where the total came from.
    source: String,

    /// False if the total is known to miss some of the target's time.
    is_complete: bool,
    /// Why the total is not complete. For people: the wording may change.
    incomplete_reason: Option<String>,
    /// The option of `Counter` that would complete it, if there is one: "tree" or "follow".
    remedy: Option<String>,
    /// Time that is known to be left out of `cpu_time`, and that the remedy would bring in.
    left_out_time: Option<f64>,
    /// The time of children that the target reaped in this window, as far as `cpu_time` lacks it.
    exited_children_time: Option<f64>,

    /// Whether the target ended within this window.
    pub is_final: bool,
    /// Whether a followed target came back, as new processes, within this window.
    is_restart: bool,
    /// Whether the machine slept during this window.
    has_gap: bool,
    /// The process, or the root of the tree. None if several processes match.
    pid: Option<u32>,
    /// Its name. The process chose it, so escape it before you show it.
    name: Option<String>,
    /// How many live processes the target had at the end of the window.
    processes: u32,
    /// The live process that used the most time itself.
    busiest_pid: Option<u32>,

    /// Resident memory, summed over the live processes.
    rss_bytes: Option<u64>,
    /// The memory of several processes, with each shared page divided among its users.
    pss_bytes: Option<u64>,
    /// Whether `pss_bytes` is worked out from resident sizes, as the kernel's costs too much.
    is_pss_estimate: bool,
    /// The most resident memory that any one process is known to have held since the start.
    peak_rss_bytes: Option<u64>,
    /// False if `peak_rss_bytes` is only a lower bound.
    is_peak_rss_complete: bool,
    /// The most that the processes are known to have held together since the start.
    joint_peak_bytes: Option<u64>,
    /// False if `joint_peak_bytes` is only a lower bound.
    is_joint_peak_complete: bool,
    /// Counts and sizes, by their keys. Each is an attribute too, which is None if it is not here.
    quantities: BTreeMap<String, u64>,

    /// The CPUs that the target may use: the smallest of its affinity and its quotas.
    limit_cores: Option<f64>,
    /// The tightest cgroup quota above the target, in CPUs.
    quota_cores: Option<f64>,
    /// With `why`: time spent waiting for a CPU, summed over threads.
    waiting_time: Option<f64>,
    /// False if `waiting_time` and the other times of threads are only lower bounds.
    is_waiting_complete: bool,
    /// With `why`: time held back by a quota, summed over threads.
    throttled_time: Option<f64>,
    /// With `why`: time spent asleep, by cause.
    blocked: Option<Blocked>,
    /// With `why`: the sum of CPU, waiting, throttled and blocked time.
    thread_time: Option<f64>,
    /// With `why`: what limited the target, the most important first.
    findings: Vec<Finding>,
    /// With `why`: the threads that work, by pool.
    pools: Vec<Pool>,
    /// With `why`: sentences on what could not be seen, or was seen and shows no cause.
    remarks: Vec<String>,

    /// What the rows stand for, if any were asked for.
    by: Option<String>,
    /// With `by`: who used the time, largest first. The rows add up to `cpu_time`.
    rows: Vec<Row>,
    /// With `commands`: the programs whose runs ended within this window.
    ended_runs: Vec<ProgramRun>,

    /// With `every_process`: the time for which the CPUs were busy, by the kernel's own account.
    machine_time: Option<f64>,
    /// With `every_process`: the reading of each live one.
    each_process: Vec<Usage>,
    /// The same, but each with its descendants.
    each_tree: Vec<Usage>,
    /// For one of `each_process`: its effective user.
    user: Option<String>,
    /// For one of `each_process`, with `commands`: its arguments, which may hold secrets.
    command: Option<Vec<String>>,
    /// For one of `each_process`: whether an earlier reading with its PID was another process's.
    is_new: bool,
}

impl Usage {
    pub fn new(target: &str, usage: &cpuscope::Usage) -> Usage {
        let part = |part: cpuscope::Usage| {
            Usage::new(&part.pid().map(|pid| pid.to_string()).unwrap_or_default(), &part)
        };
        let remedy = match usage.remedy() {
            Some(Remedy::Tree) => Some("tree"),
            Some(Remedy::Follow) => Some("follow"),
            _ => None,
        };
        Usage {
            target: target.to_owned(),
            percent_of_core: usage.percent_of_core(),
            percent_of_machine: usage.percent_of_machine(),
            percent_of_limit: usage.percent_of_limit(),
            cpu_time: seconds(usage.cpu_time()),
            user_time: seconds(usage.user_time()),
            system_time: seconds(usage.system_time()),
            elapsed: seconds(usage.elapsed()),
            uncertainty: seconds(usage.uncertainty()),
            time: timestamp(usage.time()),
            source: usage.source().name().to_owned(),
            is_complete: usage.is_complete(),
            incomplete_reason: usage.incomplete_reason().map(String::from),
            remedy: remedy.map(String::from),
            left_out_time: usage.left_out_time().map(seconds),
            exited_children_time: usage.exited_children_time().map(seconds),
            is_final: usage.is_final(),
            is_restart: usage.is_restart(),
            has_gap: usage.has_gap(),
            pid: usage.pid(),
            name: usage.name().map(String::from),
            processes: usage.processes(),
            busiest_pid: usage.busiest_pid(),
            rss_bytes: usage.rss_bytes(),
            pss_bytes: usage.pss_bytes(),
            peak_rss_bytes: usage.peak_rss_bytes(),
            is_peak_rss_complete: usage.is_peak_rss_complete(),
            is_pss_estimate: usage.is_pss_estimate(),
            joint_peak_bytes: usage.joint_peak_bytes(),
            is_joint_peak_complete: usage.is_joint_peak_complete(),
            quantities: usage
                .quantities()
                .iter()
                .map(|(it, value)| (it.to_string(), value))
                .collect(),
            limit_cores: usage.limit_cores(),
            quota_cores: usage.quota_cores(),
            waiting_time: usage.waiting_time().map(seconds),
            is_waiting_complete: usage.is_waiting_complete(),
            throttled_time: usage.throttled_time().map(seconds),
            blocked: usage.blocked().map(Blocked::new),
            thread_time: usage.thread_time().map(seconds),
            findings: usage.findings().iter().map(Finding::new).collect(),
            pools: usage
                .evidence()
                .map_or(&[][..], Evidence::pools)
                .iter()
                .map(Pool::new)
                .collect(),
            remarks: usage.evidence().map(Evidence::remarks).unwrap_or_default(),
            by: (usage.by() != By::None).then(|| usage.by().name().to_owned()),
            rows: usage.rows().iter().map(Row::new).collect(),
            ended_runs: usage.ended_runs().iter().map(ProgramRun::new).collect(),
            machine_time: usage.machine_time().map(seconds),
            each_process: usage.each_process().map(part).collect(),
            each_tree: usage.each_tree().map(part).collect(),
            user: usage.user().map(String::from),
            command: usage.command().map(<[String]>::to_vec),
            is_new: usage.is_new(),
        }
    }
}

#[pymethods]
impl Usage {
    /// Any time within this reading, such as a row's, as percent of core.
    fn percent_of_core_for(&self, time: f64) -> PyResult<f64> {
        Ok(100.0 * seconds(duration("time", time)?) / self.elapsed)
    }

    /// The keys of a `reading` line in the command line's JSON, ready for `json.dumps`.
    fn as_dict(this: Bound<'_, Self>) -> PyResult<Bound<'_, PyAny>> {
        this.py().import("cpuscope._reading")?.call_method1("as_dict", (this,))
    }

    #[staticmethod]
    fn _restore(attributes: Usage) -> Usage {
        attributes
    }

    fn __repr__(&self) -> String {
        let (percent, elapsed) = (self.percent_of_core, self.elapsed);
        let incomplete = if self.is_complete { "" } else { " is_complete=False" };
        format!("<cpuscope.Usage percent_of_core={percent:.1} elapsed={elapsed:.3}{incomplete}>")
    }
}

/// The key and the description of each quantity.
#[pyfunction]
pub fn _quantities() -> Vec<(&'static str, &'static str)> {
    Quantity::all().map(|quantity| (quantity.key(), quantity.description())).collect()
}

/// The share of a reading that one thread, pool, process or program used.
#[pyclass(module = "cpuscope", frozen, get_all)]
#[derive(Clone, FromPyObject)]
pub struct Row {
    /// The name, which may hold anything. None for time that could not be given one. Children too
    /// brief to be seen have a row like "(children of make)".
    name: Option<String>,
    /// The process, in a breakdown by process or by thread.
    pid: Option<u32>,
    /// The thread, in a breakdown by thread.
    tid: Option<u64>,
    /// Its share of the reading's CPU time.
    cpu_time: f64,
    /// How much of `cpu_time` is an estimate.
    estimated_time: f64,
    /// How many processes or threads the row stands for. None if none of them was seen.
    count: Option<u32>,
    /// False if `count` and `started` may be too low.
    is_count_complete: bool,
    /// For a program or a pool: how many of `count` no earlier reading has counted.
    started: Option<u32>,
    /// What a process or a program held at the end of the window. Shared pages count once.
    memory_bytes: Option<u64>,
    /// The high-water mark of the resident memory of its largest process.
    peak_rss_bytes: Option<u64>,
    /// False if `peak_rss_bytes` is only a lower bound.
    is_peak_rss_complete: bool,
    /// With `why`: its share of `Usage.waiting_time`.
    waiting_time: Option<f64>,
    /// With `why`: its share of `Usage.throttled_time`.
    throttled_time: Option<f64>,
    /// With `why`: its share of `Usage.blocked`.
    blocked: Option<Blocked>,
    /// With `why`: its share of `Usage.thread_time`.
    thread_time: Option<f64>,
}

impl Row {
    fn new(row: &cpuscope::Row) -> Row {
        Row {
            name: row.name().map(String::from),
            pid: row.pid(),
            tid: row.tid(),
            cpu_time: seconds(row.cpu_time()),
            estimated_time: seconds(row.estimated_time()),
            count: row.count(),
            is_count_complete: row.is_count_complete(),
            started: row.started(),
            memory_bytes: row.memory_bytes(),
            peak_rss_bytes: row.peak_rss_bytes(),
            is_peak_rss_complete: row.is_peak_rss_complete(),
            waiting_time: row.waiting_time().map(seconds),
            throttled_time: row.throttled_time().map(seconds),
            blocked: row.blocked().map(Blocked::new),
            thread_time: row.thread_time().map(seconds),
        }
    }
}

#[pymethods]
impl Row {
    #[staticmethod]
    fn _restore(attributes: Row) -> Row {
        attributes
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let name = self.name.as_deref().into_pyobject(py)?.repr()?;
        Ok(format!("<cpuscope.Row name={name} cpu_time={:.6}>", self.cpu_time))
    }
}

/// The time for which threads were asleep, summed over threads.
#[pyclass(module = "cpuscope", frozen, get_all)]
#[derive(Clone, FromPyObject)]
pub struct Blocked {
    /// All of it. This is measured, and its division among causes is sampled.
    total: f64,
    /// By cause: "disk", "lock", "input", "child", "timer", "stopped", "output", "memory" and
    /// "other".
    time: BTreeMap<String, f64>,
    /// The part of each that belongs to threads that never ran in the window.
    idle_time: BTreeMap<String, f64>,
    /// The part of "other" for which the OS would not tell the cause.
    unreadable_time: f64,
    /// At how many moments the states of the threads were read. With few, the causes are rough.
    state_samples: u32,
    /// How many threads were seen in the window.
    threads: u32,
    /// How many of those ran, or were ready to.
    active_threads: u32,
}

impl Blocked {
    fn new(blocked: &cpuscope::Blocked) -> Blocked {
        let by_cause = |time: fn(&cpuscope::Blocked, Cause) -> Duration| {
            Cause::all().map(|cause| (cause.to_string(), seconds(time(blocked, cause)))).collect()
        };
        Blocked {
            total: seconds(blocked.total()),
            time: by_cause(cpuscope::Blocked::time),
            idle_time: by_cause(cpuscope::Blocked::idle_time),
            unreadable_time: seconds(blocked.unreadable_time()),
            state_samples: blocked.state_samples(),
            threads: blocked.threads(),
            active_threads: blocked.active_threads(),
        }
    }
}

#[pymethods]
impl Blocked {
    #[staticmethod]
    fn _restore(attributes: Blocked) -> Blocked {
        attributes
    }

    fn __repr__(&self) -> String {
        format!("<cpuscope.Blocked total={:.6}>", self.total)
    }
}

/// One program's life in one process. An `exec` ends it and starts another with the same PID.
#[pyclass(module = "cpuscope", frozen, get_all)]
#[derive(Clone, FromPyObject)]
pub struct ProgramRun {
    /// The process.
    pid: u32,
    /// Its parent.
    parent_pid: u32,
    /// The name of the program, which may hold anything.
    name: String,
    /// The arguments, which may hold secrets. None if it ended before they could be read.
    command: Option<Vec<String>>,
    /// Whether the arguments were so long that "…" stands for their middle.
    is_command_cut: bool,
    /// When it began, as `time.time()` would give it.
    start: f64,
    /// When it ended. None if it is still running.
    end: Option<f64>,
    /// Its CPU time while it was measured, without that of its children.
    own_time: f64,
    /// How much of `own_time` is an estimate.
    estimated_time: f64,
    /// False if `own_time` is only a lower bound.
    is_own_time_complete: bool,
    /// The most resident memory that it is known to have held.
    peak_rss_bytes: Option<u64>,
    /// False if `peak_rss_bytes` is only a lower bound.
    is_peak_rss_complete: bool,
}

impl ProgramRun {
    pub fn new(run: &cpuscope::ProgramRun) -> ProgramRun {
        ProgramRun {
            pid: run.pid(),
            parent_pid: run.parent_pid(),
            name: run.name().to_owned(),
            command: run.command().map(<[String]>::to_vec),
            is_command_cut: run.is_command_cut(),
            start: timestamp(run.start()),
            end: run.end().map(timestamp),
            own_time: seconds(run.own_time()),
            estimated_time: seconds(run.estimated_time()),
            is_own_time_complete: run.is_own_time_complete(),
            peak_rss_bytes: run.peak_rss_bytes(),
            is_peak_rss_complete: run.is_peak_rss_complete(),
        }
    }
}

#[pymethods]
impl ProgramRun {
    #[staticmethod]
    fn _restore(attributes: ProgramRun) -> ProgramRun {
        attributes
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let name = self.name.as_str().into_pyobject(py)?.repr()?;
        Ok(format!("<cpuscope.ProgramRun name={name} own_time={:.6}>", self.own_time))
    }
}

//! The rules for a target that runs, or wants to.

use super::case::{about, cpus, percent, ratio, who_is};
use super::finding::{Finding, FindingKind};
use crate::model::evidence::{Activity, Evidence, HotThread, Micros, Pool, Runtime, Turns, Who};

/// A thread or a CPU that is in use for this part of the time is always in use.
const ALWAYS: f64 = 0.9;

/// A thread, a pool or every CPU is always running. A healthy server has pauses.
pub(super) fn busy(evidence: &Evidence) -> Option<Finding> {
    let thread = evidence.busiest_thread().filter(|it| evidence.mean(it.runnable_us) >= ALWAYS);
    let pool = evidence.pools.iter().max_by_key(|pool| pool.us.of(Activity::Running));
    let (allowed, cores) = (evidence.cpus.allowed, evidence.mean(evidence.cpu_us));
    // The brief processes of a build are always runnable too, but none of them for long.
    let is_pool_busy = pool.is_some_and(|it| ratio(it.us.runnable(), it.us.total()) >= ALWAYS);
    // In a collector, several pools take turns.
    let never_rests =
        is_pool_busy || evidence.turns.iter().any(|it| part_with_none(it) <= 1.0 - ALWAYS);
    let mostly = mostly_clause(evidence);
    let text = if allowed > 1 && cores >= ALWAYS * f64::from(allowed) {
        let all = if allowed == 2 { "both".to_owned() } else { format!("all {allowed}") };
        format!("It kept {all} CPUs busy{mostly}")
    } else if let Some(thread) =
        thread.filter(|_| evidence.mean(evidence.working_us.runnable()) < 1.5)
    {
        let name = &thread.name;
        let was =
            if evidence.mean(thread.running_us) >= 0.75 { "was busy" } else { "wanted a CPU" };
        format!("One thread, {name} [{}], {was} all the time", thread.tid)
    } else if thread.is_some() || (never_rests && cores >= 0.5) {
        format!("It kept {cores:.1} CPUs busy{mostly}")
    } else {
        return None;
    };
    let who =
        thread.map(who_is).or(pool.map(|it| Who { name: Some(it.name.clone()), ..Who::default() }));
    let finding = match kernel_clause(evidence) {
        Some(clause) => evidence.finding(FindingKind::Kernel, evidence.cpu_us, text + &clause),
        None => {
            let text = format!("{text}{}.", evidence.queue_clause());
            evidence.finding(FindingKind::Busy, evidence.cpu_us, text)
        }
    };
    // A thread that lived for only a moment is no use to a profiler.
    let lasting = evidence.busiest_thread().filter(|it| evidence.mean(it.runnable_us) >= 0.3);
    Some(finding.blaming(who).then(lasting.and_then(|thread| evidence.profiler(thread))))
}

/// Such as ", mostly in cc1". A second pool is named if it ran for half as long as the first.
fn mostly_clause(evidence: &Evidence) -> String {
    let running = |pool: &Pool| pool.us.of(Activity::Running);
    let mut pools: Vec<&Pool> = evidence.pools.iter().collect();
    pools.sort_by_key(|pool| std::cmp::Reverse(running(pool)));
    match pools[..] {
        [first, second, ..] if running(second) > running(first) / 2 => {
            format!(", mostly in {} and {}", first.name, second.name)
        }
        [first, ..] => format!(", mostly in {}", first.name),
        [] => String::new(),
    }
}

/// A page fault costs a microsecond or so and a context switch a few, so fewer than these in a
/// second of system time explain little of it.
const MANY_FAULTS: f64 = 30_000.0;
const MANY_SWITCHES: f64 = 20_000.0;

/// What the kernel was doing, if most of the time was spent there.
fn kernel_clause(evidence: &Evidence) -> Option<String> {
    let part = ratio(evidence.system_us, evidence.cpu_us);
    if part <= 0.5 {
        return None;
    }
    let in_a_system_second = |count| 1e6 * ratio(count, evidence.system_us);
    let faults = evidence.minor_faults.saturating_add(evidence.major_faults);
    let work = if in_a_system_second(faults) >= MANY_FAULTS {
        format!("{} page faults a second", about(evidence.per_second(faults)))
    } else if in_a_system_second(evidence.switches) >= MANY_SWITCHES {
        format!("{} context switches a second", about(evidence.per_second(evidence.switches)))
    } else {
        "system calls".to_owned()
    };
    Some(format!("; {} of that went to the kernel, for {work}.", percent(part)))
}

/// Several threads share the work, there is nearly never none runnable, and yet they use one CPU.
/// Independent threads with the same load would often all be asleep.
pub(super) fn serial(evidence: &Evidence) -> Option<Finding> {
    let turns = evidence.turns.iter().find(|turns| takes_turns(evidence, turns))?;
    let Turns { pid, pool, threads, .. } = turns;
    let reasons = match turns.runtime {
        Runtime::Python => "the GIL, a lock or a single stream of jobs",
        _ => "a lock, a runtime's global lock or a single stream of jobs",
    };
    let text = format!(
        "{threads} threads of {pool} run one at a time, so more CPUs will not help: {reasons}{}.",
        evidence.queue_clause()
    );
    let thread = evidence.threads.iter().find(|thread| thread.pid == *pid);
    let next = match turns.runtime {
        Runtime::Python if !evidence.has_ended => Some(format!("py-spy dump --pid {pid}")),
        Runtime::Java if !evidence.has_ended => Some(format!("jstack {pid} | grep -A 5 BLOCKED")),
        _ => thread.and_then(|thread| evidence.profiler(thread)),
    };
    let who = Who { name: Some(pool.clone()), pid: Some(*pid), address: None };
    Some(evidence.finding(FindingKind::Serial, turns.lock_us, text).blaming(Some(who)).then(next))
}

fn samples_of(turns: &Turns) -> u64 {
    turns.samples.iter().copied().map(u64::from).sum()
}

/// The part of the time in which no thread of a process was runnable. A few samples tell nothing.
fn part_with_none(turns: &Turns) -> f64 {
    let samples = samples_of(turns);
    if samples < 20 { 1.0 } else { ratio(turns.samples[0].into(), samples) }
}

fn takes_turns(evidence: &Evidence, turns: &Turns) -> bool {
    let hot: Vec<&HotThread> = evidence.threads.iter().filter(|it| it.pid == turns.pid).collect();
    let busiest = hot.iter().map(|thread| thread.running_us).max().unwrap_or_default();
    let is_shared = turns.threads > 1 && ratio(busiest, turns.running_us) < 0.8;
    let uses_one_cpu = (0.2..1.2).contains(&evidence.mean(turns.running_us));
    let others_sleep_on_a_lock = evidence.mean(turns.lock_us) >= 0.5;

    // How often none would be runnable, if each thread slept without regard to the others.
    let samples = samples_of(turns);
    let parts: Vec<f64> = hot.iter().map(|it| evidence.mean(it.runnable_us).min(1.0)).collect();
    let rest = f64::from(turns.threads.saturating_sub(hot.len() as u32).max(1));
    let part_of_rest = (ratio(turns.runnable, samples) - parts.iter().sum::<f64>()) / rest;
    let by_chance = parts.iter().map(|part| 1.0 - part).product::<f64>()
        * (1.0 - part_of_rest.clamp(0.0, 1.0)).powf(rest);
    let none = part_with_none(turns);
    let never_pauses =
        none < (by_chance / 2.0).min(0.15) && odds_of_at_most(none, by_chance, samples) < 0.003;
    is_shared && uses_one_cpu && others_sleep_on_a_lock && never_pauses
}

/// The probability that something with this `chance` is seen in no more than `part` of the samples.
fn odds_of_at_most(part: f64, chance: f64, samples: u64) -> f64 {
    // More samples than this could only make a small probability smaller.
    let samples = samples.min(1000) as f64;
    let (mut term, mut sum) = ((1.0 - chance).powf(samples), 0.0);
    for count in (0..=(part * samples).round() as u32).map(f64::from) {
        sum += term;
        term *= (samples - count) / (count + 1.0) * chance / (1.0 - chance);
    }
    sum
}

/// The kernel has throttled it. A quota that is merely there is no finding.
pub(super) fn quota(evidence: &Evidence) -> Option<Finding> {
    let throttled = evidence.time(Activity::Throttled);
    // A quota is named sooner than other hindrances, since one setting removes it.
    if !evidence.is_notable(throttled.saturating_mul(3)) {
        return None;
    }
    let how_long = evidence.how_long(Activity::Throttled);
    let Some(quota) = &evidence.quota else {
        let text = format!("A CPU quota held it back {how_long}.");
        return Some(evidence.finding(FindingKind::Quota, throttled, text));
    };
    let (cgroup, cores) = (&quota.cgroup, f64::from(quota.millicores) / 1000.0);
    let text = format!(
        "The {cores}-CPU quota of {cgroup} held it back {how_long}, in {} of {} periods.",
        quota.throttled_periods, quota.periods
    );
    let next = if evidence.mean(evidence.cpu_us) < 0.7 * cores {
        "raise that quota, or use fewer threads: the mean is below it, but bursts are not"
    } else {
        "raise that quota (CPUQuota=, --cpus, limits.cpu)"
    };
    let who = Who { name: Some(cgroup.clone()), ..Who::default() };
    Some(
        evidence
            .finding(FindingKind::Quota, throttled, text)
            .blaming(Some(who))
            .then(next.to_owned()),
    )
}

/// It was runnable without a CPU, or a hypervisor took the CPU from under it.
pub(super) fn cpu(evidence: &Evidence) -> Option<Finding> {
    let waiting = evidence.time(Activity::Waiting);
    let (allowed, online) = (evidence.cpus.allowed, evidence.cpus.online);
    if !evidence.is_notable(waiting) {
        return hypervisor(evidence);
    }
    let fills_its_cpus = evidence.mean(evidence.cpu_us) >= 0.7 * f64::from(allowed);
    let others: Vec<&Who> = rivals(evidence).take(3).collect();
    let names: Vec<String> = others.iter().map(|who| who.to_string()).collect();
    let rivals = if names.is_empty() { "other programs".to_owned() } else { names.join(", ") };
    let wanting = evidence.mean(evidence.cpu_us.saturating_add(waiting));
    let is_crowded = wanting > 1.25 * f64::from(allowed);
    let mut who = None;
    let (reason, next) = if allowed < online && (is_crowded || others.is_empty()) {
        let reason = format!("its affinity allows it only {allowed} of {online} CPUs");
        (reason, Some("widen its affinity (taskset, AllowedCPUs=, OMP_PROC_BIND)".to_owned()))
    } else if fills_its_cpus {
        let reason = format!("{wanting:.0} of its own threads compete for {}", cpus(allowed));
        (reason, Some(format!("use at most {allowed} threads or jobs, or add CPUs")))
    } else {
        who = others.first().map(|&who| who.clone());
        let pinned = if allowed < online {
            format!(", and it may use only {}", cpus(allowed))
        } else {
            String::new()
        };
        match evidence.cpus.nice {
            ..=0 => (format!("{rivals} had the CPUs{pinned}"), Some("cpuscope top".to_owned())),
            nice => {
                let priority =
                    if nice > 19 { "SCHED_IDLE".to_owned() } else { format!("nice {nice}") };
                let reason = format!("its priority is low ({priority}), so {rivals} had the CPUs");
                (reason, Some("raise its priority (renice, chrt)".to_owned()))
            }
        }
    };
    let text = format!(
        "It waited for a CPU {} of the time that it was ready to run: {reason}.",
        percent(ratio(waiting, evidence.working_us.runnable()))
    );
    Some(evidence.finding(FindingKind::Cpu, waiting, text).blaming(who).then(next))
}

/// The other programs that used at least a tenth of a CPU while the target waited.
fn rivals(evidence: &Evidence) -> impl Iterator<Item = &Who> {
    let is_large = |us: Micros| evidence.mean(us) >= 0.1;
    evidence.culprits_of(Activity::Waiting).filter(move |it| is_large(it.us)).map(|it| &it.who)
}

fn hypervisor(evidence: &Evidence) -> Option<Finding> {
    let part = evidence.mean(evidence.cpus.stolen_us) / f64::from(evidence.cpus.online.max(1));
    let lost = (evidence.cpu_us as f64 * part / (1.0 - part).max(0.1)) as Micros;
    if !evidence.is_notable(lost) {
        return None;
    }
    let text = format!("A hypervisor took {} of this machine's CPU time.", percent(part));
    let next = "move it to a machine with dedicated CPUs".to_owned();
    Some(evidence.finding(FindingKind::Cpu, lost, text).then(next))
}

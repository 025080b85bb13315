//! The metrics of the targets in the text format of Prometheus. Names and labels are kept for ever.

use std::fmt;

use cpuscope::{Cause, Quantity, TotalRule};
use prometheus_client::encoding::{DescriptorEncoder, EncodeGaugeValue, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

use super::target::{Counters, TargetMetrics};
use crate::record::round_seconds;

/// The label that tells a target's series apart, if it has several.
type Label<'a> = Option<(&'static str, &'a str)>;

pub fn encode(targets: &[TargetMetrics], encoder: DescriptorEncoder) -> fmt::Result {
    let mut page = Page { targets, encoder };
    page.gauge("cpuscope_target_up", "1 if the target is running, 0 if it is not.", |target| {
        target.gauges.up.map(u32::from)
    })?;
    page.family(
        "cpuscope_target_restarts",
        "Times that the target came back as new processes.",
        |target| [(None, ConstCounter::new(target.restarts))],
    )?;
    page.gauge("cpuscope_processes", "Live processes of the target.", |target| {
        target.gauges.processes
    })?;
    page.counters("cpuscope_cpu_seconds", "CPU time used since cpuscope started.", |counters| {
        [("user", counters.totals.user_s), ("system", counters.totals.system_s)]
            .map(|(mode, time)| (Some(("mode", mode)), seconds(time.unwrap_or(0.0))))
    })?;
    page.counters(
        "cpuscope_program_cpu_seconds",
        "The same CPU time, divided by program instead of by mode.",
        |counters| {
            let programs = counters.programs.iter();
            programs.map(|(name, &time)| {
                (Some(("program", name.as_str())), seconds(time.as_secs_f64()))
            })
        },
    )?;
    page.counters(
        "cpuscope_cpu_waiting_seconds",
        "Time that threads spent waiting for a CPU, apart from time throttled.",
        |counters| counters.totals.waiting_s.map(|time| (None, seconds(time))),
    )?;
    page.counters(
        "cpuscope_cpu_throttled_seconds",
        "Time that threads spent held back by a cgroup quota.",
        |counters| counters.totals.throttled_s.map(|time| (None, seconds(time))),
    )?;
    page.counters(
        "cpuscope_blocked_seconds",
        "Time that threads spent asleep, idle ones included. Its division by cause is sampled.",
        |counters| {
            // Every cause has a series from the start, so that a rate sees the first sleep of each.
            counters.totals.blocked_s.into_iter().flat_map(|blocked_s| {
                Cause::all()
                    .map(move |cause| (Some(("cause", cause.name())), seconds(blocked_s[cause])))
            })
        },
    )?;
    page.counters(
        "cpuscope_incomplete_readings",
        "Readings that may have missed time. While this rises, that time is a lower bound.",
        |counters| {
            let mut counts = vec![("cpu", counters.incomplete_cpu)];
            if counters.has_thread_times() {
                counts.push(("why", counters.incomplete_why));
            }
            counts.into_iter().map(|(of, count)| (Some(("of", of)), ConstCounter::new(count)))
        },
    )?;
    page.gauge(
        "cpuscope_cpu_peak_cores",
        "The highest reading of the last minute, in busy logical CPUs.",
        |target| target.peak_cores.highest(),
    )?;
    page.gauge(
        "cpuscope_cpu_limit_cores",
        "CPUs that the target may use, by its affinity and quotas.",
        |target| target.gauges.limit_cores,
    )?;
    page.gauge(
        "cpuscope_resident_memory_bytes",
        "Summed RSS of the processes of the target. A page that they share counts once for each.",
        |target| target.gauges.rss_bytes,
    )?;
    page.gauge(
        "cpuscope_proportional_memory_bytes",
        "PSS of a target of several processes. Each shared page is divided among its users.",
        |target| target.gauges.pss_bytes,
    )?;
    let quantities: Vec<Quantity> = Quantity::all().collect();
    quantities
        .chunk_by(|a, b| a.metric().0 == b.metric().0)
        .try_for_each(|kinds| page.amounts(kinds))
}

fn seconds(time_s: f64) -> ConstCounter<f64> {
    ConstCounter::new(round_seconds(time_s))
}

struct Page<'a, 'e> {
    targets: &'a [TargetMetrics],
    encoder: DescriptorEncoder<'e>,
}

impl<'a> Page<'a, '_> {
    /// Writes the metric of some of the library's quantities, which are kinds of one thing. What
    /// adds up is a counter.
    fn amounts(&mut self, kinds: &[Quantity]) -> fmt::Result {
        let Some(&first) = kinds.first() else { return Ok(()) };
        let name = format!("cpuscope_{}", first.metric().0);
        let help = kinds.iter().map(|it| it.description()).collect::<Vec<_>>().join(" ");
        if first.total() != TotalRule::Sum {
            return self.gauge(&name, &help, |target| target.gauges.amounts?.get(first));
        }
        self.counters(&name, &help, |counters| {
            kinds.iter().filter_map(|&quantity| {
                let label = quantity.metric().1.map(|kind| ("kind", kind));
                Some((label, ConstCounter::new(counters.totals.amounts.get(quantity)?)))
            })
        })
    }

    fn gauge<V: EncodeGaugeValue>(
        &mut self,
        name: &str,
        help: &str,
        value: impl Fn(&TargetMetrics) -> Option<V>,
    ) -> fmt::Result {
        self.family(name, help, |target| value(target).map(|value| (None, ConstGauge::new(value))))
    }

    fn counters<M: EncodeMetric, S: IntoIterator<Item = (Label<'a>, M)>>(
        &mut self,
        name: &str,
        help: &str,
        series: impl Fn(&'a Counters) -> S,
    ) -> fmt::Result {
        self.family(name, help, |target| target.counters.iter().flat_map(&series))
    }

    /// Writes the series of every target, and nothing at all if there are none.
    fn family<M: EncodeMetric, S: IntoIterator<Item = (Label<'a>, M)>>(
        &mut self,
        name: &str,
        help: &str,
        series: impl Fn(&'a TargetMetrics) -> S,
    ) -> fmt::Result {
        let of =
            |target: &'a TargetMetrics| series(target).into_iter().map(move |one| (target, one));
        let mut all = self.targets.iter().flat_map(of).peekable();
        let Some((_, (_, first))) = all.peek() else { return Ok(()) };
        let mut family = self.encoder.encode_descriptor(name, help, None, first.metric_type())?;
        all.try_for_each(|(target, (label, metric))| {
            let labels = ([("target", target.label.as_str())], label.as_slice());
            metric.encode(family.encode_family(&labels)?)
        })
    }
}

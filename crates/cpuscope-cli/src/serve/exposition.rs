//! Tallies as Prometheus metrics. Names and labels are kept for ever.

use std::fmt;
use std::time::Duration;

use prometheus_client::encoding::{DescriptorEncoder, EncodeGaugeValue, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

use super::tally::{Tally, Totals};

/// The label that tells a target's series apart, if it has several.
type Label<'a> = Option<(&'static str, &'a str)>;

pub fn encode(tallies: &[Tally], encoder: DescriptorEncoder) -> fmt::Result {
    let mut page = Page { tallies, encoder };
    page.gauge("cpuscope_target_up", "1 if the target is running, 0 if it is not.", |tally| {
        tally.present.up.map(u32::from)
    })?;
    page.family(
        "cpuscope_target_restarts",
        "Times that the target came back as new processes.",
        |tally| [(None, ConstCounter::new(tally.restarts))],
    )?;
    page.gauge("cpuscope_processes", "Live processes of the target.", |tally| {
        tally.present.processes
    })?;
    page.totals("cpuscope_cpu_seconds", "CPU time used since cpuscope started.", |totals| {
        [("user", totals.user), ("system", totals.system)]
            .map(|(mode, time)| (Some(("mode", mode)), seconds(time)))
    })?;
    page.totals(
        "cpuscope_program_cpu_seconds",
        "The same CPU time, divided by program instead of by mode.",
        |totals| {
            let programs = totals.programs.iter();
            programs.map(|(name, &time)| (Some(("program", name.as_str())), seconds(time)))
        },
    )?;
    page.totals(
        "cpuscope_cpu_waiting_seconds",
        "Time that threads spent waiting for a CPU, apart from time throttled.",
        |totals| totals.waiting.map(|time| (None, seconds(time))),
    )?;
    page.totals(
        "cpuscope_cpu_throttled_seconds",
        "Time that threads spent held back by a cgroup quota.",
        |totals| totals.throttled.map(|time| (None, seconds(time))),
    )?;
    page.totals(
        "cpuscope_incomplete_readings",
        "Readings that may have missed time. While this rises, that time is a lower bound.",
        |totals| {
            let why = totals.waiting.or(totals.throttled).map(|_| ("why", totals.incomplete_why));
            let counts = [("cpu", totals.incomplete_cpu)].into_iter().chain(why);
            counts.map(|(of, count)| (Some(("of", of)), ConstCounter::new(count)))
        },
    )?;
    page.gauge(
        "cpuscope_cpu_peak_cores",
        "The highest reading of the last minute, in busy logical CPUs.",
        |tally| tally.peak_cores.highest(),
    )?;
    page.gauge(
        "cpuscope_cpu_limit_cores",
        "CPUs that the target may use, by its affinity and quotas.",
        |tally| tally.present.limit_cores,
    )?;
    page.gauge(
        "cpuscope_resident_memory_bytes",
        "Resident memory, summed over the processes of the target.",
        |tally| tally.present.rss_bytes,
    )
}

fn seconds(time: Duration) -> ConstCounter<f64> {
    ConstCounter::new(time.as_secs_f64())
}

struct Page<'a, 'e> {
    tallies: &'a [Tally],
    encoder: DescriptorEncoder<'e>,
}

impl<'a> Page<'a, '_> {
    fn gauge<V: EncodeGaugeValue>(
        &mut self,
        name: &str,
        help: &str,
        value: impl Fn(&Tally) -> Option<V>,
    ) -> fmt::Result {
        self.family(name, help, |tally| value(tally).map(|value| (None, ConstGauge::new(value))))
    }

    fn totals<M: EncodeMetric, S: IntoIterator<Item = (Label<'a>, M)>>(
        &mut self,
        name: &str,
        help: &str,
        series: impl Fn(&'a Totals) -> S,
    ) -> fmt::Result {
        self.family(name, help, |tally| tally.totals.iter().flat_map(&series))
    }

    /// Writes the series of every target, and nothing at all if there are none.
    fn family<M: EncodeMetric, S: IntoIterator<Item = (Label<'a>, M)>>(
        &mut self,
        name: &str,
        help: &str,
        series: impl Fn(&'a Tally) -> S,
    ) -> fmt::Result {
        let of = |tally: &'a Tally| series(tally).into_iter().map(move |one| (tally, one));
        let mut all = self.tallies.iter().flat_map(of).peekable();
        let Some((_, (_, first))) = all.peek() else { return Ok(()) };
        let mut family = self.encoder.encode_descriptor(name, help, None, first.metric_type())?;
        all.try_for_each(|(tally, (label, metric))| {
            let labels = ([("target", tally.label.as_str())], label.as_slice());
            metric.encode(family.encode_family(&labels)?)
        })
    }
}

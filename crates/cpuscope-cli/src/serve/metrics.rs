//! What the sampling thread and the server share, and the answer to each path.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hyper::StatusCode;
use hyper::body::Bytes;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::registry::Registry;

use super::exposition;
use super::http::Answer;
use super::target::TargetMetrics;
use crate::sampling::Round;

/// Sampling has stalled when there has been no round for two intervals and this much more.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Metrics(Arc<Mutex<LatestRound>>);

#[derive(Debug)]
struct LatestRound {
    targets: Vec<TargetMetrics>,
    latest_round: Instant,
    interval: Duration,
}

impl Metrics {
    pub fn new(targets: Vec<TargetMetrics>, interval: Duration, now: Instant) -> Metrics {
        Metrics(Arc::new(Mutex::new(LatestRound { targets, latest_round: now, interval })))
    }

    /// Returns messages for the operator. The caller prints them, after the lock is released, so
    /// that a blocked stderr does not hold up a scrape.
    pub fn add_round(&self, round: &Round) -> Vec<String> {
        let mut state = self.lock();
        state.latest_round = round.at;
        for target in &mut state.targets {
            target.peak_cores.expire(round.at);
        }
        let mut messages = Vec::new();
        for (index, observation) in &round.observations {
            if let Some(message) = state.targets[*index].add(observation, round.at) {
                messages.push(message);
            }
        }
        messages
    }

    /// What the server calls with the path of each request.
    pub fn responder(&self) -> impl FnMut(&str) -> Answer + Send + use<> {
        let mut responder = Responder::new(self.clone());
        move |path| responder.answer(path, Instant::now())
    }

    fn lock(&self) -> MutexGuard<'_, LatestRound> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for Metrics {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        exposition::encode(&self.lock().targets, encoder)
    }
}

struct Responder {
    metrics: Metrics,
    registry: Registry,
    /// The page, with the time of the round that it was made from. However many clients ask, it
    /// is encoded under the lock at most once a round, and they share one copy.
    page: Option<(Instant, Bytes)>,
}

impl Responder {
    fn new(metrics: Metrics) -> Responder {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(metrics.clone()));
        Responder { metrics, registry, page: None }
    }

    fn answer(&mut self, path: &str, now: Instant) -> Answer {
        let LatestRound { latest_round, interval, .. } = *self.metrics.lock();
        let age = now.saturating_duration_since(latest_round);
        match path {
            // Counters that stand still would read as idle targets.
            "/metrics" | "/healthz" if age.saturating_sub(PATIENCE) / 2 > interval => {
                Answer::text(StatusCode::SERVICE_UNAVAILABLE, "sampling has stalled\n")
            }
            "/metrics" => match self.page(latest_round) {
                Ok(body) => {
                    Answer { status: StatusCode::OK, media: prometheus_text::CONTENT_TYPE, body }
                }
                Err(_) => Answer::text(StatusCode::INTERNAL_SERVER_ERROR, "cannot encode\n"),
            },
            "/healthz" => Answer::text(StatusCode::OK, "ok\n"),
            _ => Answer::text(StatusCode::NOT_FOUND, "not found; try /metrics or /healthz\n"),
        }
    }

    fn page(&mut self, latest_round: Instant) -> Result<Bytes, fmt::Error> {
        let last_length = match &self.page {
            Some((made_from, page)) if *made_from == latest_round => return Ok(page.clone()),
            Some((_, page)) => page.len(),
            None => 0,
        };
        // The old page is freed first, and the new one has room to grow by an eighth.
        self.page = None;
        let mut text = String::with_capacity(last_length * 9 / 8);
        prometheus_text::encode(&mut text, &self.registry)?;
        let page = Bytes::from(text);
        self.page = Some((latest_round, page.clone()));
        Ok(page)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Causes, Line, Reading, Row};
    use crate::sampling::Observation;

    const SECOND: Duration = Duration::from_secs(1);

    fn series(responder: &mut Responder, now: Instant) -> Vec<String> {
        let page = responder.answer("/metrics", now).body;
        let lines = std::str::from_utf8(&page).unwrap().lines();
        lines.filter(|line| !line.starts_with('#')).map(String::from).collect()
    }

    #[test]
    fn every_series_by_name_and_what_remains_when_the_target_has_gone() {
        let now = Instant::now();
        let metrics = Metrics::new(vec![TargetMetrics::new("a\"\\".into(), SECOND)], SECOND, now);
        let mut responder = Responder::new(metrics.clone());
        let row = Row { name: Some("\"} 1\n\x1b".into()), cpu_s: 1.5, ..Row::default() };
        let reading = Reading {
            user_s: Some(1.25),
            system_s: Some(0.25),
            processes: Some(3),
            limit_cores: Some(2.5),
            rss_bytes: Some(1 << 40),
            pss_bytes: Some(4096),
            blocked_s: Some(Causes { disk: 0.25, other: 2.0, ..Causes::default() }),
            waiting_s: Some(0.5),
            throttled_s: Some(0.75),
            complete: false,
            by: Some(vec![row]),
            ..Reading::new(jiff::Timestamp::UNIX_EPOCH, "a", 1.0, 1.5)
        };
        metrics.add_round(&Round::new(now, vec![(0, Observation::Line(Line::Reading(reading)))]));
        let running = [
            r#"cpuscope_target_up{target="a\"\\"} 1"#,
            r#"cpuscope_target_restarts_total{target="a\"\\"} 0"#,
            r#"cpuscope_processes{target="a\"\\"} 3"#,
            r#"cpuscope_cpu_seconds_total{target="a\"\\",mode="user"} 1.25"#,
            r#"cpuscope_cpu_seconds_total{target="a\"\\",mode="system"} 0.25"#,
            r#"cpuscope_program_cpu_seconds_total{target="a\"\\",program="\"} 1\\n\\x1b"} 1.5"#,
            r#"cpuscope_cpu_waiting_seconds_total{target="a\"\\"} 0.5"#,
            r#"cpuscope_cpu_throttled_seconds_total{target="a\"\\"} 0.75"#,
            r#"cpuscope_blocked_seconds_total{target="a\"\\",cause="disk"} 0.25"#,
            r#"cpuscope_blocked_seconds_total{target="a\"\\",cause="lock"} 0.0"#,
            r#"cpuscope_blocked_seconds_total{target="a\"\\",cause="input"} 0.0"#,
            r#"cpuscope_blocked_seconds_total{target="a\"\\",cause="child"} 0.0"#,
            r#"cpuscope_blocked_seconds_total{target="a\"\\",cause="timer"} 0.0"#,
            r#"cpuscope_blocked_seconds_total{target="a\"\\",cause="stopped"} 0.0"#,
            r#"cpuscope_blocked_seconds_total{target="a\"\\",cause="output"} 0.0"#,
            r#"cpuscope_blocked_seconds_total{target="a\"\\",cause="memory"} 0.0"#,
            r#"cpuscope_blocked_seconds_total{target="a\"\\",cause="other"} 2.0"#,
            r#"cpuscope_incomplete_readings_total{target="a\"\\",of="cpu"} 1"#,
            r#"cpuscope_incomplete_readings_total{target="a\"\\",of="why"} 0"#,
            r#"cpuscope_cpu_peak_cores{target="a\"\\"} 1.5"#,
            r#"cpuscope_cpu_limit_cores{target="a\"\\"} 2.5"#,
            r#"cpuscope_resident_memory_bytes{target="a\"\\"} 1099511627776"#,
            r#"cpuscope_proportional_memory_bytes{target="a\"\\"} 4096"#,
        ];
        assert_eq!(series(&mut responder, now), running);

        let later = now + 61 * SECOND;
        metrics.add_round(&Round::new(later, vec![(0, Observation::Absent)]));
        let mut gone = running[..19].to_vec();
        gone[0] = r#"cpuscope_target_up{target="a\"\\"} 0"#;
        gone[2] = r#"cpuscope_processes{target="a\"\\"} 0"#;
        assert_eq!(series(&mut responder, later), gone);
    }

    #[test]
    fn a_stalled_sampler_serves_no_numbers() {
        let start = Instant::now();
        let metrics = Metrics::new(Vec::new(), SECOND, start);
        let mut responder = Responder::new(metrics.clone());
        let mut statuses = |after: u32| {
            ["/metrics", "/healthz"]
                .map(|path| responder.answer(path, start + after * SECOND).status)
        };
        assert_eq!(statuses(7), [StatusCode::OK; 2]);
        assert_eq!(statuses(8), [StatusCode::SERVICE_UNAVAILABLE; 2]);
        metrics.add_round(&Round::new(start + 9 * SECOND, Vec::new()));
        assert_eq!(statuses(9), [StatusCode::OK; 2]);
    }
}

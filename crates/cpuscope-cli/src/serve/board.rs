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
use super::tally::Tally;
use crate::session::Update;

/// Sampling has stalled when a reading is this much more than an interval overdue.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Board(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    tallies: Vec<Tally>,
    posted: Instant,
    interval: Duration,
}

impl Board {
    pub fn new(tallies: Vec<Tally>, interval: Duration, now: Instant) -> Board {
        Board(Arc::new(Mutex::new(State { tallies, posted: now, interval })))
    }

    /// Takes in a round, passing over indexes without a tally. Returns messages for the operator,
    /// who may be slow to take them and must not hold up a scrape.
    pub fn post(&self, updates: Vec<(usize, Update)>, now: Instant) -> Vec<String> {
        let mut state = self.lock();
        state.posted = now;
        state.tallies.iter_mut().for_each(|tally| tally.peak_cores.expire(now));
        let take =
            |(index, update): &(usize, Update)| state.tallies.get_mut(*index)?.take(update, now);
        updates.iter().filter_map(take).collect()
    }

    /// What the server calls with the path of each request.
    pub fn responder(&self) -> impl FnMut(&str) -> Answer + Send + use<> {
        let mut responder = Responder::new(self.clone());
        move |path| responder.answer(path, Instant::now())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for Board {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        exposition::encode(&self.lock().tallies, encoder)
    }
}

struct Responder {
    board: Board,
    registry: Registry,
    /// The page, and the round that it was made from. However many clients ask, the board is
    /// held up at most once a round, and they share one copy.
    page: Option<(Instant, Bytes)>,
}

impl Responder {
    fn new(board: Board) -> Responder {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(board.clone()));
        Responder { board, registry, page: None }
    }

    fn answer(&mut self, path: &str, now: Instant) -> Answer {
        let State { posted, interval, .. } = *self.board.lock();
        let age = now.saturating_duration_since(posted);
        match path {
            // Counters that stand still would read as idle targets.
            "/metrics" | "/healthz" if age.saturating_sub(PATIENCE) / 2 > interval => {
                Answer::text(StatusCode::SERVICE_UNAVAILABLE, "sampling has stalled\n")
            }
            "/metrics" => match self.page(posted) {
                Ok(body) => {
                    Answer { status: StatusCode::OK, media: prometheus_text::CONTENT_TYPE, body }
                }
                Err(_) => Answer::text(StatusCode::INTERNAL_SERVER_ERROR, "cannot encode\n"),
            },
            "/healthz" => Answer::text(StatusCode::OK, "ok\n"),
            _ => Answer::text(StatusCode::NOT_FOUND, "not found; try /metrics or /healthz\n"),
        }
    }

    fn page(&mut self, posted: Instant) -> Result<Bytes, fmt::Error> {
        let (mut text, page) = (String::new(), self.page.take());
        let page = match page {
            Some((round, page)) if round == posted => page,
            stale => {
                text.reserve(stale.map_or(0, |(_, page)| page.len() * 9 / 8));
                prometheus_text::encode(&mut text, &self.registry)?;
                text.into()
            }
        };
        Ok(self.page.insert((posted, page)).1.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Line, Reading, Row};

    const SECOND: Duration = Duration::from_secs(1);

    fn series(responder: &mut Responder, now: Instant) -> Vec<String> {
        let page = responder.answer("/metrics", now).body;
        let lines = std::str::from_utf8(&page).unwrap().lines();
        lines.filter(|line| !line.starts_with('#')).map(String::from).collect()
    }

    #[test]
    fn every_series_by_name_and_what_remains_when_the_target_has_gone() {
        let now = Instant::now();
        let board = Board::new(vec![Tally::new("a\"\\".into(), SECOND)], SECOND, now);
        let mut responder = Responder::new(board.clone());
        let row = Row { name: Some("\"} 1\n\x1b".into()), cpu_s: 1.5, ..Row::default() };
        let reading = Reading {
            user_s: Some(1.25),
            system_s: Some(0.25),
            processes: Some(3),
            limit_cores: Some(2.5),
            rss_bytes: Some(1 << 40),
            waiting_s: Some(0.5),
            throttled_s: Some(0.75),
            complete: false,
            by: Some(vec![row]),
            ..Reading::new(jiff::Timestamp::UNIX_EPOCH, "a", 1.0, 1.5)
        };
        board.post(vec![(0, Update::Line(Line::Reading(reading)))], now);
        let running = [
            r#"cpuscope_target_up{target="a\"\\"} 1"#,
            r#"cpuscope_target_restarts_total{target="a\"\\"} 0"#,
            r#"cpuscope_processes{target="a\"\\"} 3"#,
            r#"cpuscope_cpu_seconds_total{target="a\"\\",mode="user"} 1.25"#,
            r#"cpuscope_cpu_seconds_total{target="a\"\\",mode="system"} 0.25"#,
            r#"cpuscope_program_cpu_seconds_total{target="a\"\\",program="\"} 1\\n\\x1b"} 1.5"#,
            r#"cpuscope_cpu_waiting_seconds_total{target="a\"\\"} 0.5"#,
            r#"cpuscope_cpu_throttled_seconds_total{target="a\"\\"} 0.75"#,
            r#"cpuscope_incomplete_readings_total{target="a\"\\",of="cpu"} 1"#,
            r#"cpuscope_incomplete_readings_total{target="a\"\\",of="why"} 0"#,
            r#"cpuscope_cpu_peak_cores{target="a\"\\"} 1.5"#,
            r#"cpuscope_cpu_limit_cores{target="a\"\\"} 2.5"#,
            r#"cpuscope_resident_memory_bytes{target="a\"\\"} 1099511627776"#,
        ];
        assert_eq!(series(&mut responder, now), running);

        let later = now + 61 * SECOND;
        board.post(vec![(0, Update::Absent)], later);
        let mut gone = running[..10].to_vec();
        gone[0] = r#"cpuscope_target_up{target="a\"\\"} 0"#;
        gone[2] = r#"cpuscope_processes{target="a\"\\"} 0"#;
        assert_eq!(series(&mut responder, later), gone);
    }

    #[test]
    fn a_stalled_sampler_serves_no_numbers() {
        let start = Instant::now();
        let board = Board::new(Vec::new(), SECOND, start);
        let mut responder = Responder::new(board.clone());
        let mut statuses = |after: u32| {
            ["/metrics", "/healthz"]
                .map(|path| responder.answer(path, start + after * SECOND).status)
        };
        assert_eq!(statuses(7), [StatusCode::OK; 2]);
        assert_eq!(statuses(8), [StatusCode::SERVICE_UNAVAILABLE; 2]);
        board.post(Vec::new(), start + 9 * SECOND);
        assert_eq!(statuses(9), [StatusCode::OK; 2]);
    }
}

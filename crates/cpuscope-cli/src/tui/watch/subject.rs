//! The targets of a view, kept so that they can be measured again in another way.

use std::time::Duration;

use anyhow::{Result, bail};
use cpuscope::{By, Counter, Source, Target};

use super::board::{Board, Round, State};
use crate::args::{Detail, Kind, Named, Reach};
use crate::session::Session;
use crate::tui::Waker;
use crate::tui::worker::{self, Feed};

/// One way to measure the targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub tree: bool,
    pub by: By,
    pub why: bool,
}

impl Shape {
    /// With no `--by`, a view shows the breakdown that suits the target. Any breakdown brings
    /// the "why" line with it.
    pub fn shown(tree: bool, by: Option<By>, why: bool) -> Shape {
        let by = by.unwrap_or(if tree { By::Program } else { By::Thread });
        Shape { tree, by, why: why || by != By::None }
    }

    pub fn detail(self, source: Source) -> Detail {
        Detail { by: Some(self.by), why: self.why, source }
    }
}

struct Pinned {
    named: Named,
    /// For a target that is one process for good: a counter that holds on to its identity.
    pin: Option<Result<Counter, cpuscope::Error>>,
}

impl Pinned {
    fn open(&mut self, reach: Reach, detail: Detail) -> Result<Counter> {
        let Some(pin) = &mut self.pin else {
            return Ok(detail.builder(&self.named.target, reach).build()?);
        };
        let pin = pin.as_mut().map_err(|error| error.clone())?;
        // A pid file may name another process by now.
        let target = match pin.usage()?.and_then(|usage| usage.pid()) {
            Some(pid) => Target::pid(pid),
            None => self.named.target.clone(),
        };
        let counter = detail.builder(&target, reach).build()?;
        // The pinned process is still alive, so the PID was its own when the counter was built.
        if pin.sample()?.is_final() {
            bail!("{} has exited", self.named.label);
        }
        Ok(counter)
    }
}

pub struct Subject {
    targets: Vec<Pinned>,
    follow: bool,
    source: Source,
    interval: Duration,
}

impl Subject {
    /// Call it before any other counter of these targets is built.
    pub fn pin(targets: &[Named], follow: bool, source: Source, interval: Duration) -> Subject {
        let pinned = |named: &Named| {
            let fixed = named.kind == Kind::Pid || (named.kind == Kind::PidFile && !follow);
            let pin = || named.target.clone().counter().min_interval(Duration::ZERO).build();
            Pinned { named: named.clone(), pin: fixed.then(pin) }
        };
        Subject { targets: targets.iter().map(pinned).collect(), follow, source, interval }
    }

    /// Forgets the targets that `session` does not have, and returns its empty board.
    pub fn adopt(&mut self, session: &Session) -> Board {
        self.targets.retain(|target| session.start.targets.contains(&target.named.label));
        self.board(session)
    }

    fn board(&self, session: &Session) -> Board {
        let labels = self.targets.iter().map(|target| target.named.label.clone()).collect();
        let mut board =
            Board::new(&crate::record::Start { targets: labels, ..session.start.clone() });
        for (series, target) in board.series.iter_mut().zip(&self.targets) {
            series.is_one_process = target.named.is_one_process();
            series.name = target.pin.iter().flatten().find_map(Counter::name).map(String::from);
        }
        board
    }

    /// Starts a session that only a view sees. Returns its warnings too.
    pub fn measure(&mut self, shape: Shape, waker: Waker) -> Result<(Feed<Board>, Vec<String>)> {
        let (reach, detail) =
            (Reach { tree: shape.tree, follow: self.follow }, shape.detail(self.source));
        let (mut places, mut labels, mut counters) = (Vec::new(), Vec::new(), Vec::new());
        let mut failures = Vec::new();
        for (place, target) in self.targets.iter_mut().enumerate() {
            match target.open(reach, detail) {
                Ok(counter) => {
                    places.push(place);
                    labels.push(target.named.label.clone());
                    counters.push(counter);
                }
                Err(error) => failures.push((place, error)),
            }
        }
        if counters.is_empty() && !failures.is_empty() {
            return Err(failures.swap_remove(0).1);
        }
        let warnings = counters.iter().flat_map(Counter::warnings).cloned().collect();
        let session = Session::new(labels, counters, self.interval, detail.has_rows())?;
        let mut board = self.board(&session);
        for (place, error) in failures {
            board.series[place].state = State::Failed(error.to_string());
        }
        let (feed, _) = worker::spawn(session, board, waker, move |session, poster| {
            while let Ok(Some(mut updates)) = session.next_updates() {
                updates.iter_mut().for_each(|(index, _)| *index = places[*index]);
                poster.post(Round::now(updates));
            }
        })?;
        Ok((feed, warnings))
    }
}

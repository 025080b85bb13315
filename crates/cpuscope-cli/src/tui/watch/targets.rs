//! The targets of a view, kept so that they can be measured again in another way.

use std::time::Duration;

use anyhow::{Result, bail};
use cpuscope::{Counter, Source, Target};

use super::model::{Presence, WatchModel};
use super::settings::Mode;
use crate::args::{Detail, Reach, TargetArg, TargetKind};
use crate::sampling::{Next, OnFailure, Session};
use crate::tui::events::Waker;
use crate::tui::worker::{self, Feed};

struct PinnedTarget {
    arg: TargetArg,
    /// If the target always means the same process, a counter of it. That counter tells when the
    /// process has exited, after which its PID may belong to another.
    pin: Option<Result<Counter, cpuscope::Error>>,
}

impl PinnedTarget {
    fn open(&mut self, reach: Reach, detail: Detail) -> Result<Counter> {
        let Some(pin) = &mut self.pin else {
            return Ok(detail.builder(&self.arg.target, reach).build()?);
        };
        let pin = pin.as_mut().map_err(|error| error.clone())?;
        // A pid file may name another process by now.
        let target = match pin.usage()?.and_then(|usage| usage.pid()) {
            Some(pid) => Target::pid(pid),
            None => self.arg.target.clone(),
        };
        let counter = detail.builder(&target, reach).build()?;
        // If the pinned process is still alive, the PID was its own when the counter was built.
        if pin.sample()?.is_final() {
            bail!("{} has exited", self.arg.label);
        }
        Ok(counter)
    }
}

pub struct ViewTargets {
    targets: Vec<PinnedTarget>,
    follow: bool,
    source: Source,
    interval: Duration,
}

impl ViewTargets {
    /// Remembers which processes the targets mean now. Call it before any other counter of these
    /// targets is built.
    pub fn pin(
        targets: &[TargetArg],
        follow: bool,
        source: Source,
        interval: Duration,
    ) -> ViewTargets {
        let pinned = |arg: &TargetArg| {
            let is_fixed =
                arg.kind == TargetKind::Pid || (arg.kind == TargetKind::PidFile && !follow);
            let pin = || arg.target.clone().counter().min_interval(Duration::ZERO).build();
            PinnedTarget { arg: arg.clone(), pin: if is_fixed { Some(pin()) } else { None } }
        };
        ViewTargets { targets: targets.iter().map(pinned).collect(), follow, source, interval }
    }

    /// Forgets the targets that `session` does not have, and returns its empty model.
    pub fn adopt(&mut self, session: &Session) -> WatchModel {
        self.targets.retain(|target| session.start.targets.contains(&target.arg.label));
        self.model(session)
    }

    fn model(&self, session: &Session) -> WatchModel {
        let labels = self.targets.iter().map(|target| target.arg.label.clone()).collect();
        let mut model =
            WatchModel::new(&crate::record::Start { targets: labels, ..session.start.clone() });
        for (series, target) in model.series.iter_mut().zip(&self.targets) {
            series.name = target.pin.iter().flatten().find_map(Counter::name).map(String::from);
        }
        model
    }

    /// Starts a session that only a view sees. Returns its warnings too.
    pub fn measure(&mut self, mode: Mode, waker: Waker) -> Result<(Feed<WatchModel>, Vec<String>)> {
        let (reach, detail) =
            (Reach { tree: mode.tree, follow: self.follow }, mode.detail(self.source));
        // The session has only the targets that open. `places` has the index of each in the model.
        let mut places = Vec::new();
        let mut labels = Vec::new();
        let mut counters = Vec::new();
        let mut failures = Vec::new();
        for (place, target) in self.targets.iter_mut().enumerate() {
            match target.open(reach, detail) {
                Ok(counter) => {
                    places.push(place);
                    labels.push(target.arg.label.clone());
                    counters.push(counter);
                }
                Err(error) => failures.push((place, error)),
            }
        }
        if counters.is_empty() && !failures.is_empty() {
            return Err(failures.swap_remove(0).1);
        }
        let warnings = counters.iter().flat_map(Counter::warnings).cloned().collect();
        let mut session = Session::new(labels, counters, self.interval, detail.breakdown())?;
        let opened = places.iter().map(|&place| &self.targets[place].arg);
        let trees = opened.filter(|arg| arg.is_whole_tree(reach));
        session.start.trees = trees.map(|arg| arg.label.clone()).collect();
        let mut model = self.model(&session);
        for (place, error) in failures {
            model.series[place].presence = Presence::Failed(error.to_string());
        }
        let (feed, _) = worker::spawn(session, model, waker, move |session, poster| {
            let sampled = session.run(OnFailure::RetryForever, |mut round| {
                for (index, _) in &mut round.observations {
                    *index = places[*index];
                }
                poster.post(round);
                Ok(Next::Continue)
            });
            if let Err(error) = sampled {
                poster.flush().fail(&format!("{error:#}"));
            }
        })?;
        Ok((feed, warnings))
    }
}

//! A group's use of a tracer: attaching it, passing on what it saw, and resting it when it costs
//! more than it gives.

use crate::error::{Error, ErrorKind, Result};
use crate::model::allowance::Allowance;
use crate::model::ledger::{Ledger, Member, Settlement};
use crate::model::process::Inspect;
use crate::model::runs::Runs;
use crate::model::trace::Change;
use crate::sys::{System, Tracer};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

/// A tracer slows each fork and each context switch of the tree, and polling names nearly all of
/// the time without it. So it may cost this part of the tree's CPU time, and is otherwise rested,
/// unless it is the only witness of some of that time.
const SHARE_OF_TREE: f64 = 0.01;
const MOST_SAVED: Duration = Duration::from_millis(15);
const REST: Duration = Duration::from_secs(10);

/// A tracer that has lost events in this many rounds in a row tells too little to keep.
const MOST_LOSSY_ROUNDS: u32 = 8;

/// A tracer's buffers must be emptied before they fill.
const DRAIN_WHILE_BUSY: Duration = Duration::from_millis(250);
const DRAIN_WHILE_IDLE: Duration = Duration::from_secs(1);

pub(super) enum Tracing {
    /// It was not asked for, or this kind of target has no use for it.
    Off,
    /// With the cause and the remedy.
    Refused(Arc<str>),
    On(Box<Active>),
    Resting {
        until: Duration,
    },
}

pub(super) struct Active {
    tracer: Box<dyn Tracer>,
    budget: Allowance,
    /// Events, or many context switches, have come since the round began, and in the one before.
    is_busy: bool,
    was_busy: bool,
    lossy_rounds: u32,
    /// Until then it is kept whatever it costs.
    needed_until: Duration,
}

impl Tracing {
    /// Traces the children that the calling thread starts from now on.
    pub fn for_launch(system: &dyn System) -> Tracing {
        Tracing::start(system, |tracer| tracer.attach_to_caller())
    }

    /// Traces the children that the members start from now on.
    pub fn for_members(system: &dyn System, ledger: &mut Ledger) -> Tracing {
        Tracing::start(system, |tracer| attach_to_members(tracer, ledger))
    }

    fn start(system: &dyn System, attach: impl FnOnce(&mut dyn Tracer) -> Result<()>) -> Tracing {
        let attached = |mut tracer: Box<dyn Tracer>| attach(&mut *tracer).map(|()| tracer);
        match system.tracer().and_then(attached) {
            Ok(tracer) => Tracing::On(Box::new(Active {
                tracer,
                budget: Allowance::new(MOST_SAVED),
                is_busy: false,
                was_busy: false,
                lossy_rounds: 0,
                needed_until: Duration::ZERO,
            })),
            Err(error) => Tracing::refused(&error),
        }
    }

    fn refused(error: &Error) -> Tracing {
        match error.kind() {
            ErrorKind::Unsupported => Tracing::Off,
            _ => Tracing::Refused(error.to_string().into()),
        }
    }

    pub fn refusal(&self) -> Option<&Arc<str>> {
        if let Tracing::Refused(refusal) = self { Some(refusal) } else { None }
    }

    /// Attaches to roots that have joined. If that fails they are only polled.
    pub fn attach_to_new_members(&mut self, ledger: &mut Ledger) {
        if let Tracing::On(active) = self {
            let _ = attach_to_members(&mut *active.tracer, ledger);
        }
    }

    /// Tells the ledger, and the names if there are any, what the tracer has seen since last time.
    pub fn drain(
        &mut self,
        ledger: &mut Ledger,
        mut runs: Option<&mut Runs>,
        view: &mut dyn Inspect,
    ) {
        let Tracing::On(active) = self else { return };
        for event in active.tracer.drain() {
            active.is_busy = true;
            ledger.take_in(&event);
            match &mut runs {
                Some(runs) if event.change == Change::Lost => runs.stop_tracing(),
                Some(runs) => runs.take_in(&event, ledger),
                None => {}
            }
        }
        active.is_busy |= active.tracer.is_filling();
        ledger.end_drain(view);
    }

    /// Tells the ledger how far off the tracer's times are. Call it just after a scan and a drain.
    pub fn calibrate(&mut self, ledger: &mut Ledger) {
        let Tracing::On(active) = self else { return };
        if active.is_busy {
            ledger.set_stolen_share(active.tracer.stolen_share());
        }
        ledger.compare_clocks(|pid| active.tracer.time_so_far(pid));
    }

    /// Ends a round in which the tree used `used`. Resting a tracer and waking it both take a
    /// while, so this comes last.
    pub fn end_round(
        &mut self,
        system: &dyn System,
        settlement: &Settlement,
        used: Duration,
        ledger: &mut Ledger,
        runs: Option<&mut Runs>,
    ) {
        let now = system.now();
        if let Tracing::On(active) = self
            && !active.is_worth_keeping(settlement, used, now)
        {
            *self = Tracing::Resting { until: now + REST };
            ledger.forget_tracer();
            if let Some(runs) = runs {
                runs.stop_tracing();
            }
        } else if matches!(self, Tracing::Resting { until } if *until <= now) {
            *self = Tracing::for_members(system, ledger);
        }
    }

    /// How often the tracer must be drained.
    pub fn drain_every(&self) -> Option<Duration> {
        let Tracing::On(active) = self else { return None };
        Some(if active.was_busy { DRAIN_WHILE_BUSY } else { DRAIN_WHILE_IDLE })
    }
}

impl Active {
    fn is_worth_keeping(&mut self, settlement: &Settlement, used: Duration, now: Duration) -> bool {
        self.was_busy = std::mem::take(&mut self.is_busy);
        self.lossy_rounds = if settlement.has_lost_events { self.lossy_rounds + 1 } else { 0 };
        if settlement.escaped.iter().any(|escaped| !escaped.traced.is_zero()) {
            self.needed_until = now + REST;
        }
        let is_affordable =
            self.budget.pay(used.mul_f64(SHARE_OF_TREE), self.tracer.take_overhead());
        self.lossy_rounds < MOST_LOSSY_ROUNDS && (is_affordable || now < self.needed_until)
    }
}

/// Attaches to the members that were there before tracing began: roots first, then parents, for as
/// many as the tracer allows. Fails if not even the first can be traced.
fn attach_to_members(tracer: &mut dyn Tracer, ledger: &mut Ledger) -> Result<()> {
    let parents: HashSet<u32> =
        ledger.members().iter().map(|member| member.info().parent).collect();
    let mut untraced: Vec<&Member> = ledger.members().iter().collect();
    untraced.retain(|member| member.is_alive() && !member.is_attached_to_tracer());
    untraced.sort_by_key(|member| (!member.is_root(), !parents.contains(&member.pid())));
    untraced.truncate(tracer.most_attached_at_once());
    let pids: Vec<u32> = untraced.into_iter().map(Member::pid).collect();
    for (index, pid) in pids.into_iter().enumerate() {
        match tracer.attach(pid) {
            Ok(()) => ledger.start_tracing(pid),
            Err(error) if index == 0 && error.kind() != ErrorKind::Exited => return Err(error),
            Err(_) => {}
        }
    }
    Ok(())
}

//! One round of a group, from finding its members to the verdict on its total.

use super::Group;
use super::scope::{News, Round};
use crate::error::Result;
use crate::meter::State;
use crate::meter::process_cache::ProcessCache;
use crate::model::ledger::Reach;
use std::time::Duration;

/// A tree that never holds still is settled as it is, and the open bills wait for the next round.
const MOST_SCANS: usize = 3;

impl Group {
    /// Returns the CPU time that was found. With `Reach::Active` the round only watches the
    /// members, and leaves it to a later one to add up what it saw.
    pub(super) fn round(&mut self, cache: &mut ProcessCache, reach: Reach) -> Result<Duration> {
        let now = self.system.now();
        self.ledger.begin_round(now);

        // 1. Find the new members.
        let mut news = News::default();
        let mut round = Round {
            cache,
            ledger: &mut self.ledger,
            evidence: &mut self.evidence,
            news: &mut news,
            seen: self.seen.map(|seen| seen.generation),
            was_running: self.totals.state == State::Running,
            now,
        };
        self.scope.admit(&mut round)?;
        let progress = round.cache.progress();
        if let Some(seen) = self.seen.replace(progress) {
            round.evidence.unseen_pids += progress.unseen_pids_since(seen);
        }

        // 2. Read the members until it is clear what became of each one that has gone.
        round.ledger.find_gone(round.cache);
        for scan in 1..=MOST_SCANS {
            round.ledger.scan(round.cache, reach)?;
            if scan < MOST_SCANS {
                self.scope.collect(&mut round)?;
            }
            round.ledger.decide_fates();
            if !round.ledger.needs_scan() {
                break;
            }
        }

        // 3. Hold new processes and read their names and arguments, while they are still running.
        for at in round.ledger.take_changed() {
            let member = &round.ledger.members()[at];
            if member.is_alive() {
                round.cache.table.hold(member.pid());
            }
            if let Some(runs) = &mut self.runs {
                runs.update(round.ledger, at, round.cache, now);
            }
        }

        // 4. Settle the accounts, and have the witnesses reconciled.
        let mut used = Duration::ZERO;
        if reach == Reach::All {
            let stretch = round.ledger.unsettled_stretch();
            let settlement = round.ledger.settle();
            self.scope.testify(&settlement, &mut round);
            let evidence = std::mem::take(round.evidence);
            used = self.reconciler.take_in(&settlement, &evidence, stretch);
            if let Some(runs) = &mut self.runs {
                runs.settle(&settlement, &evidence, round.ledger);
            }
        }
        self.take_in_news(news);
        Ok(used)
    }

    fn take_in_news(&mut self, news: News) {
        if let Some(limits) = news.limits {
            self.detail.use_limits(limits);
        }
        if news.has_started {
            self.starts += 1;
            self.detail.forget_limit();
        }
        self.totals.restarts = self.starts.saturating_sub(1);
        self.totals.late_start = news.late_start.or(self.totals.late_start);
        self.totals.precision = news.precision.unwrap_or(self.totals.precision);
        self.totals.source = news.source.unwrap_or(self.totals.source);
        for gain in self.runs.iter_mut().flat_map(|runs| runs.take_gains()) {
            self.detail.book(gain);
        }
    }
}

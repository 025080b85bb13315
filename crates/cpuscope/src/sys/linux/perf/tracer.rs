//! Follows descendants with inherited perf events.
//!
//! Each attached thread has an event for each CPU, which reports forks, names, exits and context
//! switches to that CPU's ring. A thread's time comes from its switches. The kernel can report it
//! at the exit instead, with `inherit_stat`, but 6.1 and 6.12 accept that and never do.

use super::ring::Ring;
use super::{open_event, refusal, software_event};
use crate::decode::{perf_record, proc_stat};
use crate::error::{Error, Result};
use crate::model::stopwatch::{Record, RecordKind, Stopwatch};
use crate::model::trace::TraceEvent;
use crate::sys::Tracer;
use crate::sys::linux::{clock, proc};
use perf_event_open_sys::bindings::{self as perf, perf_event_attr};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Resource, getrlimit};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

const KIB: usize = 1024;

const MOST_ATTACHED_AT_ONCE: usize = 32;

/// What tracing adds to a fork, with its exit, for the event of each CPU, and to half a context
/// switch. These come from the benchmark of slowdown.
const FORK_COST_PER_CPU: Duration = Duration::from_micros(15);
const SWITCH_COST: Duration = Duration::from_nanos(500);

/// The machine's stolen time is in steps of 10 ms, so its share is taken over at least this long.
const STOLEN_SHARE_LIFE: Duration = Duration::from_millis(250);

/// What all tracers of this process may hold between them.
const MOST_DESCRIPTORS: usize = 1024;
const MOST_RING_BYTES: usize = 8192 * KIB;

static DESCRIPTORS: AtomicUsize = AtomicUsize::new(0);
static RING_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A part of one of those budgets.
struct Claim(&'static AtomicUsize, usize);

impl Claim {
    fn take(budget: &'static AtomicUsize, amount: usize, most: usize) -> io::Result<Claim> {
        let claim = Claim(budget, amount);
        if budget.fetch_add(amount, SeqCst) + amount > most {
            return Err(io::Error::other(
                "too many threads for the descriptors and memory that it may take; raise `ulimit -n`",
            ));
        }
        Ok(claim)
    }

    fn descriptors(count: usize) -> io::Result<Claim> {
        let limit =
            getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok());
        Claim::take(&DESCRIPTORS, count, (limit.unwrap_or(usize::MAX) / 4).min(MOST_DESCRIPTORS))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, SeqCst);
    }
}

/// The ring of one CPU.
struct Buffer {
    cpu: u32,
    ring: Ring,
    _claims: [Claim; 2],
}

impl Buffer {
    /// The ring hangs on an event of its own, so that it outlives any attachment.
    fn new(cpu: u32, bytes: usize) -> io::Result<Buffer> {
        let descriptor = Claim::descriptors(1)?;
        let map = |bytes| Ring::map(open_event(silent_event(), 0, Some(cpu))?, bytes);
        // The user may be short of lockable memory.
        let ring = map(bytes).or_else(|_| map(bytes / 8))?;
        let memory = Claim::take(&RING_BYTES, ring.bytes(), MOST_RING_BYTES)?;
        Ok(Buffer { cpu, ring, _claims: [descriptor, memory] })
    }
}

/// The events on one thread, one for each CPU.
struct Attachment {
    events: Vec<OwnedFd>,
    _claim: Claim,
}

impl Attachment {
    /// An event hangs up once its thread and all that inherited it have exited.
    fn is_finished(&self) -> bool {
        self.events.first().is_none_or(|event| {
            let mut polled = [PollFd::new(event, PollFlags::empty())];
            rustix::event::poll(&mut polled, Some(&Timespec::default())).is_ok()
                && polled[0].revents().contains(PollFlags::HUP)
        })
    }
}

#[derive(Default)]
pub(in crate::sys::linux) struct PerfTracer {
    buffers: Vec<Buffer>,
    attachments: Vec<Attachment>,
    /// Records too recent to be sure that no earlier one is still on its way to another ring.
    held_back: Vec<Record>,
    /// The time, on perf's clock, up to which the latest drain took in records.
    horizon: u64,
    /// How far our monotonic clock is ahead of perf's, which knows nothing of time namespaces.
    clock_offset: i64,
    overhead: Duration,
    stopwatch: Stopwatch,
    filling: bool,
    stolen: Stolen,
}

#[derive(Default)]
struct Stolen {
    /// The machine's stolen and busy ticks when they were last read.
    ticks: Option<(u64, u64)>,
    read_at: Duration,
    share: f64,
}

fn silent_event() -> perf_event_attr {
    let mut attr = software_event(perf::PERF_COUNT_SW_DUMMY);
    attr.sample_type = (perf::PERF_SAMPLE_TID | perf::PERF_SAMPLE_TIME).into();
    attr.clockid = libc::CLOCK_MONOTONIC;
    attr.set_sample_id_all(1);
    attr.set_use_clockid(1);
    attr
}

/// How far the monotonic clock of our time namespace is ahead of the machine's, in nanoseconds.
fn monotonic_offset() -> Option<i64> {
    // The file describes the namespace of our children, which we may not have entered ourselves.
    let namespace = |name| std::fs::read_link(format!("/proc/self/ns/{name}")).ok();
    if namespace("time")? != namespace("time_for_children")? {
        return None;
    }
    proc_stat::monotonic_offset(&std::fs::read_to_string("/proc/self/timens_offsets").ok()?)
}

impl PerfTracer {
    fn attach_thread(&mut self, tid: u32) -> io::Result<Attachment> {
        if self.buffers.is_empty() {
            self.stolen_share();
            self.clock_offset = monotonic_offset().unwrap_or_default();
            let cpus = clock::online_cpus().unwrap_or_else(|| (0..clock::cpus()).collect());
            let bytes = (2048 * KIB / cpus.len().next_power_of_two()).clamp(32 * KIB, 256 * KIB);
            let buffers = cpus.into_iter().map(|cpu| Buffer::new(cpu, bytes));
            self.buffers = buffers.collect::<io::Result<_>>()?;
        }
        let claim = Claim::descriptors(self.buffers.len())?;
        let mut attr = silent_event();
        attr.set_inherit(1);
        attr.set_task(1);
        attr.set_comm(1);
        attr.set_mmap(1);
        attr.set_context_switch(1);
        let open = |buffer: &Buffer| {
            let event = open_event(attr, tid, Some(buffer.cpu))?;
            buffer.ring.receive_from(&event).map(|()| event)
        };
        let events = self.buffers.iter().map(open).collect::<io::Result<_>>()?;
        Ok(Attachment { events, _claim: claim })
    }
}

impl Tracer for PerfTracer {
    fn attach(&mut self, pid: u32) -> Result<()> {
        self.attachments.retain(|attachment| !attachment.is_finished());
        let before = self.attachments.len();
        for tid in proc::tids(pid).map_err(|_| Error::exited(pid))? {
            match self.attach_thread(tid) {
                Ok(attachment) => self.attachments.push(attachment),
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                Err(cause) => {
                    self.attachments.truncate(before);
                    return Err(refusal(pid, cause));
                }
            }
        }
        Ok(())
    }

    fn attach_to_caller(&mut self) -> Result<()> {
        let attachment =
            self.attach_thread(0).map_err(|cause| refusal(std::process::id(), cause))?;
        self.attachments.push(attachment);
        Ok(())
    }

    fn stolen_share(&mut self) -> f64 {
        let now = clock::now();
        if now < self.stolen.read_at + STOLEN_SHARE_LIFE {
            return self.stolen.share;
        }
        let ticks = proc::read("/proc/stat", &mut [0; _]).ok().and_then(proc_stat::stolen_and_busy);
        let mut share = 0.0;
        if let (Some(before), Some(after)) = (self.stolen.ticks, ticks) {
            let stolen = after.0.saturating_sub(before.0);
            let busy = after.1.saturating_sub(before.1);
            share = stolen as f64 / busy.saturating_add(stolen).max(1) as f64;
        }
        self.stolen = Stolen { ticks, read_at: now, share };
        share
    }

    fn most_attached_at_once(&self) -> usize {
        MOST_ATTACHED_AT_ONCE
    }

    fn drain(&mut self) -> Vec<TraceEvent> {
        // What an earlier drain held back is ready now, even if the offset of the clocks is wrong.
        let now = (clock::now().as_nanos() as u64).saturating_add_signed(-self.clock_offset);
        self.horizon = self.held_back.last().map_or(now, |newest| newest.at.max(now));
        self.filling = false;
        for Buffer { ring, .. } in &mut self.buffers {
            let mut bytes = Vec::new();
            let is_whole = ring.take(&mut bytes);
            self.filling |= bytes.len() > ring.bytes() / 16;
            perf_record::parse(&bytes, &mut self.held_back);
            if !is_whole {
                // Whoever lived at either end of the gap, or within it, may have lost records.
                let began = self.held_back.last().map_or(0, |last| last.at.min(self.horizon));
                self.held_back.extend([Record::lost(began), Record::lost(self.horizon)]);
            }
        }
        self.held_back.sort_by_key(|record| record.at);
        let ready = self.held_back.partition_point(|record| record.at <= self.horizon);
        let mut events = Vec::new();
        for record in self.held_back.drain(..ready) {
            self.overhead += match record.kind {
                RecordKind::Fork { .. } => FORK_COST_PER_CPU * self.buffers.len() as u32,
                _ => SWITCH_COST,
            };
            let at = Duration::from_nanos(record.at.saturating_add_signed(self.clock_offset));
            if let Some(event) = self.stopwatch.take_in(record) {
                events.push(TraceEvent { at, ..event });
            }
        }
        events
    }

    fn time_so_far(&self, pid: u32) -> Option<Duration> {
        self.stopwatch.time_so_far(pid, self.horizon)
    }

    fn take_overhead(&mut self) -> Duration {
        std::mem::take(&mut self.overhead)
    }

    fn is_filling(&self) -> bool {
        self.filling
    }
}

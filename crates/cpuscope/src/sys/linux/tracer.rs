//! Follows descendants with inherited perf events.
//!
//! Each attached thread has an event for each CPU, which reports forks, names, exits and context
//! switches to that CPU's ring. A thread's time comes from its switches. The kernel can report it
//! at the exit instead, with `inherit_stat`, but 6.1 and 6.12 accept that and never do.

use super::perf::{open_event, refusal, software_event};
use super::ring::Ring;
use super::{clock, proc};
use crate::decode::{perf_record, proc_stat};
use crate::error::{Error, Result};
use crate::model::lineage::TraceEvent;
use crate::model::stopwatch::{Record, Stopwatch};
use crate::sys::Tracer;
use perf_event_open_sys::bindings::{self as perf, perf_event_attr};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Resource, getrlimit};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const KIB: usize = 1024;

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
pub(super) struct PerfTracer {
    buffers: Vec<Buffer>,
    attachments: Vec<Attachment>,
    /// Records too recent to be sure that no earlier one is still on its way to another ring.
    held_back: Vec<(u64, Record)>,
    stopwatch: Stopwatch,
    filling: bool,
    /// The machine's stolen and busy ticks when last asked.
    stolen_and_busy: Option<(u64, u64)>,
}

fn silent_event() -> perf_event_attr {
    let mut attr = software_event(perf::PERF_COUNT_SW_DUMMY);
    attr.sample_type = (perf::PERF_SAMPLE_TID | perf::PERF_SAMPLE_TIME).into();
    attr.clockid = libc::CLOCK_MONOTONIC;
    attr.set_sample_id_all(1);
    attr.set_use_clockid(1);
    attr
}

impl PerfTracer {
    fn attach_thread(&mut self, tid: u32) -> io::Result<Attachment> {
        if self.buffers.is_empty() {
            self.stolen_share();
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
        let now = proc::read("/proc/stat", &mut [0; _]).ok().and_then(proc_stat::stolen_and_busy);
        let Some((before, now)) = std::mem::replace(&mut self.stolen_and_busy, now).zip(now) else {
            return 0.0;
        };
        let (stolen, busy) = (now.0.saturating_sub(before.0), now.1.saturating_sub(before.1));
        stolen as f64 / busy.saturating_add(stolen).max(1) as f64
    }

    fn drain(&mut self) -> Vec<TraceEvent> {
        let horizon = clock::now().as_nanos() as u64;
        self.filling = false;
        for Buffer { ring, .. } in &mut self.buffers {
            let mut bytes = Vec::new();
            let is_whole = ring.take(&mut bytes);
            self.filling |= bytes.len() > ring.bytes() / 16;
            perf_record::parse(&bytes, &mut self.held_back);
            if !is_whole {
                // Whoever lived at either end of the gap, or within it, may have lost records.
                let began = self.held_back.last().map_or(0, |&(time, _)| time.min(horizon));
                self.held_back
                    .extend([began, horizon].map(|at| (at, Record::Other(TraceEvent::Lost))));
            }
        }
        self.held_back.sort_by_key(|&(time, _)| time);
        let ready = self.held_back.partition_point(|&(time, _)| time <= horizon);
        let mut events = Vec::new();
        for (time, record) in self.held_back.drain(..ready) {
            self.stopwatch.take_in(time, record, &mut events);
        }
        events
    }

    fn is_filling(&self) -> bool {
        self.filling
    }
}

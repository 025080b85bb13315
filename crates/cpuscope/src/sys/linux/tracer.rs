//! Follows descendants with inherited perf events.
//!
//! A ring is safe for one writer at a time. Forks, names and exits are written by the CPU that
//! they happen on, so they need an event and a ring for each CPU. A thread's final count is
//! written under a lock of the event that it inherited, so one such event has a ring to itself.

use super::perf::{open_event, refusal, software_event};
use super::ring::Ring;
use super::{clock, proc};
use crate::decode::{perf_record, proc_stat};
use crate::error::{Error, Result};
use crate::model::lineage::TraceEvent;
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

struct Buffer {
    ring: Ring,
    _claims: [Claim; 2],
}

impl Buffer {
    /// The ring hangs on an event of its own that is not inherited. That also keeps the kernel
    /// from swapping the thread's events with those of a child, which would lose that one's count.
    fn new(tid: u32, cpu: Option<u32>, bytes: usize) -> io::Result<Buffer> {
        let descriptor = Claim::descriptors(1)?;
        let map =
            |bytes| Ring::map(open_event(timed_event(perf::PERF_COUNT_SW_DUMMY), tid, cpu)?, bytes);
        // The user may be short of lockable memory.
        let ring = map(bytes).or_else(|_| map(bytes / 8))?;
        let memory = Claim::take(&RING_BYTES, ring.bytes(), MOST_RING_BYTES)?;
        Ok(Buffer { ring, _claims: [descriptor, memory] })
    }
}

/// The events on one thread.
struct Attachment {
    counts: Buffer,
    counter: OwnedFd,
    _reporters: Vec<OwnedFd>,
    _claim: Claim,
}

#[derive(Default)]
pub(super) struct PerfTracer {
    by_cpu: Vec<(u32, Buffer)>,
    attachments: Vec<Attachment>,
    /// The CPU that counters are bound to, on a kernel such as 7.3 that gives a ring to no other
    /// inherited event.
    bound_to: Option<u32>,
    /// Events too recent to be sure that no earlier one is still on its way to another ring.
    held_back: Vec<(u64, TraceEvent)>,
    /// The machine's stolen and busy ticks when last asked.
    stolen_and_busy: Option<(u64, u64)>,
}

fn timed_event(config: u32) -> perf_event_attr {
    let mut attr = software_event(config);
    (attr.sample_type, attr.clockid) = (perf::PERF_SAMPLE_TIME.into(), libc::CLOCK_MONOTONIC);
    attr.set_sample_id_all(1);
    attr.set_use_clockid(1);
    attr
}

impl PerfTracer {
    fn attach_thread(&mut self, tid: u32) -> io::Result<Attachment> {
        if self.by_cpu.is_empty() {
            self.stolen_share();
            let cpus = clock::online_cpus().unwrap_or_else(|| (0..clock::cpus()).collect());
            let bytes = (1024 * KIB / cpus.len().next_power_of_two()).clamp(32 * KIB, 256 * KIB);
            let buffer = |cpu| Ok((cpu, Buffer::new(0, Some(cpu), bytes)?));
            self.by_cpu = cpus.into_iter().map(buffer).collect::<io::Result<_>>()?;
        }
        let claim = Claim::descriptors(self.by_cpu.len() + 1)?;
        let (counts, counter) = match self.open_counter(tid) {
            Err(cause) if cause.raw_os_error() == Some(libc::EINVAL) && self.bound_to.is_none() => {
                self.bound_to = self.by_cpu.first().map(|&(cpu, _)| cpu);
                self.open_counter(tid)?
            }
            opened => opened?,
        };

        let mut attr = timed_event(perf::PERF_COUNT_SW_DUMMY);
        attr.set_inherit(1);
        attr.set_task(1);
        attr.set_comm(1);
        let reporter = |(cpu, buffer): &(u32, Buffer)| {
            let event = open_event(attr, tid, Some(*cpu))?;
            buffer.ring.receive_from(&event).map(|()| event)
        };
        let reporters = self.by_cpu.iter().map(reporter).collect::<io::Result<_>>()?;
        Ok(Attachment { counts, counter, _reporters: reporters, _claim: claim })
    }

    /// Opens the event that gives each descendant thread's time as it exits, with its ring.
    fn open_counter(&self, tid: u32) -> io::Result<(Buffer, OwnedFd)> {
        let mut attr = timed_event(perf::PERF_COUNT_SW_TASK_CLOCK);
        attr.set_inherit(1);
        attr.set_inherit_stat(1);
        if self.bound_to.is_some() {
            // It counts on one CPU only, but is enabled for as long as its thread runs on any.
            attr.config = perf::PERF_COUNT_SW_DUMMY.into();
            attr.read_format = perf::PERF_FORMAT_TOTAL_TIME_ENABLED.into();
            // No sample is ever taken. Asking for these (Linux 6.12) keeps the kernel from swapping
            // the events of relatives at a context switch, which would mix up their enabled times.
            attr.sample_type |= u64::from(perf::PERF_SAMPLE_READ | perf::PERF_SAMPLE_TID);
        }
        let bytes = if self.attachments.is_empty() { 128 * KIB } else { 32 * KIB };
        let counts = Buffer::new(tid, self.bound_to, bytes)?;
        let counter = open_event(attr, tid, self.bound_to)?;
        counts.ring.receive_from(&counter)?;
        Ok((counts, counter))
    }

    /// An event hangs up once its thread and all that inherited it have exited.
    fn release_finished(&mut self) {
        let finished = |attachment: &Attachment| {
            let mut polled = [PollFd::new(&attachment.counter, PollFlags::empty())];
            rustix::event::poll(&mut polled, Some(&Timespec::default())).is_ok()
                && polled[0].revents().contains(PollFlags::HUP)
        };
        let (finished, live): (Vec<_>, _) = self.attachments.drain(..).partition(finished);
        self.attachments = live;
        finished
            .into_iter()
            .for_each(|mut attachment| collect(&mut attachment.counts, &mut self.held_back));
    }
}

fn collect(buffer: &mut Buffer, events: &mut Vec<(u64, TraceEvent)>) {
    let mut records = Vec::new();
    if !buffer.ring.take(&mut records) {
        events.push((0, TraceEvent::Lost));
    }
    perf_record::parse(&records, events);
}

impl Tracer for PerfTracer {
    fn attach(&mut self, pid: u32) -> Result<()> {
        self.release_finished();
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
        let counts = self.attachments.iter_mut().map(|attachment| &mut attachment.counts);
        for buffer in self.by_cpu.iter_mut().map(|(_, buffer)| buffer).chain(counts) {
            collect(buffer, &mut self.held_back);
        }
        self.held_back.sort_by_key(|&(time, _)| time);
        let ready = self.held_back.partition_point(|&(time, _)| time <= horizon);
        self.held_back.drain(..ready).map(|(_, event)| event).collect()
    }
}

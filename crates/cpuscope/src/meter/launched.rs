//! The meter of a command that we launch.

use super::group::Group;
use super::roots::Selector;
use super::{Host, Meter, Totals};
use crate::error::{Error, ErrorKind, Result};
use crate::model::ledger::{Ledger, Member, Since};
use crate::model::process::{ProcessId, ProcessInfo};
use crate::options::Options;
use crate::sys::{Child, Launch};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A meter that is ready for a command. All that can fail is done before the command starts.
pub(crate) struct LaunchPlan {
    group: Group,
    warnings: Vec<String>,
}

impl LaunchPlan {
    pub fn new(host: &Host, options: Options) -> Result<LaunchPlan> {
        let prepare = || {
            let mut group = Group::new(host, Selector::Done, options)?;
            // Finding the tick takes a few, which must not count as the command's.
            host.system.tick();
            group.survey_inherited_limits();
            group.fill_cache()?;
            let warnings = group.start_tracing(|tracer| tracer.attach_to_caller());
            Ok(LaunchPlan { group, warnings })
        };
        // These two kinds are kept for what is wrong with the command itself.
        prepare().map_err(|error: Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::PermissionDenied => {
                Error::new(ErrorKind::Other, error.to_string())
            }
            _ => error,
        })
    }

    /// Returns the meter, its totals at the command's birth, and warnings.
    pub fn adopt(
        self,
        launch: Launch,
        command: &Command,
        wait_all: bool,
    ) -> (Box<dyn Meter>, Totals, Vec<String>) {
        let LaunchPlan { mut group, warnings } = self;
        let program = Path::new(command.get_program());
        let comm = program.file_name().unwrap_or(program.as_os_str()).to_string_lossy().into();
        let id = ProcessId { pid: launch.child.pid(), start: 0 };
        let info = ProcessInfo { id, parent: std::process::id(), comm, ..ProcessInfo::default() };
        let mut root = Member::new(info, Since::Birth);
        let traced = group.is_traced();
        (root.root, root.provisional, root.traced, root.traces_children) =
            (true, true, traced, traced);
        let totals = group.take_command(
            root,
            Running { child: launch.child, wait_all, reaped_peak: AtomicU64::new(0) },
            launch.account,
        );
        (Box::new(group), totals, warnings)
    }
}

pub(super) struct Running {
    pub child: Arc<dyn Child>,
    wait_all: bool,
    /// The highest `ru_maxrss` of the processes that we have reaped.
    reaped_peak: AtomicU64,
}

impl Running {
    /// Our own PID, if the command's orphans come to us.
    pub fn reaper(&self) -> Option<u32> {
        self.child.adopts_orphans().then(std::process::id)
    }

    /// Waits for the command and its orphans where they have exited, and closes their accounts.
    pub fn collect(&self, ledger: &mut Ledger) {
        let ours = |member: &&Member| {
            let orphan = !member.is_gone() && Some(member.info.parent) == self.reaper();
            (member.provisional && !member.is_closed())
                || (orphan && (member.info.exited || member.is_hidden()))
        };
        let pids: Vec<u32> =
            ledger.members().iter().filter(ours).map(|member| member.id().pid).collect();
        for pid in pids {
            let Some(exit_usage) = self.child.collect(pid) else { continue };
            self.reaped_peak.fetch_max(exit_usage.peak_rss_bytes.unwrap_or_default(), Relaxed);
            match exit_usage.cpu {
                Some(total) => ledger.close(pid, total),
                None => ledger.vanish(pid),
            }
        }
    }

    pub fn reaped_peak_bytes(&self) -> u64 {
        self.reaped_peak.load(Relaxed)
    }

    pub fn has_exited(&self) -> bool {
        self.child.status().is_some() || self.child.collect(self.child.pid()).is_some()
    }

    /// Whether to go on after the command itself has exited.
    pub fn awaits_the_rest(&self) -> bool {
        self.wait_all && !self.child.interrupted()
    }
}

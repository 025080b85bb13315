//! A cgroup of a test's own, in which the kernel counts all the CPU time of a tree.

use crate::os;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A new cgroup, which needs root. Dropping it kills the processes in it and removes it.
/// Every method panics on failure.
#[derive(Debug)]
pub struct Cgroup {
    path: PathBuf,
}

impl Cgroup {
    /// Makes one under version 1's `cpuacct` if that is mounted, and else under version 2.
    pub fn create() -> Cgroup {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let roots = ["/sys/fs/cgroup/cpuacct", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"];
        let root = roots.map(Path::new).into_iter().find(|root| root.join("cgroup.procs").exists());
        let name = format!("workload-{}-{}", std::process::id(), MADE.fetch_add(1, Relaxed));
        let path = root.expect("cgroups are mounted").join(name);
        fs::create_dir(&path).expect("root can make a cgroup");
        Cgroup { path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Moves a process in. The time that it has used so far stays outside.
    pub fn add(&self, pid: u32) {
        fs::write(self.path.join("cgroup.procs"), pid.to_string()).expect("the process moves");
    }

    /// The live processes in it.
    pub fn pids(&self) -> Vec<u32> {
        let list = fs::read_to_string(self.path.join("cgroup.procs")).expect("a list of processes");
        list.lines().map(|line| line.parse().expect("a PID")).collect()
    }

    /// All the CPU time that has been used in it.
    pub fn cpu_time(&self) -> Duration {
        if let Ok(nanoseconds) = fs::read_to_string(self.path.join("cpuacct.usage")) {
            return Duration::from_nanos(nanoseconds.trim().parse().expect("a number"));
        }
        let stat = fs::read_to_string(self.path.join("cpu.stat")).expect("the cgroup's cpu.stat");
        let microseconds = stat.lines().find_map(|line| line.strip_prefix("usage_usec "));
        Duration::from_micros(microseconds.expect("usage_usec").parse().expect("a number"))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let start = Instant::now();
        while let Err(error) = fs::remove_dir(&self.path) {
            if start.elapsed() > Duration::from_secs(10) || !self.path.exists() {
                eprintln!("workload: cannot remove {}: {error}", self.path.display());
                return;
            }
            for pid in self.pids() {
                os::kill(pid);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

//! The files of a cgroup that are read at every reading.

use crate::decode::cgroup::{self as decode, Hierarchy};
use crate::decode::memory::cgroup_bytes;
use crate::model::cpu_time::Times;
use crate::sys::linux::{cgroup, proc};
use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A small file that stays open, since opening it costs more than reading it.
struct KeptFile {
    path: PathBuf,
    open: Option<File>,
}

impl KeptFile {
    fn new(directory: &Path, name: &str) -> KeptFile {
        KeptFile { path: directory.join(name), open: None }
    }

    /// Fails once the cgroup has been removed. `parse` returns `None` for a text that it cannot use.
    fn read<T>(&mut self, parse: impl FnOnce(&str) -> Option<T>) -> io::Result<T> {
        let (file, keeps_it) = match self.open.take() {
            Some(file) => (file, true),
            None => {
                let file = File::open(&self.path)?;
                // Half of our descriptors stay free for other uses.
                let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
                let has_room = (file.as_raw_fd() as u64) < limit / 2;
                (file, has_room)
            }
        };
        let buffer = &mut [0; _];
        let value = str::from_utf8(proc::reread(&file, buffer)?).ok().and_then(parse);
        if keeps_it {
            self.open = Some(file);
        }
        value.ok_or(io::ErrorKind::InvalidData.into())
    }
}

/// The running totals of a cgroup's CPU account.
pub(super) struct CpuAccount {
    pub times: Times,
    /// `None` if version 1 has no cgroup of this name in the hierarchy with the quotas.
    pub throttled: Option<Duration>,
}

enum CpuFiles {
    Version1 { usage: KeptFile, split: KeptFile, throttling: Option<KeptFile> },
    Version2 { stat: KeptFile, pressure: KeptFile },
}

pub(super) struct Files {
    cpu: CpuFiles,
    memory: KeptFile,
    /// The kernel only samples the account of version 2's root cgroup, at each scheduler tick.
    pub is_sampled: bool,
}

impl Files {
    /// `path` is the cgroup's name, which it also has in the other hierarchies of version 1.
    pub fn new(directory: &Path, path: &str) -> Files {
        let twin = |hierarchy, name| {
            let mut mounts = cgroup::mounts().iter().filter(|mount| mount.hierarchy == hierarchy);
            let directory = mounts.find_map(|mount| mount.directory(path))?;
            Some(KeptFile::new(Path::new(&directory), name))
        };
        let own = |name| KeptFile::new(directory, name);
        if directory.join("cpuacct.usage").exists() {
            let throttling = twin(Hierarchy::Cpu, "cpu.stat");
            let (usage, split) = (own("cpuacct.usage"), own("cpuacct.stat"));
            let memory = twin(Hierarchy::Memory, "memory.usage_in_bytes");
            return Files {
                cpu: CpuFiles::Version1 { usage, split, throttling },
                memory: memory.unwrap_or_else(|| own("memory.usage_in_bytes")),
                is_sampled: false,
            };
        }
        Files {
            cpu: CpuFiles::Version2 { stat: own("cpu.stat"), pressure: own("cpu.pressure") },
            memory: own("memory.current"),
            // A container sees its own cgroup as the root, but that one has a type.
            is_sampled: path.is_empty() && !directory.join("cgroup.type").exists(),
        }
    }

    pub fn cpu(&mut self) -> io::Result<CpuAccount> {
        match &mut self.cpu {
            CpuFiles::Version1 { usage, split, throttling } => {
                let usage = usage.read(|text| Some(text.to_owned()))?;
                let times = split.read(|split| decode::usage_v1(&usage, split))?;
                let throttled = throttling.as_mut().and_then(|it| it.read(decode::throttled).ok());
                Ok(CpuAccount { times, throttled })
            }
            CpuFiles::Version2 { stat, .. } => stat.read(|stat| {
                let mut times = decode::usage_v2(stat)?;
                if self.is_sampled {
                    // The root's usage also has the time that a hypervisor took away.
                    times.total = times.weights.total();
                }
                // Without the CPU controller a cgroup has no quota, and no count of throttling.
                let throttled = decode::throttled(stat).unwrap_or_default();
                Some(CpuAccount { times, throttled: Some(throttled) })
            }),
        }
    }

    /// For how long, in all, some of the cgroup's threads have waited for a CPU.
    pub fn pressure(&mut self) -> Option<Duration> {
        let CpuFiles::Version2 { pressure, .. } = &mut self.cpu else { return None };
        pressure.read(decode::pressure_us).ok().map(Duration::from_micros)
    }

    pub fn memory_bytes(&mut self) -> Option<u64> {
        self.memory.read(cgroup_bytes).ok()
    }
}

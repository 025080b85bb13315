//! A cgroup for the tests of `wait` and `serve`.

use workload::Load;

use super::unique_name;

/// A cgroup of our own with CPU controls, removed when this is dropped. Needs root.
pub struct Cgroup(pub std::path::PathBuf);

impl Cgroup {
    pub fn new() -> Cgroup {
        let tops = ["/sys/fs/cgroup/cpu", "/sys/fs/cgroup"].map(std::path::Path::new);
        let top = tops.iter().find(|top| top.join("cgroup.procs").exists()).unwrap();
        let cgroup = Cgroup(top.join(format!("cpuscope-test-{}", unique_name())));
        std::fs::create_dir(&cgroup.0).unwrap();
        cgroup
    }

    pub fn add(&self, load: &Load) {
        std::fs::write(self.0.join("cgroup.procs"), load.pid().to_string()).unwrap();
    }

    pub fn allow_a_tenth_of_a_cpu(&self) {
        let v2 = self.0.join("cpu.max").exists();
        let file = if v2 { "cpu.max" } else { "cpu.cfs_quota_us" };
        std::fs::write(self.0.join(file), "10000").unwrap();
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        _ = std::fs::remove_dir(&self.0);
    }
}

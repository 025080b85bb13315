//! Bytes and integers to values. Compiled and tested on every OS.

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod cgroup;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod cgroup_names;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod cgroup_owner;
#[cfg(target_os = "linux")]
pub(crate) mod engines;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod locks;
#[cfg_attr(not(target_os = "macos"), allow(dead_code))]
pub(crate) mod macos;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod memory;
pub(crate) mod pid_file;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod proc_stat;
pub(crate) mod program;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod sock_diag;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) mod wchan;
#[cfg_attr(not(windows), allow(dead_code))]
pub(crate) mod windows;
#[cfg_attr(not(windows), allow(dead_code))]
pub(crate) mod windows_cycles;
#[cfg_attr(not(windows), allow(dead_code))]
pub(crate) mod windows_snapshot;

//! The OS calls of a load.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod linux_processes;
#[cfg(all(unix, not(target_os = "linux")))]
mod other_unix;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(all(unix, not(target_os = "linux")))]
pub(crate) use other_unix::*;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;
#[cfg(target_os = "linux")]
pub(crate) use {linux::*, linux_processes::*};

#[cfg(not(target_os = "linux"))]
fn unsupported(step: &str) -> std::io::Result<()> {
    Err(std::io::Error::other(format!("this OS has no `{step}`")))
}

//! What a target is called.

use std::fmt;

use crate::record::{Reading, is_pid};

/// It is displayed as `postgres [1234]`, and is not yet printable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Title<'a> {
    pub name: &'a str,
    /// `None` unless the target is one process, whose name is known.
    pub pid: Option<u32>,
}

impl<'a> Title<'a> {
    /// A target goes by its label. A PID alone tells a reader nothing, so that goes by the name of
    /// its process.
    pub fn new(label: &'a str, process_name: Option<&'a str>, pid: Option<u32>) -> Title<'a> {
        match process_name {
            Some(name) if is_pid(label) => Title { name, pid: label.parse().ok() },
            None if is_pid(label) => Title { name: label, pid: None },
            _ => Title { name: label, pid },
        }
    }

    pub fn of_reading(reading: &'a Reading) -> Title<'a> {
        Title::new(&reading.target, reading.name.as_deref(), reading.pid)
    }
}

impl fmt::Display for Title<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(f, "{} [{pid}]", self.name),
            None => f.write_str(self.name),
        }
    }
}

//! What was seen of each process and thread in one window, from which its evidence is made.

use crate::model::blocked::ThreadState;
use crate::model::evidence::Turns;
use crate::model::process::ProcessId;
use crate::model::threads::{Switches, ThreadSeconds};
use std::sync::Arc;
use std::time::Duration;

pub(super) struct SeenProcess {
    pub id: ProcessId,
    pub main_thread: Option<Arc<str>>,
    pub threads: Vec<SeenThread>,
    /// Only its samples are filled in.
    pub turns: Turns,
    /// All that it has done since its birth counts.
    pub is_from_birth: bool,
    pub has_run: bool,
    pub has_gone: bool,
}

pub(super) struct SeenThread {
    pub tid: u64,
    pub name: Option<Arc<str>>,
    pub name_may_be_cut: bool,
    pub seconds: ThreadSeconds,
    /// Its CPU time in the last seconds, however short the windows are.
    pub recent_running: Duration,
    pub is_alive: bool,
    /// Its state at the end of the window.
    pub state: Option<ThreadState>,
    pub switches: Option<Switches>,
}

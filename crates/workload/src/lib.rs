//! Bounded test loads that report their own CPU time.
//!
//! A load is a list of steps: `main.rs` describes them. In a test, [`Load`] starts one that takes
//! its steps a line at a time, so that the test knows what was used between two readings however
//! busy the machine is:
//!
//! ```no_run
//! let mut load = workload::Load::start();
//! let before = load.report();
//! let after = load.run("thread worker [ burn 50 ] burn-kernel 20 join");
//! println!("process {} used {:?}", load.pid(), after.cpu - before.cpu);
//!
//! let spinner = workload::Load::spinning(2); // until it is dropped
//! let churn = workload::Program::new().args("repeat 99 [ child [ burn 5 ] wait ] report");
//! ```
//!
//! Cargo does not build this package's binary for another package's tests. So every executable
//! that links this library is a load too: given `--workload` as its first argument, it runs the
//! steps that follow instead of its `main`.

mod burn;
#[cfg(target_os = "linux")]
mod cgroup;
mod interpreter;
mod load;
mod os;
mod program;
mod report;
mod step;
mod truth;

#[cfg(target_os = "linux")]
pub use cgroup::Cgroup;
pub use load::Load;
pub use program::{Program, command_for};
pub use report::Report;
pub use step::escape;
pub use truth::{Stolen, Truth};

use std::ffi::OsString;

const FLAG: &str = "--workload";

/// Runs `words` as steps in this process, and ends it.
pub fn run_and_exit(words: Vec<OsString>) -> ! {
    interpreter::run_process(&words)
}

extern "C" fn become_a_load_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == FLAG) {
        run_and_exit(arguments.collect());
    }
}

// SAFETY: each section is its platform's list of `extern "C"` functions to call before `main`.
#[allow(unsafe_code)]
#[used]
#[cfg_attr(all(unix, not(target_vendor = "apple")), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static BEFORE_MAIN: extern "C" fn() = become_a_load_if_asked;

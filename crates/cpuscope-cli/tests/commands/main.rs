//! Every test that runs the `cpuscope` command. The loads report their own CPU time, so these tests
//! hold on a busy machine. The steps in `.ci/steps` choose the ignored tests by module name.

mod support;
#[path = "../../../cpuscope/tests/support/mod.rs"]
mod truth;

mod bad_input;
#[cfg(target_os = "linux")]
mod births;
#[cfg(target_os = "linux")]
mod cgroups;
#[cfg(target_os = "linux")]
mod compare;
#[cfg(target_os = "linux")]
mod faults;
mod get;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(unix)]
mod recipes;
mod recordings;
#[cfg(unix)]
mod report_browser;
mod report_input;
mod report_output;
mod run;
mod serve;
mod serve_http;
#[cfg(target_os = "linux")]
mod serve_prometheus;
#[cfg(target_os = "linux")]
mod stand_in;
#[cfg(target_os = "linux")]
mod stress;
mod targets;
#[cfg(target_os = "linux")]
mod terminal;
mod top;
#[cfg(target_os = "linux")]
mod top_units;
#[cfg(target_os = "linux")]
mod trees;
mod wait;
mod watch;
#[cfg(target_os = "linux")]
mod why;

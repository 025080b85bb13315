//! What works on this machine.

use crate::check::Check;
use crate::sys::NATIVE;

/// Tries out each source and optional feature of this OS. Takes up to a second.
///
/// ```
/// for check in cpuscope::diagnose() {
///     println!("{}: {}", check.name(), check.detail());
/// }
/// ```
pub fn diagnose() -> Vec<Check> {
    NATIVE.checks()
}

/// The number of logical CPUs online: what percent of machine is relative to.
///
/// ```
/// assert!(cpuscope::cpu_count() >= 1);
/// ```
pub fn cpu_count() -> u32 {
    NATIVE.cpus()
}

//! Running a test in namespaces of its own.

use std::process::Command;

use super::{Finish, Outcome};

/// Runs the calling test again as PID 1 of new PID and mount namespaces, and `test` only there.
/// It can then choose PIDs and change `/proc` without touching the machine's.
pub fn in_own_namespaces<Test: FnOnce()>(test: Test) {
    const INSIDE: &str = "CPUSCOPE_TEST_INSIDE_NAMESPACES";
    if std::env::var_os(INSIDE).is_some() {
        assert_eq!(std::process::id(), 1);
        return test();
    }
    let path = std::any::type_name::<Test>().trim_end_matches("::{{closure}}");
    let mut unshare = Command::new("unshare");
    unshare.args(["--pid", "--kill-child", "--mount-proc"]).arg(std::env::current_exe().unwrap());
    unshare.args(["--ignored", "--exact", path.split_once("::").unwrap().1]).env(INSIDE, "1");
    let Outcome { status, stdout, stderr } = unshare.finish();
    assert!(status == Some(0) && stdout.contains(" 1 passed"), "{stdout}{stderr}");
}

/// Within [`in_own_namespaces`]: makes the next process take the first free PID from `pid` on.
pub fn give_out_next(pid: u32) {
    assert_eq!(std::process::id(), 1, "the machine's own PIDs are not for tests to choose");
    std::fs::write("/proc/sys/kernel/ns_last_pid", (pid - 1).to_string()).unwrap();
}

//! `workload STEP...`: a bounded load that reports its own CPU time.
//!
//! ```text
//! workload burn 300 report                                  0.3 s of CPU, then the truth
//! workload thread a [ spin 5000 ] spin 5000                 two busy threads for 5 s
//! workload pin 1 duty 37 10 5000                            37% of CPU 1, with a log
//! workload repeat 200 [ child [ burn 5 ] wait ] report      churn
//! workload child [ burn 500 ] wait sleep 1000               a long child that exits midway
//! workload daemon [ burn 300 report ]                       a double fork
//! workload ignore-sigchld repeat 50 [ child [ burn 5 report ] sleep 10 ]
//! workload thread worker [ spin 5000 ] exit-thread          the main thread exits first
//! workload child [ report ] sleep 5000                      a zombie
//! workload repeat 1000 [ child [ sleep 9000 ] ] report wait
//! workload name a)%20R%201%20(b%0A%FF spin 1000             a hostile name
//! workload refuse perf user 65534 exec cpuscope doctor
//! ```
//!
//! Steps run in order. Times are in milliseconds and may have a fraction. Each bracket is a word
//! of its own. In a NAME, `%XX` stands for a byte.
//!
//! | step | what it does |
//! | --- | --- |
//! | `burn MS` | uses that much of this thread's CPU time, in user mode |
//! | `burn-kernel MS` | the same, mostly in the kernel |
//! | `spin MS`, `sleep MS` | stays busy, or idle, for that long on the wall clock |
//! | `duty PERCENT PERIOD MS` | spins for PERCENT of each PERIOD, then prints the `ran` lines |
//! | `hold MEGABYTES` | makes that much more memory resident |
//! | `report` | prints a `report` line |
//! | `obey` | prints a `done` line, then runs each line of stdin as steps and prints another |
//! | `repeat N [ STEPS ]` | runs the steps N times |
//! | `thread NAME [ STEPS ]`, `join` | starts a thread; waits for those that this one started |
//! | `child [ STEPS ]`, `wait` | starts a child; waits for those that this thread started |
//! | `orphan [ STEPS ]` | starts a grandchild whose parent exits at once and is waited for |
//! | `daemon [ STEPS ]` | the same, in a new session on Unix |
//! | `name NAME` | names this thread. On Linux the main thread's name is the process's |
//! | `pin CPU` | keeps this thread, and on Linux what it starts, on one CPU. Not on macOS |
//! | `exit CODE`, `exit-thread` | ends the process; ends this thread alone (not on macOS) |
//! | `limit MS` | sets how long this process and each later child may live. The default is 2 minutes |
//! | `ignore-sigchld`, `no-child-wait` | Unix: has the kernel reap children, by `SIG_IGN` or `SA_NOCLDWAIT` |
//! | `user ID` | Unix, as root: takes that user and group id |
//! | `private` | Linux: may not be inspected even by its own user, like a setuid program |
//! | `refuse perf`, `refuse pidfd`, `refuse clocks` | Linux: fails `perf_event_open`, `pidfd_open` or reads of a PID's CPU clock from here on, by seccomp |
//! | `exec COMMAND...` | becomes the command, with no time limit. On Windows, runs it and exits likewise |
//!
//! Linux has more ways to start and end processes. `wait` and `kill` apply to the children of the
//! first four. `clone`, `sibling`, `pid-namespace` and `sandbox` bypass the C library, so the
//! process must have only one thread.
//!
//! | step | what it does |
//! | --- | --- |
//! | `spawn [ STEPS ]` | starts a child with `posix_spawn` |
//! | `vfork MS [ STEPS ]` | starts a child that burns MS in its parent's memory, and then calls `exec` |
//! | `clone SIGNAL [ STEPS ]` | starts a child whose exit sends the signal of that number, or none for 0 |
//! | `pid-namespace [ STEPS ]` | starts a child as the init of a new PID namespace. Only root can nest them |
//! | `sibling [ STEPS ]` | starts a child of this process's parent, with `CLONE_PARENT` |
//! | `sandbox [ STEPS ]` | as bubblewrap does: runs the steps under a new init, and goes on without waiting for that init |
//! | `reexec FILE [ STEPS ]` | becomes the copy of the load called FILE in this executable's directory, or itself for `self` |
//! | `nice VALUE` | sets this thread's nice value |
//! | `setsid`, `subreaper` | starts a session; adopts orphaned descendants |
//! | `heed-sigchld` | undoes `ignore-sigchld` and `no-child-wait`, which children inherit |
//! | `kill` | sends SIGKILL to the children that this thread started |
//! | `wait-all` | waits until the process has no children, adopted ones included |
//!
//! The process exits after its last step, or when `obey` has read all of stdin, whatever its other
//! threads are doing. A step that fails ends it with status 99.
//!
//! ```text
//! report pid=7 at_ns=… cpu_ns=… user_ns=… system_ns=… children_ns=…
//! ran start_ns=… end_ns=… cpu_start_ns=… cpu_end_ns=…
//! paused start_ns=… end_ns=…
//! ```
//!
//! A `done` line has the keys of a `report`. `at_ns`, `start_ns` and `end_ns` are on the monotonic
//! clock. `cpu_ns` is the whole process's own time. `children_ns` is that of the descendants that
//! were waited for; Windows has no such figure, so there it is left out. A `ran` line is one burst
//! of `duty`, with the process's CPU time at both ends, and a `paused` line is a stretch within
//! one for which it had no CPU.

fn main() {
    workload::run_and_exit(std::env::args_os().skip(1).collect())
}

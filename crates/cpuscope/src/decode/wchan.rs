//! What a Linux thread waits for, from its state and the kernel function that it sleeps in.

use crate::model::blocked::{Cause, ThreadState};

/// Parts of the names in `wchan`. The names change between kernels, and with what the compiler
/// inlines, so each entry stands for a family. The first that matches counts.
const FAMILIES: &[(Cause, &[&str])] = &[
    (Cause::Stopped, &["refrigerator", "freezer_trap", "signal_stop", "ptrace_stop", "get_signal"]),
    (Cause::Lock, &["futex", "rt_mutex", "semtimedop"]),
    (Cause::Lock, FILE_LOCKS),
    (
        Cause::Memory,
        &["mem_cgroup", "reclaim", "try_to_free", "shrink_", "swap", "congestion_wait", "oom_"],
    ),
    (
        Cause::Output,
        &["pipe_write", "sock_alloc_send", "sk_stream_wait", "unix_wait_for_peer", "msgsnd"],
    ),
    (Cause::Child, &["wait4", "waitid", "vfork", "kernel_clone", "do_fork"]),
    (Cause::Timer, &["nanosleep"]),
    (
        Cause::Input,
        &[
            "poll",
            "epoll",
            "ppoll",
            "select",
            "pipe_",
            "fifo_open",
            "wait_for_partner",
            "unix_",
            "sk_wait",
            "skb_",
            "sock_",
            "inet_",
            "tcp_",
            "netlink_",
            "wait_woken",
            "tty_",
            "eventfd",
            "inotify",
            "signalfd",
            "msgrcv",
            "wq_sleep",
        ],
    ),
    (Cause::Disk, &["read_events", "io_getevents", "request_wait_answer"]),
];

const FILE_LOCKS: &[&str] = &["flock", "locks_", "lock_inode_wait", "setlk"];

/// Sleeps that are the same for reading and for writing, so that only the system call tells which.
const EITHER_DIRECTION: &[&str] = &["wait_woken", "pipe_wait"];

/// Uninterruptible sleeps that are for a lock of the kernel's, or for its housekeeping.
const NOT_STORAGE: &[&str] =
    &["rcu", "mmap", "madvise", "mprotect", "rtnl", "cgroup", "de_thread", "coredump", "msleep"];

/// Uninterruptible sleeps for the lock on a process's memory map.
const MEMORY_MAP: &[&str] = &[
    "munmap",
    "mremap",
    "sys_brk",
    "user_addr_fault",
    "lock_mm_and",
    "vma_",
    "exit_mm",
    "dup_mm",
    "mm_populate",
];

/// Sleeps that become uninterruptible only when the version 1 freezer catches a thread in them.
const FROZEN_IN_PLACE: &[&str] = &["futex_wait", "futex_do_wait", "nanosleep", "sigtimedwait"];

/// Whether a thread with this letter in its `stat` file is asleep, so that `wchan` may say more.
pub(crate) fn is_asleep(letter: u8) -> bool {
    matches!(letter, b'S' | b'D')
}

pub(crate) fn hides_direction(wchan: &str) -> bool {
    EITHER_DIRECTION.contains(&wchan)
}

pub(crate) fn is_epoll(wchan: &str) -> bool {
    wchan.contains("ep_poll") || wchan.contains("epoll")
}

/// The state of a thread in one of the sleeps that idle threads are nearly always in. Without the
/// letter, this misses that the version 1 freezer has caught the thread there.
pub(crate) fn common_sleep(wchan: &str) -> Option<ThreadState> {
    if wchan.starts_with("futex_") {
        Some(ThreadState::Blocked(Cause::Lock))
    } else if wchan.ends_with("nanosleep") {
        Some(ThreadState::Blocked(Cause::Timer))
    } else {
        (is_epoll(wchan) || wchan.starts_with("poll_"))
            .then_some(ThreadState::Blocked(Cause::Input))
    }
}

/// `wchan` is `0` or empty where the kernel does not tell.
pub(crate) fn state(letter: u8, wchan: &str) -> ThreadState {
    let is_any_of = |parts: &[&str]| parts.iter().any(|part| wchan.contains(part));
    let cause = match (letter, family(wchan)) {
        (b'R', _) => return ThreadState::Runnable,
        (b'Z' | b'X' | b'x', _) => return ThreadState::Ended,
        (b'T' | b't', _) => Cause::Stopped,
        (b'S', _) if matches!(wchan, "" | "0") => return ThreadState::Unreadable,
        (b'S', Some(Cause::Lock)) if is_any_of(FILE_LOCKS) => return ThreadState::FileLock,
        (b'S', Some(cause)) => cause,
        (b'D', _) if is_any_of(FROZEN_IN_PLACE) => Cause::Stopped,
        (b'D', Some(cause @ (Cause::Stopped | Cause::Child | Cause::Memory))) => cause,
        (b'D', Some(Cause::Input | Cause::Output | Cause::Lock)) => Cause::Other,
        (b'D', _) if is_any_of(NOT_STORAGE) || is_any_of(MEMORY_MAP) => Cause::Other,
        // Each file system and driver has names of its own, and often there is none.
        (b'D', _) => Cause::Disk,
        _ => Cause::Other,
    };
    ThreadState::Blocked(cause)
}

fn family(wchan: &str) -> Option<Cause> {
    // The compiler adds suffixes such as `.constprop.0`.
    let name = wchan.split('.').next().unwrap_or_default();
    // This name is the start of others, which have nothing to do with children.
    if name == "do_wait" {
        return Some(Cause::Child);
    }
    // `blocks_` must not pass for `locks_`, so a part counts only at the start of a word.
    let has =
        |part: &&str| name.match_indices(part).any(|(at, _)| at == 0 || name[..at].ends_with('_'));
    FAMILIES.iter().find(|(_, parts)| parts.iter().any(has)).map(|&(cause, _)| cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(letter: u8, cause: Cause, names: &str) {
        for name in names.split_whitespace() {
            assert_eq!(state(letter, name), ThreadState::Blocked(cause), "{name}");
        }
    }

    #[test]
    fn each_family_has_the_names_of_old_and_new_kernels() {
        check(b'S', Cause::Lock, "futex_wait_queue_me futex_wait_queue futex_do_wait __futex_wait");
        check(b'S', Cause::Lock, "do_semtimedop __do_semtimedop");
        for name in ["locks_lock_inode_wait", "fcntl_setlk", "flock_lock_inode_wait"] {
            assert_eq!(state(b'S', name), ThreadState::FileLock);
        }
        check(
            b'S',
            Cause::Output,
            "pipe_write anon_pipe_write sock_alloc_send_pskb sk_stream_wait_memory",
        );
        check(b'D', Cause::Memory, "mem_cgroup_handle_over_high __mem_cgroup_handle_over_high");
        check(b'D', Cause::Memory, "reclaim_throttle swap_read_folio shrink_inactive_list");
        check(b'S', Cause::Input, "pipe_wait pipe_read anon_pipe_read wait_woken");
        check(b'S', Cause::Input, "ep_poll do_epoll_wait do_select do_sys_poll inet_csk_accept");
        check(b'S', Cause::Input, "poll_schedule_timeout.constprop.0 core_sys_select sk_wait_data");
        check(b'S', Cause::Input, "unix_stream_read_generic unix_stream_data_wait n_tty_read");
        check(b'S', Cause::Input, "__skb_wait_for_more_packets");
        check(b'S', Cause::Child, "do_wait kernel_wait4 __do_sys_waitid");
        check(b'D', Cause::Child, "_do_fork kernel_clone wait_for_vfork_done");
        check(b'S', Cause::Timer, "hrtimer_nanosleep do_nanosleep __x64_sys_clock_nanosleep");
        check(b'S', Cause::Stopped, "do_freezer_trap get_signal");
        check(b'D', Cause::Stopped, "__refrigerator hrtimer_nanosleep futex_wait_queue");
        check(b'T', Cause::Stopped, "do_signal_stop 0");
        check(b'D', Cause::Disk, "0 jbd2_log_wait_commit wait_on_page_bit folio_wait_bit_common");
        check(b'D', Cause::Disk, "submit_bio_wait xlog_wait_on_iclog __block_write_begin_int");
    }

    #[test]
    fn what_is_not_known_is_not_guessed() {
        check(b'S', Cause::Other, "do_sigtimedwait __ia32_sys_pause do_wait_intr_irq sigsuspend");
        check(b'D', Cause::Other, "synchronize_rcu_normal vm_mmap_pgoff pipe_write");
        check(b'D', Cause::Other, "__vm_munmap do_user_addr_fault __do_sys_brk __vma_start_write");
        check(b'I', Cause::Other, "worker_thread");
        assert_eq!(state(b'S', "0"), ThreadState::Unreadable);
        assert_eq!(state(b'R', "futex_wait_queue"), ThreadState::Runnable);
    }
}

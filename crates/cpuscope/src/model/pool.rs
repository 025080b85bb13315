//! The name of the pool that a thread belongs to.

/// A longer number within a name is more likely a port than the number of a thread.
const MOST_INNER_DIGITS: usize = 3;

/// `name` with `*` for its numbering. If the kernel may have cut it short, it ends in `…`, unless
/// it ends in the numbering, which may as well be whole.
///
/// A thread that has the name of its process's `main_thread` has only inherited it, so the digit
/// in `python3` is no numbering.
pub(crate) fn pool_name(name: &str, main_thread: Option<&str>, may_be_cut: bool) -> String {
    let mut pool = name.to_owned();
    if main_thread != Some(name)
        && let Some(digits) = numbering(name, may_be_cut)
    {
        pool.replace_range(digits, "*");
    }
    if may_be_cut && !pool.ends_with('*') {
        pool.push('…');
    }
    pool
}

/// The last number in `name`, if it ends the name or is a short word of its own.
fn numbering(name: &str, may_be_cut: bool) -> Option<std::ops::Range<usize>> {
    let end = name.rfind(|c: char| c.is_ascii_digit())? + 1;
    let start = name[..end].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let (before, after) = (&name[..start], &name[end..]);
    let is_word =
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
    // In `pool-12-thread-`, the number of the thread is what was cut off.
    let numbering_was_cut = may_be_cut && after.ends_with(['-', '_', '#', ' ']);
    let is_inner_numbering = is_word && end - start <= MOST_INNER_DIGITS && !numbering_was_cut;
    (after.is_empty() || is_inner_numbering).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_real_runtimes() {
        for (name, pool) in [
            ("http-nio-8080-exec-12", "http-nio-8080-exec-*"),
            ("http-nio-8080-e", "http-nio-8080-e…"),
            ("pool-1-thread-3", "pool-1-thread-*"),
            ("pool-12-thread-", "pool-12-thread-…"),
            ("GC Thread#0", "GC Thread#*"),
            ("G1 Service", "G1 Service"),
            ("C2 CompilerThre", "C2 CompilerThre…"),
            ("tokio-runtime-w", "tokio-runtime-w…"),
            ("Thread-7 (run)", "Thread-* (run)"),
            ("Thread-12 (work", "Thread-* (work…"),
            ("worker17", "worker*"),
            ("größe-2", "größe-*"),
            ("python3", "python3"),
            ("", ""),
        ] {
            assert_eq!(pool_name(name, Some("python3"), name.len() == 15), pool);
        }
    }
}

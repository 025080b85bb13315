//! The file `/proc/locks`, in which each lock is followed by those who wait for it, marked `->`.

/// The process that took the lock that `waiter` waits for. A lock that belongs to an open file
/// description has no process.
pub(crate) fn holder(locks: &str, waiter: u32) -> Option<u32> {
    let mut holder = None;
    for line in locks.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            [_, "->", _, _, _, pid, ..] if pid.parse() == Ok(waiter) => return holder,
            [_, "->", ..] => {}
            [_, _, _, _, pid, ..] => holder = pid.parse().ok().filter(|&pid| pid != 0),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_waiter_waits_for_the_lock_above_it() {
        let locks = "1: POSIX  ADVISORY  WRITE 10 fe:00:7 0 EOF\n\
                     2: FLOCK  ADVISORY  WRITE 20 fe:00:8 0 EOF\n\
                     2: -> FLOCK  ADVISORY  WRITE 21 fe:00:8 0 EOF\n\
                     2:  -> FLOCK  ADVISORY  WRITE 22 fe:00:8 0 EOF\n\
                     3: OFDLCK ADVISORY  WRITE -1 fe:00:9 0 EOF\n\
                     3: -> POSIX  ADVISORY  WRITE 31 fe:00:9 0 EOF\n";
        let holders = [21, 22, 31, 10].map(|waiter| super::holder(locks, waiter));
        assert_eq!(holders, [Some(20), Some(20), None, None]);
    }
}

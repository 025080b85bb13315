use super::*;

/// One second, with the given CPU and waiting time, of threads that all ran.
fn second(cpu_s: f64, waiting_s: f64, asleep: &[(Cause, f64)]) -> Why {
    let mut blocked = Causes::default();
    for &(cause, thread_s) in asleep {
        blocked[cause] = thread_s;
    }
    Why {
        window_s: 1.0,
        cpu_s,
        waiting_s: Some(waiting_s),
        blocked_s: Some(blocked),
        complete: true,
        ..Why::default()
    }
}

fn never_ran(why: Why) -> Why {
    Why { idle_s: why.blocked_s.unwrap(), ..why }
}

fn say(why: Why) -> String {
    why.sentence().unwrap()
}

#[test]
fn the_cause_that_matters_is_named_alone() {
    let writer = second(0.3, 0.06, &[(Cause::Disk, 0.55), (Cause::Timer, 0.09)]);
    assert_eq!(say(writer), "in disk wait 55% of the time");
    let both = second(0.2, 0.3, &[(Cause::Disk, 0.5)]);
    assert_eq!(say(both), "in disk wait 50% of the time; waiting for a CPU 30% of the time");
    assert_eq!(say(never_ran(second(0.0, 0.0, &[(Cause::Stopped, 4.0)]))), "stopped");
    assert_eq!(say(second(0.4, 0.0, &[(Cause::Stopped, 0.6)])), "stopped 60% of the time");
}

#[test]
fn sleeping_threads_are_part_of_the_base() {
    let server = second(0.3, 1.7, &[(Cause::Input, 30.0)]);
    assert_eq!(say(server), "on average 1.70 of 32 threads were waiting for a CPU");
    let sleep_unknown = Why { blocked_s: None, ..server };
    assert_eq!(say(sleep_unknown), "on average 1.70 threads were waiting for a CPU");
}

#[test]
fn throttling_is_told_from_waiting() {
    let why = Why { throttled_s: Some(0.79), quota_cores: Some(0.2), ..second(0.2, 0.01, &[]) };
    assert_eq!(say(why), "at its 0.2-CPU quota, throttled 79% of the time");
    let partly_seen = Why { complete: false, ..second(0.1, 0.309, &[]) };
    assert_eq!(say(partly_seen), "waiting for a CPU at least 30% of the time");
}

#[test]
fn only_threads_that_share_the_work_are_held_back_by_a_lock() {
    let locked = second(1.0, 0.2, &[(Cause::Lock, 6.8)]);
    assert_eq!(
        say(Why { busiest_thread_s: Some(0.15), ..locked }),
        "8 threads take turns on one core, and wait on a lock for 85% of their time"
    );
    let calm = second(1.0, 0.0, &[(Cause::Lock, 7.0)]);
    assert_eq!(say(never_ran(calm)), "not held back");
    assert_eq!(
        say(Why { busiest_thread_s: Some(0.99), ..calm }),
        "not held back; its busiest thread uses a whole core"
    );
    let alone = never_ran(second(0.0, 0.0, &[(Cause::Lock, 1.0)]));
    assert_eq!(say(alone), "waiting on a lock 100% of the time");
}

#[test]
fn a_lock_is_not_denied_because_other_threads_wait_for_input() {
    let server = second(0.97, 0.0, &[(Cause::Lock, 1.5), (Cause::Input, 2.53)]);
    assert_eq!(
        say(Why { busiest_thread_s: Some(0.25), ..server }),
        "a lock may be holding it to one core: \
         on average 1.50 of 5 threads were waiting on a lock, or for work"
    );
    for unhindered in [Why { busiest_thread_s: Some(0.95), ..server }, Why { cpu_s: 1.8, ..server }]
    {
        assert!(say(unhindered).starts_with("not held back"), "{unhindered:?}");
    }
    let coming_and_going = second(1.0, 0.0, &[(Cause::Lock, 2.5)]);
    assert!(say(coming_and_going).starts_with("on average 3.5 threads use"));
}

#[test]
fn a_lock_whose_holder_sleeps_is_not_idleness() {
    let locked = second(0.005, 0.0, &[(Cause::Lock, 7.0), (Cause::Timer, 0.995)]);
    assert_eq!(
        say(locked),
        "8 threads wait on a lock, or for work, 88% of their time, while one is sleeping on a timer"
    );
    assert_eq!(say(never_ran(locked)), "idle: sleeping on a timer");
    let server = second(0.005, 0.0, &[(Cause::Lock, 7.0), (Cause::Input, 0.995)]);
    assert_eq!(say(server), "idle: waiting for input");
}

#[test]
fn idleness_is_no_bottleneck() {
    let pool = never_ran(second(0.0, 0.0, &[(Cause::Lock, 40.0), (Cause::Input, 1.0)]));
    assert_eq!((say(pool).as_str(), pool.is_held_back()), ("idle: waiting for input", false));
    let light = second(0.2, 0.0, &[(Cause::Input, 0.8)]);
    assert_eq!(say(light), "not held back; waiting for input 80% of the time");
}

#[test]
fn what_was_not_measured_is_not_denied() {
    let hidden = Why { unreadable_s: 0.8, ..second(0.2, 0.0, &[(Cause::Other, 0.8)]) };
    assert_eq!(
        say(hidden),
        "asleep 80% of the time; to see what for, measure as its user or as root"
    );
    let busy = second(1.0, 0.0, &[]);
    assert_eq!(say(Why { blocked_s: None, ..busy }), "not waiting for a CPU");
    assert_eq!(say(Why { waiting_s: None, throttled_s: Some(0.0), ..busy }), "not throttled");
    assert_eq!(Why { waiting_s: None, blocked_s: None, ..busy }.sentence(), None);
}

//! Each rule on made-up evidence of a sick program, and of its healthy twin.

use crate::model::evidence::{
    Activity::{self, *},
    BlindSpot, Cpus, Culprit, Evidence, HotThread, MemoryStrain, Pool, Runtime, Times, Turns, Who,
};

const MS: u64 = 1000;

/// One second of a pool of `threads`, which spent these milliseconds between them.
fn second_of(threads: u32, milliseconds: &[(Activity, u64)]) -> Evidence {
    let mut us = Times::default();
    milliseconds.iter().for_each(|&(activity, time)| us.book(activity, time * MS));
    let each = |time: u64| time / u64::from(threads);
    let thread = HotThread {
        pid: 7,
        tid: 26,
        name: "app".into(),
        runtime: Runtime::Java,
        running_us: each(us.of(Running)),
        runnable_us: each(us.runnable()),
        wakeups: 0,
    };
    Evidence {
        window_us: 1000 * MS,
        cpu_us: us.of(Running),
        working_us: us.clone(),
        pools: vec![Pool { name: "app".into(), threads, us }],
        threads: vec![thread],
        cpus: Cpus { allowed: 4, online: 4, ..Cpus::default() },
        ..Evidence::default()
    }
}

fn blaming(mut evidence: Evidence, activity: Activity, ms: u64, is_member: bool) -> Evidence {
    let who = Who { name: Some("db".into()), pid: Some(812), address: None };
    evidence.culprits.push(Culprit {
        activity,
        who,
        is_member,
        us: ms * MS,
        looks: ms as u32 / 10,
        has_children: false,
    });
    evidence.socket_looks = 100;
    evidence
}

fn kinds(evidence: &Evidence) -> String {
    let names: Vec<&str> = evidence.findings().iter().map(|it| it.kind().name()).collect();
    names.join(" ")
}

fn first_text(evidence: &Evidence) -> String {
    evidence.findings()[0].text().to_owned()
}

#[test]
fn the_same_sums_are_serial_only_if_some_thread_is_always_runnable() {
    let with_samples = |samples: [u32; 3]| {
        let turns = Turns {
            pid: 7,
            pool: "app".into(),
            threads: 8,
            running_us: 950 * MS,
            lock_us: 7050 * MS,
            samples,
            runnable: u64::from(samples[1] + 2 * samples[2]),
            ..Turns::default()
        };
        Evidence { turns: vec![turns], ..second_of(8, &[(Running, 950), (Lock, 7050)]) }
    };
    assert_eq!(kinds(&with_samples([1, 92, 7])), "serial");
    assert_eq!(kinds(&with_samples([36, 41, 23])), "");
    assert_eq!(kinds(&with_samples([0, 5, 0])), "");
}

#[test]
fn a_busy_thread_is_named_with_its_profiler_and_the_kernel_comes_first() {
    let busy = second_of(1, &[(Running, 990), (Waiting, 10)]);
    assert_eq!(kinds(&busy), "busy");
    assert_eq!(busy.findings()[0].next(), Some("jstack 7 | grep -E -A 20 'nid=(0x1a|26) '"));
    let faulting = Evidence { system_us: 800 * MS, minor_faults: 412_345, ..busy };
    assert_eq!(kinds(&faulting), "kernel");
    assert!(first_text(&faulting).contains("410,000 page faults a second"));
    assert_eq!(kinds(&second_of(4, &[(Running, 1500), (Input, 2500)])), "");
}

#[test]
fn a_peer_is_blamed_only_if_it_takes_far_longer_than_the_target_s_own_work() {
    let slow = second_of(4, &[(Running, 200), (Reply, 3100), (Input, 700)]);
    let slow = Evidence { queued_us: 14_000 * MS, ..blaming(slow, Reply, 990, false) };
    assert_eq!(kinds(&slow), "peer");
    assert!(first_text(&slow).ends_with("78% of the time, and 14 of its own clients are waiting."));
    assert_eq!(slow.findings()[0].next(), Some("cpuscope why 812"));
    assert_eq!(
        kinds(&Evidence {
            socket_looks: 2,
            culprits: vec![Culprit { looks: 2, ..slow.culprits[0].clone() }],
            ..slow
        }),
        ""
    );
    let fast = second_of(4, &[(Running, 600), (Reply, 500), (Input, 2900)]);
    assert_eq!(kinds(&blaming(fast, Reply, 450, false)), "");
}

#[test]
fn a_full_pipe_within_a_busy_pipeline_is_no_finding() {
    assert_eq!(kinds(&blaming(second_of(1, &[(Output, 1000)]), Output, 1000, true)), "output");
    let pipeline = second_of(2, &[(Running, 1000), (Output, 1000)]);
    assert_eq!(kinds(&blaming(pipeline.clone(), Output, 1000, true)), "");
    assert_eq!(kinds(&blaming(pipeline, Output, 1000, false)), "output");
}

#[test]
fn disk_wait_is_memory_only_if_pages_come_back_in() {
    let strain =
        MemoryStrain { cgroup: "app".into(), limit_bytes: 16 << 20, hits: 90, pressure_us: 0 };
    let streaming =
        Evidence { memory: Some(strain), ..second_of(1, &[(Running, 100), (Disk, 900)]) };
    assert_eq!(kinds(&streaming), "disk");
    let thrashing = Evidence { major_faults: 900, ..streaming };
    assert_eq!(kinds(&thrashing), "memory");
    assert!(first_text(&thrashing).starts_with("The 16 MiB memory limit of app"));
}

#[test]
fn waiting_for_a_cpu_has_its_reason() {
    let starved = blaming(second_of(1, &[(Running, 300), (Waiting, 700)]), Waiting, 3700, false);
    assert!(first_text(&starved).ends_with("db [812] had the CPUs."));
    let with_cpus = |cpus, evidence: &Evidence| first_text(&Evidence { cpus, ..evidence.clone() });
    assert!(with_cpus(Cpus { nice: 19, ..starved.cpus }, &starved).contains("nice 19"));
    let crowded = second_of(4, &[(Running, 1000), (Waiting, 3000)]);
    assert!(with_cpus(Cpus { allowed: 1, ..crowded.cpus }, &crowded).contains("only 1 of 4 CPUs"));
    let one_cpu = Cpus { allowed: 1, online: 1, ..Cpus::default() };
    assert!(with_cpus(one_cpu, &crowded).contains("4 of its own threads compete for 1 CPU"));
    let stolen = Cpus { stolen_us: 1600 * MS, ..crowded.cpus };
    assert!(with_cpus(stolen, &second_of(1, &[(Running, 600), (Other, 400)])).contains("40%"));
}

#[test]
fn idle_is_not_said_in_doubt() {
    let asleep = second_of(2, &[(Running, 5), (Input, 995), (Lock, 1000)]);
    assert_eq!(kinds(&asleep), "idle");
    assert_eq!(kinds(&Evidence { wakeups: 900, ..asleep.clone() }), "wakeups");
    for doubtful in [
        Evidence { blind_spot: Some(BlindSpot::OtherNetwork), ..asleep.clone() },
        Evidence { queued_us: 5000 * MS, ..asleep.clone() },
        blaming(asleep, Input, 1000, false),
    ] {
        assert_eq!((kinds(&doubtful), doubtful.remarks().len()), (String::new(), 1));
    }
}

#[test]
fn a_sleeper_is_described_and_not_said_to_wait_for_work() {
    let text = |activity| first_text(&second_of(1, &[(activity, 1000)]));
    assert_eq!(text(Lock), "It uses little CPU, and is mostly waiting for work or a lock.");
    assert_eq!(text(Timer), "It uses little CPU, and is mostly in timed sleep.");
}

#[test]
fn traffic_explains_wakeups_and_a_slow_download_is_not_idle() {
    let woken = Evidence { wakeups: 400, ..second_of(1, &[(Running, 10), (Input, 990)]) };
    assert_eq!(kinds(&woken), "wakeups");
    assert_eq!(kinds(&Evidence { segments_from_clients: 400, ..woken.clone() }), "idle");
    let download = Evidence { segments_from_peers: 5, ..woken };
    assert_eq!((kinds(&download), download.remarks().len()), (String::new(), 1));
}

#[test]
fn a_peer_with_no_queue_behind_it_may_be_a_long_poll() {
    assert_eq!(
        first_text(&blaming(second_of(1, &[(Reply, 1000)]), Reply, 1000, false)),
        "It awaited replies from db [812] 100% of the time: a slow peer, or a long poll for work."
    );
}

#[test]
fn a_silent_peer_is_offered_as_the_next_step_and_is_silent_only_until_it_answers() {
    let mut hung = blaming(second_of(1, &[(Input, 1000)]), Input, 1000, false);
    hung.culprits[0].who.address = Some("127.0.0.1:80".into());
    let remark = hung.remarks().remove(0);
    assert!(remark.contains("has not answered") && remark.ends_with("cpuscope why 812"));
    let ended = Evidence { has_ended: true, ..hung.clone() };
    hung.culprits.push(Culprit { activity: Reply, us: MS, ..hung.culprits[0].clone() });
    for answered in [hung, ended] {
        assert!(answered.remarks()[0].starts_with("For much of the time it had no answer"));
    }
}

#[test]
fn a_reader_with_children_is_not_blamed_alone() {
    let mut blocked = blaming(second_of(1, &[(Output, 1000)]), Output, 1000, false);
    blocked.culprits[0].has_children = true;
    assert!(first_text(&blocked).ends_with("db [812] or a child of it does not keep up."));
}

#[test]
fn evidence_in_parts_gives_the_findings_of_the_whole() {
    let parts = [&[(Running, 100), (FileLock, 900)], &[(Running, 300), (FileLock, 700)]];
    let mut total = Evidence::default();
    for part in parts {
        total.add_later(&blaming(second_of(1, part), FileLock, part[1].1, false));
    }
    let whole = blaming(second_of(1, &[(Running, 200), (FileLock, 800)]), FileLock, 800, false);
    assert_eq!((kinds(&total), total.findings()), ("lock".into(), whole.findings()));
    assert_eq!(total.pools()[0].shares(), [("waiting for a file lock", 0.8), ("running", 0.2)]);
}

//! `--size` and `--quota`.

use super::*;

const MIB: u64 = 1 << 20;

/// A recording of `watch --tree`.
fn recording(lines: impl IntoIterator<Item = Value>) -> String {
    let start = with(start(), json!({"trees": ["app"]}));
    [start].into_iter().chain(lines).map(|line| format!("{line}\n")).collect()
}

/// A recording at 100 ms of one process of 80 MiB, with `changes` made to each reading.
fn service(cpu_ms: &[u32], changes: Value) -> String {
    let readings = (1..).zip(cpu_ms).map(|(tenth, &cpu_ms)| {
        let times = json!({"time": time(f64::from(tenth) / 10.0), "window_s": 0.1,
            "cpu_s": f64::from(cpu_ms) / 1e3, "rss_bytes": 80 * MIB, "peak_rss_bytes": 80 * MIB});
        with(with(reading(1, cpu_ms.into()), times), changes.clone())
    });
    recording(readings).replace(r#""interval_s":1.0"#, r#""interval_s":0.1"#)
}

fn bursts(changes: Value) -> String {
    service(&[79, 0, 0, 0, 0, 0, 0, 0, 0, 0].repeat(10), changes)
}

fn report(recording: &str, options: &str) -> String {
    Folder::with(&[("r", recording)]).report(&format!("r {options}")).ok()
}

fn sizing(recording: &str, options: &str) -> Value {
    serde_json::from_str(&report(recording, &format!("{options} --format json"))).unwrap()
}

#[test]
fn the_settings_come_first_and_agree_in_every_form() {
    let recording = bursts(json!({}));
    let text = report(&recording, "--size");
    assert!(
        text.starts_with("app: request 0.08 cores, and limit it to 0.99 cores and 100 MiB\n"),
        "{text}"
    );
    assert_lines(
        &text,
        &[
            "Kubernetes resources: {requests: {cpu: 80m, memory: 100Mi}, limits: {cpu: 990m, memory: 100Mi}}",
            "Docker --cpus 0.99 --memory 100m",
            "systemd CPUQuota=99% MemoryMax=100M",
        ],
    );
    assert!(text.lines().nth(1).unwrap().contains("leaves out tmpfs"), "{text}");
    assert!(!text.contains("may need more"), "{text}");
    assert!(report(&recording, "--size --format markdown").contains("`--cpus 0.99 --memory 100m`"));
    let expected = json!({"type": "sizing", "target": "app", "cpu_request_cores": 0.08,
        "cpu_limit_cores": 0.99, "memory_limit_bytes": 100 * MIB, "complete": true});
    assert_eq!(sizing(&recording, "--size"), expected);
}

#[test]
fn a_quota_throttles_each_burst_until_its_work_is_done() {
    let line = sizing(&bursts(json!({})), "--quota 200m");
    let told = ["periods", "throttled_periods", "longest_delay_s"].map(|key| line[key].as_f64());
    assert_eq!(told, [40.0, 30.0, 0.295].map(Some));
    let text = report(&bursts(json!({})), "--quota 0.2");
    assert!(
        text.starts_with("app: a quota of 0.2 cores would have throttled it in 30 of 40"),
        "{text}"
    );
}

#[test]
fn workers_that_peak_between_readings_are_taken_to_peak_together() {
    let row = json!({"name": "python", "cpu_s": 0.05, "count": 4});
    let workers = json!({"processes": 4, "rss_bytes": 400 * MIB, "pss_bytes": 400 * MIB,
        "peak_rss_bytes": 300 * MIB, "by": [row]});
    let limit = |changes: Value| {
        sizing(&service(&[50; 5], with(workers.clone(), changes)), "--size")["memory_limit_bytes"]
            .clone()
    };
    let with_peak = json!([with(row.clone(), json!({"peak_rss_bytes": 300 * MIB}))]);
    assert_eq!(limit(json!({"by": with_peak})), 500 * MIB);
    assert_eq!(limit(json!({"by": with_peak, "joint_peak_complete": false})), 1320 * MIB);
    // The row counts only the worker that ran, and the three that slept hold memory too.
    let one_awake = json!([with(with_peak[0].clone(), json!({"count": 1}))]);
    assert_eq!(limit(json!({"by": one_awake, "joint_peak_complete": false})), 770 * MIB);
    // An earlier release would not have marked the joint peak.
    assert_eq!(limit(json!({})), 1320 * MIB);
    assert_eq!(limit(json!({"by": with_peak, "cgroup_memory_bytes": 800 * MIB})), 1000 * MIB);
}

#[test]
fn pages_that_workers_shared_count_once_as_they_exit() {
    let row = json!({"name": "python", "cpu_s": 0.0, "count": 4, "peak_rss_bytes": 200 * MIB});
    let always = json!({"peak_rss_bytes": 200 * MIB, "joint_peak_complete": false, "by": [row]});
    let at = |second, processes, rss: u64, pss: u64| {
        let held = json!({"processes": processes, "rss_bytes": rss * MIB, "pss_bytes": pss * MIB});
        with(with(reading(second, 0.0), always.clone()), held)
    };
    let recording = recording([at(1, 4, 800, 240), at(2, 4, 200, 200), at(3, 0, 0, 0)]);
    assert_eq!(sizing(&recording, "--size")["memory_limit_bytes"], 300 * MIB);
}

#[test]
fn a_lower_bound_gives_no_memory_limit() {
    let at_its_limit = json!({"cgroup_memory_bytes": 99 * MIB, "memory_limit_bytes": 100 * MIB});
    for changes in [json!({"peak_rss_complete": false}), json!({"left_out_s": 0.1}), at_its_limit] {
        let recording = bursts(changes);
        assert!(sizing(&recording, "--size")["memory_limit_bytes"].is_null());
        let text = report(&recording, "--size");
        assert!(text.contains("It held at least") && !text.contains("--memory"), "{text}");
    }
}

#[test]
fn a_coarse_or_throttled_recording_says_so() {
    let coarse = recording((1..5).map(|second| reading(second, 30.0)));
    let throttled = service(&[50; 20], json!({"quota_cores": 0.5}));
    for (recording, words) in [(coarse, "too coarse"), (throttled, "itself throttled")] {
        let text = report(&recording, "--quota 1");
        assert!(text.lines().nth(1).unwrap().contains(words), "{text}");
        assert_eq!(sizing(&recording, "--size")["complete"], false);
    }
    assert_eq!(
        sizing(&service(&[20; 20], json!({"quota_cores": 0.5})), "--size")["complete"],
        true
    );
}

#[test]
fn bad_input_is_refused() {
    let recording = bursts(json!({}));
    let folder = Folder::with(&[("r", &recording), ("bare", &report(&recording, "--format json"))]);
    for quota in ["0", "-1", "5m", "NaN", "half"] {
        folder.report(&format!("r --quota {quota}")).refuses(2, &["500m"]);
    }
    folder.report("r --size --format csv").refuses(2, &["--format json"]);
    folder.report("bare --size").refuses(1, &["no readings"]);
}

#[test]
fn memory_is_sized_only_from_all_of_a_whole_tree() {
    let tree = bursts(json!({}));
    let alone = tree.replace(r#""trees":["app"]"#, r#""trees":[]"#);
    for (recording, options, remedy) in
        [(&alone, "--size", "watch --tree"), (&tree, "--size --from 2s", "--from")]
    {
        assert!(sizing(recording, options)["memory_limit_bytes"].is_null());
        let text = report(recording, options);
        assert!(text.lines().nth(1).unwrap().contains(remedy), "{text}");
    }
}

#[test]
fn a_run_that_was_killed_or_left_work_behind_gets_no_memory_limit() {
    let sized = |ending: Value| {
        let summary: Value =
            serde_json::from_str(&report(&bursts(json!({})), "--format json")).unwrap();
        let run = bursts(json!({})).replace(r#""trees":["app"]"#, r#""launched":true"#);
        let line = sizing(&format!("{run}{}\n", with(summary, ending)), "--size");
        (line["memory_limit_bytes"].as_u64(), line["complete"] == true)
    };
    assert_eq!(sized(json!({"exit_code": 0})), (Some(100 * MIB), true));
    assert_eq!(sized(json!({"exit_code": 137})), (None, false));
    assert_eq!(sized(json!({"exit_code": 0, "left_running": 1})), (None, false));
}

#[test]
fn an_idle_recording_gets_no_cpu_limit() {
    let idle = service(&[2, 0, 0, 0, 0, 0, 0, 0, 0, 0], json!({}));
    let line = sizing(&idle, "--size");
    assert!(line["cpu_limit_cores"].is_null() && line["complete"] == false, "{line}");
    let text = report(&idle, "--size");
    assert!(text.contains("real load") && !text.contains("CPUQuota"), "{text}");
}

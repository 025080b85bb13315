//! Spikes, parts of a recording, and the lists of `top`.

use super::*;

/// A steady database, with a backup from second 1020 to 1030, and cron for one second at 2500.
fn night() -> Folder {
    let line = |n: u32| match n {
        1021..=1030 => reading_by(n, &[("postgres", 1.0), ("gzip", 0.9)]),
        2501 => reading_by(n, &[("cron", 2.0), ("postgres", 1.0)]),
        _ => reading_by(n, &[("postgres", 0.9 + f64::from(n % 3) / 10.0)]),
    };
    Folder::with(&[("r", &recording((1..=3000).map(line)))])
}

#[test]
fn spikes_are_listed_by_size_with_who_rose() {
    let folder = night();
    let text = squeezed(&folder.report("r -o r.html").ok());
    assert_eq!(
        text[text.len() - 3..],
        [
            "largest spikes, UTC from start for peak who",
            "2026-01-01 00:17:00 17m 00s 10.0 s 190% gzip 9.00 s",
            "2026-01-01 00:41:40 41m 40s 1.00 s 300% cron 2.00 s",
        ]
    );
    assert!(folder.read("r.html").contains("gzip 9.00 s"));
}

#[test]
fn uncertainty_is_no_spike_and_a_gap_ends_one() {
    let doubtful = with(reading(9, 90.0), json!({"uncertainty_s": 0.7}));
    let quiet = (1..=8).map(|n| reading(n, 10.0));
    let lines = quiet.chain([doubtful, reading(10, 80.0), reading(20, 70.0)]);
    let text = squeezed(&Folder::with(&[("r", &recording(lines))]).report("r").ok());
    assert_eq!(
        text[text.len() - 2..],
        ["2026-01-01 00:00:09 9.00 s 1.00 s 80.0%", "2026-01-01 00:00:19 19.0 s 1.00 s 70.0%"]
    );
}

#[test]
fn a_machine_without_a_spike_is_said_to_have_none() {
    for last in [10.0, 90.0] {
        let percents = (1..).zip([10.0, 10.0, 10.0, 10.0, last]);
        let lines =
            percents.map(|(n, percent)| with(reading(n, percent), json!({"target": "machine"})));
        let text = Folder::with(&[("r", &recording(lines))]).report("r").ok();
        assert_eq!(text.contains("No spike stands out"), last == 10.0, "{text}");
    }
}

#[test]
fn a_part_is_chosen_by_durations_or_times() {
    let folder = night();
    for part in [
        "--from 17m --to 1030",
        "--from 00:17 --to 00:17:10",
        "--from 2026-01-01T01:17+01:00 --to 2026-01-01T00:17:10",
    ] {
        let summary = &folder.report(&format!("r {part} --format json")).summaries()[0];
        assert_eq!((&summary["duration_s"], &summary["cpu_s"]), (&json!(10.0), &json!(19.0)));
    }
    let text = folder.report("r --from 41m --to 42m -o r.html").ok();
    assert_lines(&text, &["2026-01-01 00:41:40 41m 40s 1.00 s 300% cron 2.00 s"]);
    assert_eq!(chart_of(&folder.read("r.html"))["span_s"], 60.0);
    assert_eq!(folder.report("r --to 2 --format csv").ok().lines().count(), 5);
    folder.report("r --from 2h").refuses(1, &["no readings in that part", "00:50:00 UTC"]);
}

#[test]
fn a_part_takes_nothing_from_the_summary_of_the_whole_but_its_doubt() {
    let readings = recording([reading(1, 50.0), reading(2, 100.0)]);
    let whole = summarise(&readings).summaries().remove(0);
    let stated = with(whole, json!({"exit_code": 0, "peak_rss_bytes": 1 << 30, "complete": false}));
    let folder = Folder::with(&[("r", &format!("{readings}{stated}\n"))]);
    let part = &folder.report("r --to 1 --format json").summaries()[0];
    let found = ["cpu_s", "peak_rss_bytes", "exit_code", "complete"].map(|key| part[key].clone());
    assert_eq!(found, [json!(0.5), json!(50 << 20), Value::Null, json!(false)]);
}

/// Two lists of `top`, in which the process with PID n uses n milliseconds.
fn lists(pids: u32, processes: u32) -> Folder {
    let listed = if processes > 1 { "tree" } else { "process" };
    let mut text = String::new();
    for second in 1..=2 {
        for pid in 1..=pids {
            let own = json!({"target": pid.to_string(), "pid": pid, "processes": processes, "listed": listed});
            text += &format!("{}\n", with(reading(second, f64::from(pid) / 10.0), own));
        }
    }
    Folder::with(&[("r", &text)])
}

#[test]
fn the_lists_of_top_give_one_ranking() {
    let text = lists(1500, 1).report("r --rows 3").ok();
    assert!(text.lines().count() < 20, "{text}");
    assert_lines(&text, &["app [1500] 3.00 s <1%"]);
    // 2 × (1 + … + 1500) ms.
    assert!(text.starts_with("the listed processes: 37m 32s of CPU"), "{text}");
    assert_eq!(lists(20, 1).report("r --format json").summaries().len(), 1);
}

#[test]
fn the_trees_of_top_are_ranked_and_not_added_up() {
    let text = squeezed(&lists(20, 2).report("r --rows 1").ok());
    assert_eq!(text, ["target CPU time mean", "app [20] 40.0 ms 2.0%", "(19 more)"]);
}

#[test]
fn the_answer_for_a_machine_is_whose_the_largest_spike_was() {
    let xz = json!({"name": "xz", "cpu_s": 1.0, "user": "ann", "unit": "backup.service",
        "started_by": "nightly.sh", "command": ["xz", "-9\u{1b}"]});
    let line = |n: u32| {
        let (percent, rows) = if n / 10 == 3 { (100.0, json!([xz])) } else { (0.0, json!([])) };
        with(reading(n, percent), json!({"target": "machine", "by": rows}))
    };
    let text = squeezed(&Folder::with(&[("r", &recording((1..=90).map(line)))]).report("r").ok());
    let answer = "The largest spike was xz (started by nightly.sh, user ann, in backup.service): \
        10.0 s of CPU in 10.0 s, from 2026-01-01 00:00:29 UTC.";
    assert_eq!(text[..2], [answer, r"Its command: xz -9\x1b"]);
    assert!(text[2].starts_with("machine: 10.0 s of CPU"), "{text:?}");
}

//! What `run` says by default, and what it keeps to itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::*;

const SECRET: &str = "--password=hunter2";

fn in_folder(folder: &tempfile::TempDir, arguments: &str) -> Command {
    let mut command = cpuscope(arguments);
    command.current_dir(folder.path());
    command
}

#[test]
#[ignore = "needs make and cc"]
fn the_summary_of_a_small_build_has_at_most_14_lines_and_3_marks() {
    let folder = tempfile::tempdir().unwrap();
    let function =
        |n| format!("int f{n}(int x) {{ int s = 0; while (x--) s += x * x % {n}; return s; }}\n");
    for file in 0..30 {
        let source: String = (2..14).map(function).collect();
        fs::write(folder.path().join(format!("{file}.c")), source).unwrap();
    }
    let rules = "CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n";
    fs::write(folder.path().join("Makefile"), rules).unwrap();
    let outcome = in_folder(&folder, "run --output summary -- make -s -j2").finish().exits(0);
    let text = fs::read_to_string(folder.path().join("summary")).unwrap();
    let marks: usize =
        ["~", ">", "about ", "at least "].map(|it| text.matches(it).count()).iter().sum();
    assert!(text.starts_with("make: ") && text.contains("cc1"), "{text}{outcome:?}");
    assert!(text.lines().count() <= 14 && marks <= 3, "{text}");
}

#[test]
fn the_arguments_of_the_command_are_kept_only_when_asked_for_and_then_in_private() {
    let folder = tempfile::tempdir().unwrap();
    let run = |options: &str| {
        let files = "--record r --force --format markdown --output md";
        let mut run = in_folder(&folder, &format!("run {options} {files} -- /bin/sh -c"));
        run.args(["sleep 0.05", SECRET]).finish().exits(0);
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        (json_lines(&read("r"))[0]["targets"][0].clone(), read("r") + &read("md"))
    };
    for (options, expected) in [("", "sh"), ("--name tests", "tests")] {
        let (label, all) = run(options);
        assert!(label == expected && !all.contains("hunter2"), "{all}");
    }
    // The files exist by now, with the usual mode.
    assert_eq!(run("--commands").0, format!("/bin/sh -c 'sleep 0.05' {SECRET}"));
    in_folder(&folder, "report r -o r.html -o r.svg -o trace.json").finish().exits(0);
    let watch = "watch --match . --count 1 --interval 20ms --record matched";
    in_folder(&folder, watch).finish().exits(0);
    in_folder(&folder, "report matched -o matched.svg").finish().exits(0);
    for name in ["r", "md", "r.html", "r.svg", "trace.json", "matched", "matched.svg"] {
        let mode = fs::metadata(folder.path().join(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}

#[test]
fn a_recording_whose_cpuscope_was_killed_is_incomplete() {
    let folder = tempfile::tempdir().unwrap();
    // The command waits for a reading of itself, and then kills the cpuscope that started it.
    let script =
        "for n in $(seq 2000); do grep -q reading r && break; sleep 0.01; done; kill -9 $PPID";
    let outcome = in_folder(&folder, "run --record r -- sh -c").arg(script).finish();
    assert_eq!(outcome.status, None, "{outcome:?}");
    let summary = &in_folder(&folder, "report r --format json").finish().exits(0).lines()[0];
    assert_eq!(summary["complete"], false, "{summary}");
    let text = in_folder(&folder, "report r").finish().ok();
    assert!(text.contains("CPU in at least") && text.contains("memory at least"), "{text}");
    in_folder(&folder, "run --record whole").launching("burn 50").exits(0);
    let text = in_folder(&folder, "report whole r").finish().ok();
    let wall_time = text.lines().find(|line| line.contains("wall time")).unwrap();
    assert!(wall_time.contains('>') && !text.contains("mean cores"), "{text}");
}

/// The recording of a brief command with an argument.
fn record(folder: &tempfile::TempDir, options: &str) -> String {
    in_folder(folder, &format!("run {options} --record r --force -- sleep 0.05")).finish().exits(0);
    fs::read_to_string(folder.path().join("r")).unwrap()
}

fn report_on(recording: &str, options: &str) -> String {
    report::Folder::with(&[("r", recording)]).report(format!("r {options}").trim()).ok()
}

#[test]
fn runs_that_share_only_their_program_are_said_to() {
    let folder = tempfile::tempdir().unwrap();
    for (options, copies, is_said) in
        [("", 2, true), ("--name a", 2, false), ("--repeat 2", 1, false), ("--repeat 2", 2, true)]
    {
        let runs: String = (0..copies).map(|_| record(&folder, options)).collect();
        let text = report_on(&runs, "");
        assert_eq!(text.contains("--name"), is_said, "{options}: {text}");
    }
}

#[test]
fn some_of_the_repeated_runs_do_not_pass_for_all_or_for_one() {
    let whole = record(&tempfile::tempdir().unwrap(), "--repeat 3");
    assert!(!report_on(&whole, "").contains("ends before"));
    let two_runs = &whole[..whole.rfind(r#"{"type":"start""#).unwrap()];
    assert!(report_on(two_runs, "").contains("ends before"));
    let part = report_on(&whole, "--to 1h");
    assert!(part.starts_with("sleep, summed over 3 runs: "), "{part}");
    assert!(part.contains("in runs 1 to 3 of 3"), "{part}");
}

#[test]
fn a_name_is_not_taken_for_a_pid_or_for_the_machine() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["2024", "machine"] {
        let text = report_on(&record(&folder, &format!("--name {name}")), "");
        assert!(text.starts_with(&format!("{name}: ")) && !text.contains("spike"), "{text}");
    }
}

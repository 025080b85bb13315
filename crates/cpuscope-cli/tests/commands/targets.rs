//! Names, patterns and pid files on the command line.

use crate::support::*;
use std::fs;
use std::time::{Duration, SystemTime};
use workload::{Load, Program};

const GET: &str = "get --window 10ms --format json";

#[test]
fn a_name_sums_its_processes_and_a_near_miss_suggests_it() {
    let (name, directory) = (unique("a-server-with-a-long-name"), tempfile::tempdir().unwrap());
    let program = Program::named(directory.path(), &name);
    let mut loads = [(); 2].map(|()| Load::spawn(program.command("obey")));
    let mut watch = Watch::start(&mut cpuscope(&format!("watch {name} --interval 20ms")));
    loads.iter_mut().for_each(|load| _ = load.run("burn 80"));
    let readings = watch.catch_up();
    let most = loads.iter_mut().map(|load| load.report().cpu).sum();
    check_total(&readings, Truth { least: ms(160), most });
    assert!(readings[0]["pid"].is_null() && readings[0]["processes"] == 2, "{}", readings[0]);
    assert_eq!(readings[0]["target"], *name);

    let text = cpuscope(&format!("{name} --window 10ms")).finish().exits(0).stdout;
    assert!(text.starts_with(&format!("{name}: ")) && text.contains(" in 2 processes"), "{text}");
    for near in [&name[..15], &name.replace("server", "sevrer")] {
        cpuscope(&format!("get {near}")).finish().refuses(3, &["did you mean", &name]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_whose_children_do_the_work_is_incomplete_and_says_how_much_and_what_to_add() {
    let app = App::new();
    let mut load = app.start();
    load.send("repeat 20000 [ child [ name worker burn 3 ] wait ]");
    let get = |options: &str| cpuscope(&format!("get {} --window 1s {options}", app.name)).finish();
    let reading = get("--format json").reading();
    assert!(reading["complete"] == false && number(&reading, "left_out_s") > 0.0, "{reading}");
    assert!(number(&reading, "exited_children_s") > number(&reading, "cpu_s"), "{reading}");
    let text = get("").exits(0).stdout;
    assert!(text.contains("with --tree") && text.contains("leaves out at least"), "{text}");
    // The daemon of another test may be taken for a stray of this tree.
    let reading = get("--format json --tree").reading();
    let reason = reading["incomplete_reason"].as_str();
    assert!(reason.is_none_or(|it| it.contains("double fork")), "{reading}");
}

#[test]
fn a_pid_with_a_busy_child_is_complete_and_gets_one_hint_in_text() {
    let mut load = Load::start();
    load.run("child [ spin 60000 ]");
    let run = |words: &str| cpuscope(&format!("{words} {}", load.pid())).finish().exits(0);
    let text = run("watch --count 3 --interval 500ms").says(&["its children used another"]).stderr;
    assert_eq!(text.matches("add --tree").count(), 1, "{text}");
    assert!(!run("get --tree").stderr.contains("add --tree"));
    let json = run("get --format json");
    assert!(json.stderr.is_empty() && json.reading()["complete"] == true);
}

#[test]
fn a_pattern_matches_command_lines_but_never_that_of_cpuscope() {
    let marker = unique("pattern");
    let get = || cpuscope(&format!("{GET} --match {marker}")).finish();
    get().refuses(3, &[&marker]);
    let load = Load::spawn(Program::new().command(&format!("obey name {marker}")));
    assert_eq!(get().reading()["pid"], load.pid());
}

#[test]
#[cfg(unix)]
fn a_script_that_passes_the_pattern_on_does_not_match_nor_do_its_subshells() {
    let script =
        r#"(sleep 1; :) >/dev/null 2>&1 & (FLAG=--mat; "$0" get "${FLAG}ch" "$1"; exit $?)"#;
    let (mut shell, marker) = (std::process::Command::new("sh"), unique("absent"));
    shell.args(["-c", script, CPUSCOPE, &marker]);
    shell.finish().refuses(3, &[&marker]);
    cpuscope("get --match").arg("").finish().refuses(2, &["cannot be empty"]);
}

#[test]
fn targets_keep_the_order_and_the_case_in_which_they_were_typed() {
    let (name, directory) = (unique("Mixed"), tempfile::tempdir().unwrap());
    let load = Load::spawn(Program::named(directory.path(), &name).command("obey"));
    let pid = load.pid().to_string();
    fs::write(directory.path().join("a.pid"), &pid).unwrap();
    let mut get = cpuscope(&format!("{GET} --pidfile a.pid {name} --match {name} {pid}"));
    let lines = get.current_dir(directory.path()).finish().exits(0).lines();
    let labels: Vec<_> = lines.iter().map(|line| line["target"].as_str().unwrap()).collect();
    assert_eq!(labels, ["a.pid", &name, &format!("match:{name}"), &pid]);
}

#[test]
#[cfg(unix)]
fn a_tree_ends_even_if_cpuscope_was_started_from_it() {
    // The shell leaves once the first reading has been recorded.
    let script = r#""$0" watch $$ --tree --interval 20ms --duration 30s --format json --record r &
        until grep -qs reading r; do sleep 0.05; done"#;
    let (mut shell, directory) = (std::process::Command::new("sh"), tempfile::tempdir().unwrap());
    shell.args(["-c", script, CPUSCOPE]).current_dir(directory.path());
    let lines = shell.finish().exits(0).lines();
    assert!(lines.iter().any(|line| line["event"] == "exited"), "{:?}", lines.last());
}

#[test]
fn pid_files_that_are_untidy_old_stale_or_wrong() {
    let (mut load, directory) = (Load::start(), tempfile::tempdir().unwrap());
    let path = directory.path().join("my app.pid");
    let get = || cpuscope(&format!("{GET} --pidfile")).arg(&path).finish();
    get().refuses(3, &["my app.pid", "--follow"]);
    fs::write(&path, "soon\n").unwrap();
    get().refuses(2, &["my app.pid", "not a PID"]);

    let text = format!("\u{feff} {}\r\nmore\r\n", load.pid());
    fs::write(&path, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let outcome = get();
    assert!(outcome.stderr.is_empty(), "{outcome:?}");
    assert_eq!(outcome.reading()["pid"], load.pid());

    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    assert_eq!(get().says(&["may be stale"]).reading()["pid"], load.pid());
    load.finish();
    get().refuses(3, &["my app.pid", "is stale"]);
}

#[test]
fn follow_waits_for_a_target_and_tells_of_its_exits_and_restarts() {
    let (name, directory) = (unique("phoenix"), tempfile::tempdir().unwrap());
    let program = Program::named(directory.path(), &name);
    let mut watch = Watch::start(&mut cpuscope(&format!("watch {name} --follow --interval 20ms")));
    for life in 0..2 {
        let mut load = Load::spawn(program.command("burn 60 obey"));
        let least = load.run("burn 60").cpu;
        let readings = watch.catch_up();
        check_total(&readings, Truth { least, most: load.report().cpu });
        assert!(readings.iter().all(|reading| reading["pid"] == load.pid()), "{readings:?}");
        let events: Vec<_> = watch.events.drain(..).map(|line| line["event"].clone()).collect();
        assert_eq!(events, vec!["restarted"; life]);
        load.finish();
        while watch.line()["event"] != "exited" {}
    }
}

#[test]
fn a_unit_container_or_user_that_is_not_there_is_refused_by_every_command() {
    // Twelve digits are an id, so no container engine is asked.
    let absent = ["--unit no-such-unit", "--container 0123456789ab", "--user no-such-user"];
    for command in ["get", "watch", "wait --below 5"] {
        for target in absent {
            let outcome = cpuscope(&format!("{command} {target}")).finish();
            let (option, name) = target.split_once(' ').unwrap();
            if cfg!(target_os = "linux") {
                outcome.refuses(3, &[name]);
            } else {
                assert!(outcome.status != Some(0) && outcome.stdout.is_empty(), "{outcome:?}");
            }
            cpuscope(&format!("{command} {option}")).arg("").finish().refuses(2, &[option]);
        }
    }
}

#[test]
#[cfg(unix)]
fn a_uid_is_labelled_so_that_it_is_not_taken_for_a_pid() {
    let uid = std::process::Command::new("id").arg("-u").finish().stdout;
    let _load = Load::start();
    let reading = cpuscope(&format!("{GET} --user {uid} --user {uid}")).finish().reading();
    assert_eq!(reading["target"], format!("user:{}", uid.trim()));
    assert!(reading["processes"].as_u64() >= Some(2), "{reading}");
}

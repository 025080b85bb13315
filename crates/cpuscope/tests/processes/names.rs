//! Names: showing them, finding processes by them, and following those.

use crate::support::*;
use cpuscope::{By, Counter, ErrorKind, Remedy, Target};
use std::time::Duration;
use workload::{Load, Program};

/// A program with a name of its own, for as long as the directory lasts.
fn program(stem: &str) -> (String, Program, tempfile::TempDir) {
    let name = unique(stem);
    let directory = tempfile::tempdir().unwrap();
    (name.clone(), Program::named(directory.path(), name), directory)
}

fn start(program: &Program) -> Load {
    Load::spawn(program.command("obey"))
}

#[test]
fn a_long_name_is_shown_and_matched_whole() {
    let (name, program, _directory) = program("a-name-well-over-fifteen-bytes");
    let mut load = start(&program);
    for source in sources() {
        let builder = Target::name(&name).counter().source(source).by(By::Program);
        let usage = Bracket::process(&mut load, builder).check(&mut load, "burn 40");
        assert_eq!(usage.pid(), Some(load.pid()));
        assert!(usage.name().unwrap().starts_with(&name), "{usage:?}");
        assert_eq!(time_of(&usage, usage.name()), usage.cpu_time());
        let alone = Counter::builder(load.pid()).source(source).build().unwrap();
        assert_eq!(alone.name(), usage.name());
    }
    for part in [&name[..15], &name[1..], &name[..name.len() - 1]] {
        fails(Target::name(part).counter().build(), ErrorKind::NotFound, &[part]);
    }
}

#[cfg(windows)]
#[test]
fn windows_ignores_case_and_the_extension() {
    let (name, program, _directory) = program("MixedCase");
    let load = start(&program);
    for spelling in [name.to_lowercase(), name.to_uppercase() + ".EXE"] {
        assert_eq!(read(&mut eager(Target::name(spelling).counter())).pid(), Some(load.pid()));
    }
}

#[cfg(unix)]
#[test]
fn a_script_is_found_and_shown_by_its_own_name() {
    let name = unique("nightly-backup-of-everything") + ".sh";
    let directory = tempfile::tempdir().unwrap();
    let script = directory.path().join(&name);
    let ready = "done pid=1 at_ns=0 cpu_ns=0 user_ns=0 system_ns=0";
    std::fs::write(&script, format!("echo {ready}\nread line\n")).unwrap();
    let mut command = std::process::Command::new("sh");
    command.arg(&script);
    let shell = Load::spawn(command);
    let usage = read(&mut eager(Target::name(&name).counter()));
    assert_eq!((usage.pid(), usage.name()), (Some(shell.pid()), Some(&*name)));
    assert_eq!(Counter::new(shell.pid()).unwrap().name(), Some(&*name));
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_made_to_break_parsers_is_measured_and_given_as_it_is() {
    let names: [&[u8]; 6] = [b"a) R 1 (b", b"x\ny) Z 0", b"\xff\xfe(", b") ", b"", b"\x1b[2J\"'"];
    let mut load = Load::start();
    for name in names {
        let step = if name.is_empty() { "%00".into() } else { workload::escape(name) };
        load.run(&format!("name {step}"));
        let mut brackets = Vec::new();
        for source in sources() {
            let builder = Counter::builder(load.pid()).source(source).by(By::Thread);
            brackets.push(Bracket::process(&mut load, builder.clone()));
            brackets.push(Bracket::tree(&mut load, builder));
        }
        load.run("burn 40");
        for bracket in &mut brackets {
            let usage = bracket.check(&mut load, "");
            assert_eq!(usage.name(), Some(&*String::from_utf8_lossy(name)));
            assert!(!usage.is_final() && time_of(&usage, None) < usage.cpu_time(), "{usage:?}");
        }
    }
}

#[test]
fn all_matches_are_summed_each_once_even_in_a_tree() {
    let (name, program, _directory) = program("pool");
    for tree in [false, true] {
        // A parent, its child that takes the steps, and a third that is no relation.
        let mut loads = [Load::spawn(program.command("child [ obey ] wait")), start(&program)];
        let before = loads.each_mut().map(|load| load.report().cpu);
        let mut counter = eager(Target::name(&name).counter().tree(tree));
        for load in &mut loads {
            load.run("burn 80");
        }
        let usage = read(&mut counter);
        let after = loads.each_mut().map(|load| load.report().cpu);
        let most = after.iter().sum::<Duration>() - before.iter().sum() + ms(10);
        Truth { least: ms(160), most }.check(&usage);
        assert_eq!((usage.pid(), usage.processes()), (None, 3));
        drop(loads);
        to_the_end(&mut counter, FOREVER);
    }
}

#[test]
fn a_command_line_is_matched_but_never_that_of_the_caller() {
    let marker = unique("marker");
    let load = Load::spawn(Program::new().command(&format!("obey name {marker}")));
    let wanted = format!("obey name {marker}");
    let target = Target::command_line("marked", move |line| line.ends_with(&wanted));
    assert_eq!(read(&mut eager(target.counter())).pid(), Some(load.pid()));

    let mut everything = eager(Target::command_line("all", |_| true).counter().by(By::Process));
    let start = workload::Report::own().cpu;
    while workload::Report::own().cpu < start + ms(40) {}
    let usage = read(&mut everything);
    assert!(usage.rows().iter().all(|row| row.pid() != Some(std::process::id())), "{usage:?}");
}

#[test]
fn without_follow_later_matches_stay_out_and_the_target_ends() {
    let (name, program, _directory) = program("fixed");
    let mut first = start(&program);
    let mut bracket = Bracket::process(&mut first, Target::name(name).counter());
    let mut later = start(&program);
    let least = later.run("burn 80").cpu;
    let usage = bracket.check(&mut first, "");
    assert_eq!((usage.processes(), usage.remedy()), (1, Some(Remedy::Follow)));
    assert!(!usage.is_complete());
    let left_out = usage.left_out_time().unwrap();
    Truth { least, most: later.report().cpu }.check_time(left_out, tolerance(&usage), &usage);
    drop(first);
    assert!(to_the_end(&mut bracket.counter, FOREVER).iter().all(|usage| usage.is_final()));
}

#[test]
fn follow_waits_for_a_target_and_counts_each_restart_from_its_first_cpu_second() {
    let (name, program, _directory) = program("restarts");
    for source in sources() {
        let mut counter = eager(Target::name(&name).counter().source(source).follow(true));
        for life in 0..2 {
            fails(try_read(&mut counter), ErrorKind::NotFound, &[&name]);
            let mut load = start(&program);
            let least = load.run("burn 80").cpu;
            let usage = read(&mut counter);
            Truth { least, most: load.report().cpu }.check(&usage);
            assert_eq!((usage.pid(), usage.is_restart()), (Some(load.pid()), life > 0));
            assert!(!read(&mut counter).is_restart());
            load.finish();
            assert!(counter.next_usage(FOREVER).unwrap().is_final());
        }
    }
}

#[test]
fn a_restart_between_two_readings_is_seen() {
    let (name, program, _directory) = program("swift");
    let mut old = start(&program);
    old.run("burn 100");
    let mut counter = eager(Target::name(name).counter().follow(true));
    let before = counter.sample().unwrap().cpu_time();
    old.finish();
    let mut new = start(&program);
    let least = new.run("burn 60").cpu;
    let usage = read(&mut counter);
    Truth { least, most: new.report().cpu + ms(20) }.check(&usage);
    assert!(usage.is_restart() && usage.pid() == Some(new.pid()), "{usage:?}");
    assert!(counter.sample().unwrap().cpu_time() > before, "the total never falls");
}

#[cfg(target_os = "linux")]
#[test]
fn follow_finds_an_old_process_that_takes_the_name() {
    let name = unique("late");
    let mut load = Load::start();
    let mut counter = eager(Target::name(&name).counter().follow(true));
    load.run(&format!("name {name} burn 20"));
    assert_eq!(read(&mut counter).pid(), Some(load.pid()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_new_title_adds_a_name_and_takes_none_away() {
    let (script, title) = (unique("titled") + ".pl", unique("webfarm-with-a-long-name"));
    let directory = tempfile::tempdir().unwrap();
    let done = "print qq(done pid=1 at_ns=0 cpu_ns=0 user_ns=0 system_ns=0\\n)";
    let code = format!("$| = 1; {done}; while (<STDIN>) {{ chomp; $0 = $_; {done} }}");
    std::fs::write(directory.path().join(&script), code).unwrap();
    let mut command = std::process::Command::new("perl");
    command.arg(directory.path().join(&script));
    let mut perl = Load::spawn(command);
    let mut counters =
        [&script, &title].map(|name| eager(Target::name(name).counter().follow(true)));
    perl.run(&format!("{title}: master [shop]"));
    for counter in &mut counters {
        let usage = read(counter);
        assert_eq!((usage.pid(), usage.name()), (Some(perl.pid()), Some(&*title)));
        assert!(!usage.is_final());
    }
}

#[cfg(unix)]
#[test]
fn children_that_came_and_went_unseen_are_left_out_but_not_in_silence() {
    let (name, program, _directory) = program("forks");
    let mut load = start(&program);
    let mut bracket = Bracket::process(&mut load, Target::name(name).counter());
    let before = load.report();
    let usage = bracket.check(&mut load, "repeat 20 [ child [ burn 8 ] wait ]");
    let after = load.report();
    let children = (after.with_children() - after.cpu) - (before.with_children() - before.cpu);
    assert_eq!((usage.is_complete(), usage.remedy()), (false, Some(Remedy::Tree)));
    for time in [usage.exited_children_time(), usage.left_out_time()] {
        let truth = Truth { least: children, most: children };
        truth.check_time(time.unwrap(), CUTIME_ROUNDING, &usage);
    }
    assert!(bracket.check(&mut load, "burn 30").is_complete());
}

#[test]
fn the_busiest_match_is_that_of_each_window() {
    let (name, program, _directory) = program("hottest");
    let mut loads = [start(&program), start(&program)];
    let mut counter = eager(Target::name(name).counter());
    for load in loads.iter_mut().rev() {
        load.run("burn 80");
        assert_eq!(read(&mut counter).busiest_pid(), Some(load.pid()));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn each_process_has_its_user_its_exited_children_and_on_request_its_arguments() {
    let marker = unique("secret");
    let mut load = Load::spawn(Program::new().command(&format!("obey name {marker}")));
    let user = std::process::Command::new("id").arg("-un").output().unwrap().stdout;
    for commands in [false, true] {
        let start = std::time::Instant::now();
        let mut counter = eager(Target::every_process().counter().commands(commands));
        let before = load.report();
        let after = load.run("repeat 50 [ child [ burn 8 ] wait ]");
        let all = read(&mut counter);
        let usage = all.each_process().find(|usage| usage.pid() == Some(load.pid())).unwrap();
        let children = (after.with_children() - after.cpu) - (before.with_children() - before.cpu);
        let truth = Truth { least: children, most: children };
        truth.check_time(usage.exited_children_time().unwrap(), CUTIME_ROUNDING, &usage);
        assert_eq!(usage.user(), Some(String::from_utf8_lossy(&user).trim()));
        assert_eq!(usage.command().and_then(<[_]>::last), commands.then_some(&marker));
        // The machine's account is sampled at each tick, so it is only roughly right.
        let most = (start.elapsed() + ms(100)) * cpuscope::cpu_count();
        let busy = all.machine_time().unwrap();
        assert!((children / 2..most).contains(&busy), "{busy:?}, but at most {most:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root"]
fn a_user_is_all_the_processes_that_have_or_come_to_have_that_uid() {
    let uid = 2_000_000 + std::process::id();
    let builder = || Target::user(uid.to_string()).counter();
    fails(builder().build(), ErrorKind::NotFound, &[&uid.to_string()]);
    fails(Target::user("no such user").counter().build(), ErrorKind::NotFound, &["no such user"]);
    let mut first = Load::start();
    first.run(&format!("user {uid}"));
    let mut counter = eager(builder());
    let (mut second, mut of_root) = (Load::start(), Load::start());
    let least = second.run(&format!("user {uid} burn 80")).cpu;
    of_root.run("burn 80");
    let usage = read(&mut counter);
    Truth { least, most: second.report().cpu }.check(&usage);
    assert_eq!((usage.processes(), usage.is_complete()), (2, true));
    let mut root = eager(Target::user("root").counter().by(By::Process));
    of_root.run("burn 30");
    second.run("burn 30");
    let usage = read(&mut root);
    let has_row = |load: &Load| usage.rows().iter().any(|row| row.pid() == Some(load.pid()));
    assert!(has_row(&of_root) && !has_row(&second), "{usage:?}");
}

//! Pid files, however they were saved and however stale they are.

use crate::support::*;
use cpuscope::{ErrorKind, Target};
use std::fs;
use std::time::{Duration, SystemTime};
use workload::Load;

#[cfg(unix)]
#[test]
fn a_fifo_or_a_device_is_refused_without_waiting() {
    let directory = tempfile::tempdir().unwrap();
    let fifo = directory.path().join("app.pid");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    for path in [&*fifo, "/dev/zero".as_ref()] {
        let error = Target::pid_file(path).counter().build().unwrap_err();
        assert!(error.to_string().contains("is a pipe, a socket or a device"), "{error}");
    }
}

#[test]
fn an_untidy_file_is_read_if_it_is_clear() {
    let load = Load::start();
    let directory = tempfile::tempdir().unwrap();
    let pid = load.pid();
    let path = directory.path().join("app.pid");
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let contents: [Vec<u8>; 5] = [
        format!("{pid}").into(),
        format!("   {pid} \t\r\n").into(),
        format!("\u{feff}{pid}\n").into(),
        format!("{pid}\n/var/lib/postgresql\n1700000000\n5432\n").into(),
        utf16(format!("\u{feff}{pid}\r\n")),
    ];
    for bytes in contents {
        fs::write(&path, &bytes).unwrap();
        let mut counter = eager(Target::pid_file(&path).counter());
        assert_eq!(read(&mut counter).pid(), Some(pid), "{bytes:?}");
        assert!(counter.warnings().is_empty(), "{:?}", counter.warnings());
    }
}

#[test]
fn any_other_file_gets_an_error_that_names_it_and_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("app.pid");
    let build = || Target::pid_file(&path).counter().build();
    fails(build(), ErrorKind::NotFound, &["app.pid", "does not exist"]);
    for (text, cause) in [("", "empty"), ("0\n", "not a PID"), ("-1", "-1"), ("pid=12", "pid=12")] {
        fs::write(&path, text).unwrap();
        fails(build(), ErrorKind::InvalidInput, &["app.pid", cause]);
    }
    let mut dead = Load::start();
    dead.finish();
    fs::write(&path, dead.pid().to_string()).unwrap();
    let error = build().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Exited), "{error:?}");
    assert!(error.to_string().contains("app.pid is stale"), "{error}");
}

#[test]
fn a_process_much_younger_than_its_file_is_measured_with_a_warning() {
    let load = Load::start();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, load.pid().to_string()).unwrap();
    file.as_file().set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    let mut counter = eager(Target::pid_file(file.path()).counter());
    assert_eq!(read(&mut counter).pid(), Some(load.pid()));
    assert!(matches!(counter.warnings(), [warning] if warning.contains("stale")));
}

#[test]
fn follow_moves_to_the_process_that_the_file_names_next() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("app.pid");
    let mut counter = eager(Target::pid_file(&path).counter().follow(true));
    fails(try_read(&mut counter), ErrorKind::NotFound, &["app.pid"]);
    let mut loads = Vec::new();
    for life in 0..2 {
        let mut load = Load::start();
        let least = load.run("burn 80").cpu;
        fs::write(&path, load.pid().to_string()).unwrap();
        let usage = read(&mut counter);
        Truth { least, most: load.report().cpu }.check(&usage);
        assert_eq!((usage.pid(), usage.processes()), (Some(load.pid()), 1));
        assert_eq!(usage.is_restart(), life > 0);
        // The old process runs on, but is no longer the target.
        loads.push(load);
    }
}

#[test]
fn a_followed_file_that_cannot_be_read_is_an_error_and_not_a_target_that_is_down() {
    let mut load = Load::start();
    let file = tempfile::NamedTempFile::new().unwrap();
    let builder = || Target::pid_file(file.path()).counter().follow(true);
    let mut counter = eager(builder());
    fails(try_read(&mut counter), ErrorKind::NotFound, &[]);
    fs::write(&file, "junk").unwrap();
    fails(builder().build(), ErrorKind::InvalidInput, &["not a PID"]);
    fails(try_read(&mut counter), ErrorKind::InvalidInput, &["not a PID"]);

    for text in [load.pid().to_string(), "junk".into()] {
        fs::write(&file, text).unwrap();
        assert_eq!(read(&mut counter).pid(), Some(load.pid()));
    }
    load.finish();
    assert!(read(&mut counter).is_final());
    fails(try_read(&mut counter), ErrorKind::InvalidInput, &["not a PID"]);
}

#[test]
fn a_pid_on_every_line_means_them_all() {
    let mut loads = [Load::start(), Load::start(), Load::start()];
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, loads.each_ref().map(|load| format!("{}\n", load.pid())).concat()).unwrap();
    loads[0].finish();
    for follow in [false, true] {
        let before = loads[1].report().cpu + loads[2].report().cpu;
        let mut counter = eager(Target::pid_file(file.path()).counter().follow(follow));
        loads[1].run("burn 60");
        loads[2].run("burn 60");
        let usage = read(&mut counter);
        let most = loads[1].report().cpu + loads[2].report().cpu - before;
        Truth { least: ms(120), most }.check(&usage);
        assert_eq!(usage.processes(), 2);
        let dead = format!("process {} is not running", loads[0].pid());
        assert!(follow || counter.warnings()[0].contains(&dead), "{:?}", counter.warnings());
    }
    loads[1].finish();
    loads[2].finish();
    fails(Target::pid_file(file.path()).counter().build(), ErrorKind::NotFound, &["stale"]);
}

/// Other containers may have just started on this machine too, so a warning that lists the
/// process is right as well.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root"]
fn the_pid_that_a_container_wrote_is_not_taken_for_init() {
    let load = Load::spawn(workload::Program::new().command("pid-namespace [ obey ] wait"));
    let mut all = eager(Target::every_process().counter());
    let is_contained = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        status.contains(&format!("PPid:\t{}\n", load.pid()))
    };
    let pid = read(&mut all).each_process().filter_map(|it| it.pid()).find(is_contained).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "1\n").unwrap();
    for follow in [false, true] {
        let mut counter = eager(Target::pid_file(file.path()).counter().follow(follow));
        let [warning] = counter.warnings() else { panic!("{:?}", counter.warnings()) };
        assert!(warning.contains("namespace") && warning.contains(&pid.to_string()), "{warning}");
        let is_resolved = warning.contains("is measured");
        assert_eq!(read(&mut counter).pid(), Some(if is_resolved { pid } else { 1 }));
    }
}

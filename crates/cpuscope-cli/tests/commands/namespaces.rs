//! Reused PIDs, a hidden `/proc` and a full disk, in namespaces of the test's own.

use crate::support::*;
use crate::truth::{Bracket, eager, fails, read, tree_tolerance, try_read};
use cpuscope::{Counter, ErrorKind, Source};
use std::process::Command;
use workload::{Load, Program};

/// Within `in_own_namespaces` only.
fn mount(arguments: &str) {
    assert_eq!(std::process::id(), 1, "the machine's own mounts are not for tests to change");
    Command::new("mount").args(arguments.split(' ')).finish().exits(0);
}

/// Ends `load`, and starts a stranger with its PID, which then uses `burn_ms`.
fn replace(mut load: Load, burn_ms: u32) -> Load {
    // Where a process is told by its start time, that has steps of 10 ms.
    load.run("sleep 20");
    load.finish();
    give_out_next(load.pid());
    let mut stranger = Load::start();
    assert_eq!(stranger.pid(), load.pid());
    stranger.run(&format!("burn {burn_ms}"));
    stranger
}

#[test]
#[ignore = "needs root"]
fn a_counter_never_measures_the_stranger_that_reuses_its_pid() {
    in_own_namespaces(|| {
        // A stranger with less time than the target had, and one with more.
        for stranger_ms in [1, 300] {
            let mut load = Load::start();
            load.run("burn 50");
            let builder = Counter::builder(load.pid());
            let mut counters = vec![eager(builder.clone().source(Source::Perf))];
            for (source, tree) in sources().into_iter().flat_map(|s| [(s, false), (s, true)]) {
                counters.push(eager(builder.clone().source(source).tree(tree)));
            }
            let _stranger = replace(load, stranger_ms);
            for counter in &mut counters {
                if let Ok(last) = try_read(counter) {
                    assert!(last.is_final() && last.cpu_time() < ms(50), "{last:?}");
                }
                fails(counter.usage(), ErrorKind::Exited, &[]);
            }
        }
    });
}

#[test]
#[ignore = "needs root"]
fn watch_says_exited_when_its_pid_was_reused_while_it_was_not_looking() {
    in_own_namespaces(|| {
        for (sandbox, options) in [("", ""), ("refuse pidfd", ""), ("refuse pidfd", "--tree")] {
            let load = Load::start();
            let arguments = format!("watch {} --interval 10ms {options}", load.pid());
            let mut watch = Watch::start(&mut cpuscope_after(sandbox, &arguments));
            signal(watch.pid(), libc::SIGSTOP);
            until("it has stopped", || state(watch.pid()) == Some('T'));
            let _stranger = replace(load, 200);
            signal(watch.pid(), libc::SIGCONT);
            let lines = watch.finish().exits(0).lines();
            assert!(lines.iter().any(|line| line["event"] == "exited"), "{lines:?}");
            assert!(lines.iter().all(|line| line["cpu_s"].as_f64() < Some(0.05)), "{lines:?}");
        }
    });
}

#[test]
#[ignore = "needs root"]
fn a_pid_of_a_member_is_reused_by_a_stranger_and_by_a_new_member() {
    in_own_namespaces(|| {
        for source in sources() {
            let mut load = Load::start();
            let builder = Counter::builder(load.pid()).source(source);
            let mut bracket = Bracket::tree(&mut load, builder);
            let member = load.run("child [ burn 50 obey ] wait").pid;
            let mut counted = read(&mut bracket.counter).cpu_time();

            load.run("sleep 20 exit 0");
            give_out_next(member);
            assert_eq!(load.run("child [ burn 150 obey ] wait").pid, member);
            let usage = read(&mut bracket.counter);
            assert!(usage.cpu_time() + tree_tolerance(&usage) >= ms(150), "{usage:?}");
            counted += usage.cpu_time();

            load.run("sleep 20 exit 0");
            give_out_next(member);
            let mut stranger = Load::start();
            assert_eq!(stranger.run("burn 300").pid, member);
            let (usage, truth) = bracket.read(&mut load);
            truth.check_time(counted + usage.cpu_time(), tree_tolerance(&usage), &usage);
            assert_eq!(usage.processes(), 1, "{usage:?}");
        }
    });
}

#[test]
#[ignore = "needs root"]
fn among_no_strangers_an_attached_tree_with_churn_is_complete() {
    in_own_namespaces(|| {
        let mut load = Load::start();
        let arguments = format!("watch {} --tree --interval 10ms", load.pid());
        let mut watched = Watched::start(&mut load, &mut cpuscope(&arguments));
        let steps = "repeat 30 [ child [ child [ burn 8 ] burn 2 wait ] child [ burn 3 ] wait ]";
        for reading in watched.check(&mut load, steps) {
            assert_eq!(reading["complete"], true, "{reading}");
        }
    });
}

#[test]
#[ignore = "needs root"]
fn under_hidepid_cpu_is_still_read_and_the_detail_is_absent() {
    in_own_namespaces(|| {
        let mut load = Load::spinning(1);
        let get = format!("get {} --window 100ms --format json", load.pid());
        for level in [1, 2] {
            mount(&format!("-o remount,hidepid={level} /proc"));
            let mut command = cpuscope_as_nobody(&format!("{get} --by thread --why"));
            let reading = true_reading(&mut load, 1, || command.finish().reading());
            for key in ["name", "rss_bytes", "waiting_s", "limit_cores"] {
                assert!(reading[key].is_null(), "{reading}");
            }
            assert_eq!(time_of(&reading, serde_json::Value::Null), seconds(&reading, "cpu_s"));
            for option in ["--tree", "--source procfs"] {
                cpuscope_as_nobody(&format!("{get} {option}"))
                    .finish()
                    .refuses(4, &["hid", "user"]);
            }
        }
    });
}

#[test]
#[ignore = "needs root"]
fn a_member_that_becomes_hidden_makes_the_total_incomplete() {
    in_own_namespaces(|| {
        let mut load = Load::spawn(Program::new().command(&format!("{NOBODY} obey")));
        mount("-o remount,hidepid=2 /proc");
        let arguments = format!("watch {} --tree --interval 20ms", load.pid());
        let mut watched = Watched::start(&mut load, &mut cpuscope_as_nobody(&arguments));
        // As after running a setuid program.
        let readings = watched.check(&mut load, "private burn 100");
        let last = readings.last().unwrap();
        assert!(last["complete"] == false && last.to_string().contains("hidden"), "{last}");
    });
}

#[test]
#[ignore = "needs root"]
fn a_child_that_was_hidden_before_the_start_is_flagged_in_the_first_reading() {
    in_own_namespaces(|| {
        let steps = format!("child [ spin 20000 ] {NOBODY} exec sleep 20");
        let mut parent = Program::new().command(&steps).spawn().unwrap();
        let comm = || std::fs::read_to_string(format!("/proc/{}/comm", parent.id())).unwrap();
        until("it has dropped root", || comm() == "sleep\n");
        mount("-o remount,hidepid=2 /proc");
        let get = format!("get {} --tree --format json", parent.id());
        let reading = cpuscope_as_nobody(&get).finish().reading();
        assert!(reading["complete"] == false && seconds(&reading, "cpu_s") > ms(0), "{reading}");
        parent.kill().unwrap();
        parent.wait().unwrap();
    });
}

#[test]
#[ignore = "needs root"]
fn without_proc_one_process_is_still_read_and_a_tree_is_refused() {
    in_own_namespaces(|| {
        let mut load = Load::spinning(1);
        let get = format!("get {} --window 100ms --format json", load.pid());
        mount("-t tmpfs none /proc");
        let reading = true_reading(&mut load, 1, || cpuscope(&get).finish().reading());
        assert!(reading["name"].is_null() && reading["rss_bytes"].is_null(), "{reading}");
        for option in ["--tree", "--source procfs"] {
            cpuscope(&format!("{get} {option}")).finish().refuses(1, &["/proc", "mount"]);
        }
        cpuscope("doctor").finish().exits(0);
    });
}

#[test]
#[ignore = "needs root"]
fn neither_proc_stat_nor_proc_uptime_is_needed() {
    in_own_namespaces(|| {
        let mut load = Load::spinning(1);
        for file in ["stat", "uptime", "cpuinfo"] {
            mount(&format!("--bind /dev/null /proc/{file}"));
        }
        for options in ["", "--source procfs", "--tree --why"] {
            let get = format!("get {} --window 100ms --format json {options}", load.pid());
            true_reading(&mut load, 1, || cpuscope(&get).finish().reading());
        }
    });
}

#[test]
#[ignore = "needs root"]
fn a_recording_survives_a_full_disk() {
    let scratch = tempfile::tempdir().unwrap();
    in_own_namespaces(|| {
        let disk = tempfile::tempdir_in(&scratch).unwrap();
        mount(&format!("-t tmpfs -o size=16k none {}", disk.path().display()));
        let path = disk.path().join("out.jsonl");
        let mut watch = cpuscope("watch 1 --interval 1ms --count 5000 --record");
        watch.arg(&path).finish().exits(1).says(&["No space left", "kept"]);
        assert!(crate::recordings::survives(&path, scratch.path()) > 10);
        Command::new("umount").arg(disk.path()).finish().exits(0);
    });
}

/// The unit is a cgroup of our own, named as systemd would name it.
#[test]
#[ignore = "needs root"]
fn a_row_tells_its_user_its_unit_and_the_script_that_started_it() {
    use std::os::unix::fs::PermissionsExt;

    in_own_namespaces(|| {
        let app = App::new();
        let script = app.folder.path().join("nightly-backup.sh");
        std::fs::write(&script, "#!/bin/sh\nsh -c '\"$@\"; true' sh \"$@\"\ntrue\n").unwrap();
        std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
        let mut command = Command::new(&script);
        command.args(app.program.args("obey"));
        let mut load = Load::spawn(command);
        let unit = format!("backup-{}.service", app.name);
        let tops = ["/sys/fs/cgroup/systemd", "/sys/fs/cgroup"].map(std::path::Path::new);
        let top_cgroup = tops.iter().find(|top| top.join("cgroup.procs").exists()).unwrap();
        let cgroup = cgroup::Cgroup(top_cgroup.join(&unit));
        std::fs::create_dir(&cgroup.0).unwrap();
        let pid = load.report().pid;
        std::fs::write(cgroup.0.join("cgroup.procs"), pid.to_string()).unwrap();

        let path = app.folder.path().join("machine.jsonl");
        load.send("spin 20000");
        cpuscope("top --interval 100ms --count 10 --record").arg(&path).finish().exits(0);
        std::fs::write(top_cgroup.join("cgroup.procs"), pid.to_string()).unwrap();
        let summary = json_lines(&std::fs::read_to_string(&path).unwrap()).pop().unwrap();
        let rows = summary["by"].as_array().unwrap();
        let row = rows.iter().find(|row| row["name"] == app.name.as_str()).unwrap();
        let origin = ["user", "unit", "started_by", "command"].map(|key| row[key].as_str());
        assert_eq!(origin, [Some("root"), Some(&*unit), Some("nightly-backup.sh"), None]);
    });
}

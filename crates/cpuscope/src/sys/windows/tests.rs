//! The backend against real processes.

use super::*;
use crate::ErrorKind;
use crate::model::process::Lookup;
use crate::sys::{ExitHandle, Life, Wake};
use crate::testing::ms;
use std::io::{BufRead, BufReader, Write};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::Stdio;
use std::ptr::null;
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CreateEventW, GetCurrentThreadId, ResetEvent, SetEvent,
    SetProcessAffinityMask,
};
use workload::{Load, Program, Report};

const BURN: Duration = ms(300);
const STILL_ACTIVE: i32 = 259;

/// A load that has gone idle, and the CPU time that it says it has used.
fn idle_load() -> (Load, Duration) {
    let mut load = Load::start();
    let used = load.run("burn 300").cpu;
    (load, used)
}

fn begin_round() {
    Windows.share_snapshot_since(Windows.now());
}

fn denied() -> std::io::Result<ProcessHandle> {
    Err(std::io::Error::from_raw_os_error(5))
}

fn assert_near(seen: Duration, truth: Duration) {
    assert!(seen.abs_diff(truth) <= ms(50), "read {seen:?}, but it used {truth:?}");
}

#[test]
fn each_source_reads_the_targets_own_time_and_then_its_final_time() {
    let (mut load, used) = idle_load();
    let mut processes = Vec::new();
    for source in [Source::Auto, Source::Snapshot, Source::Times] {
        let mut process = Windows.open(load.pid(), source).unwrap();
        let (times, life) = process.read().unwrap();
        assert_near(times.total, used);
        assert_eq!(life, Life::Running);
        let description = process.describe();
        assert!(description.name.unwrap().starts_with("cpuscope-"));
        assert!(description.rss_bytes.unwrap() > 100_000);
        processes.push(process);
    }
    load.send("exit 259");
    assert_eq!(load.finish().code(), Some(STILL_ACTIVE));
    for mut process in processes {
        let exit = [process.exit_handle().unwrap()];
        assert_eq!(Windows.waiter().unwrap().wait(Duration::MAX, &exit).unwrap(), Wake::Exit(0));
        assert!(matches!(process.read(), Ok((last, Life::Ended)) if last.total + ms(50) >= used));
    }
}

#[test]
fn a_process_that_may_not_be_opened_is_read_from_the_snapshot() {
    let (mut load, used) = idle_load();
    let mut process = process::pin(load.pid(), Source::Auto, denied()).unwrap();
    assert!(process.source() != Source::Times && process.exit_handle().is_none());
    assert_near(process.read().unwrap().0.total, used);

    let forced = process::pin(load.pid(), Source::Times, denied()).err().unwrap();
    assert_eq!(forced.kind(), ErrorKind::PermissionDenied);
    assert!(forced.to_string().contains("snapshot"));
    let missing = process::pin(0x7FFF_FFF0, Source::Auto, denied()).err().unwrap();
    assert_eq!(missing.kind(), ErrorKind::NotFound);
    load.finish();
}

#[test]
fn cycles_are_the_default_wherever_they_are_counted_at_a_fixed_rate() {
    let (load, used) = idle_load();
    let pid = load.pid();
    let mut opened = match Windows.open(pid, Source::Cycles) {
        Ok(process) => process,
        Err(error) => return assert!(error.to_string().contains("no invariant"), "{error}"),
    };
    let mut forbidden = process::pin(pid, Source::Auto, denied()).unwrap();
    let mut table = Windows.table(Source::Auto).unwrap();
    let Lookup::Found(listed) = table.inspect(pid).unwrap() else { panic!("not listed") };
    for times in [opened.read().unwrap().0, forbidden.read().unwrap().0, listed.own] {
        // The load's own account is sampled, and on a busy machine it is off by several ticks.
        assert!(times.total.abs_diff(used) <= used / 3, "{times:?}, but it used {used:?}");
    }
    assert_eq!([opened.source(), forbidden.source(), table.source()], [Source::Cycles; 3]);
}

#[test]
fn no_source_leaves_a_process_out_of_the_table() {
    for source in [Source::Snapshot, Source::Times, Source::Cycles] {
        let mut table = match Windows.table(source) {
            Err(error) if error.kind() == ErrorKind::Unsupported && source == Source::Cycles => {
                continue;
            }
            table => table.unwrap(),
        };
        for pid in table.pids().unwrap() {
            assert!(matches!(table.inspect(pid), Ok(Lookup::Found(_))), "{source}: {pid}");
        }
    }
}

#[test]
fn a_standby_adds_to_the_time_asleep() {
    let before = Windows.time_asleep();
    let start = Windows.now();
    standby::on_notice(null(), 4, null());
    std::thread::sleep(ms(40));
    standby::on_notice(null(), 18, null());
    let (slept, most) = (standby::time(), Windows.now() - start);
    assert!((ms(30)..=most).contains(&slept), "{slept:?}");
    assert!(Windows.time_asleep() > before);
}

#[test]
fn a_job_tells_of_a_member_that_has_gone_again_and_keeps_its_time() {
    let (input, _keep_open) = std::io::pipe().unwrap();
    let (reports, output) = std::io::pipe().unwrap();
    let steps = "child [ burn 300 report ] wait report obey";
    let launch = Windows.launch(Program::new().command(steps).stdin(input).stdout(output), false);
    let lines = BufReader::new(&reports).lines().map(|line| line.unwrap());
    let [child, parent] = lines.flat_map(Report::all_in).take(2).collect::<Vec<_>>()[..] else {
        panic!("a report is missing")
    };
    let mut job = launch.unwrap().account.unwrap();
    for is_news in [true, false, false] {
        assert_near(job.total().unwrap().unwrap().total, child.cpu + parent.cpu);
        assert_eq!(job.members().unwrap().contains(&child.pid), is_news);
    }
}

/// Runs the test called `name` again in a process of its own, where no other takes snapshots.
/// Returns whether this is that process.
fn is_alone(name: &str, environment: &[(&str, &str)]) -> bool {
    const ALONE: &str = "CPUSCOPE_TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        return true;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    let output =
        again.arg(name).env(ALONE, "1").envs(environment.iter().copied()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    false
}

#[test]
fn wine_without_the_shim_is_refused() {
    let is_wine = handle::export(c"ntdll.dll", c"wine_get_version").is_some();
    if !is_wine || !is_alone("wine_without_the_shim", &[("CROSS_WINE_STOCK", "1")]) {
        return;
    }
    for source in [Source::Auto, Source::Cycles, Source::Times, Source::Snapshot] {
        let errors = [Windows.open(std::process::id(), source).err(), Windows.table(source).err()];
        assert!(errors.into_iter().all(|error| error.unwrap().to_string().contains("Wine")));
    }
}

#[test]
fn one_snapshot_serves_a_round_and_a_held_process_needs_none() {
    if !is_alone("one_snapshot_serves_a_round", &[]) {
        return;
    }
    let mut load = Load::start();
    let pid = load.pid();
    let mut processes = [(); 3].map(|()| process::pin(pid, Source::Auto, denied()).unwrap());
    let mut table = Windows.table(Source::Auto).unwrap();
    let before = snapshot::shared().count();
    let taken = || snapshot::shared().count() - before;
    let listed = Windows.now();
    begin_round();
    for process in &mut processes {
        process.read().unwrap();
        std::thread::sleep(ms(5));
        table.refresh().unwrap();
        Windows.threads(pid).unwrap();
    }
    assert_eq!(taken(), 1);

    let mut newborn = Load::start();
    let used = [load.run("burn 100").cpu, newborn.run("burn 100").cpu];
    begin_round();
    table.refresh_held().unwrap();
    // That takes a snapshot only if the last one is a second old.
    let before_looks = taken();
    assert!(before_looks == 1 || Windows.now() - listed > ms(1000));
    for (pid, used) in [pid, newborn.pid()].into_iter().zip(used) {
        table.hold(pid);
        let Lookup::Found(info) = table.inspect(pid).unwrap() else { panic!("not found") };
        assert_near(info.own.total, used);
        assert!(info.comm.starts_with("cpuscope-") && info.parent == std::process::id());
    }
    assert_eq!(taken(), before_looks);
}

#[test]
fn numbers_that_only_resemble_a_pid_are_refused() {
    let pid = std::process::id();
    Windows.check_pid(pid).unwrap();
    // SAFETY: the call takes no pointers.
    for number in [pid + 1, pid + 3, unsafe { GetCurrentThreadId() }] {
        let error = Windows.check_pid(number).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(&format!(" {pid};")), "{error}");
    }
    assert_eq!(Windows.check_pid(u32::MAX).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(Windows.open(pid + 1, Source::Auto).err().unwrap().kind(), ErrorKind::NotFound);
}

#[test]
fn the_table_knows_a_childs_parent_arguments_and_limit() {
    let (mut load, used) = idle_load();
    let mut table = Windows.table(Source::Auto).unwrap();
    let Lookup::Found(entry) = table.inspect(load.pid()).unwrap() else { panic!("not listed") };
    assert_eq!(entry.parent, std::process::id());
    assert_near(entry.own.total, used);
    assert!(table.age(&entry).unwrap() >= BURN / 2);
    assert!(table.arguments(load.pid()).unwrap().join(" ").ends_with("--workload obey"));

    let threads = Windows.threads(load.pid()).unwrap();
    let busiest = threads.iter().max_by_key(|thread| thread.running).unwrap();
    assert!(busiest.running > used / 2);
    assert_eq!(Windows.thread_name(std::process::id(), busiest.tid), None);

    // SAFETY: `load` keeps the handle open.
    assert_ne!(unsafe { SetProcessAffinityMask(load.child().as_raw_handle(), 1) }, 0);
    assert_eq!(Windows.limits().survey(&[load.pid()]).affinity, Some(1));
    load.finish();
}

#[test]
fn a_process_that_exits_after_the_snapshot_is_not_given_stale_times_as_final() {
    let mut load = Load::start();
    let mut table = Windows.table(Source::Auto).unwrap();
    table.hold(load.pid());
    let used = load.run("burn 100").cpu;
    load.finish();
    let Lookup::Found(entry) = table.inspect(load.pid()).unwrap() else { panic!("not held") };
    assert!(entry.exited && entry.own.total + ms(50) >= used, "{entry:?}");
}

#[test]
fn a_thread_has_its_name() {
    // SAFETY: the call takes no pointers.
    let own_name =
        || Windows.thread_name(std::process::id(), unsafe { GetCurrentThreadId() }.into());
    let thread = std::thread::Builder::new().name("wörker".to_owned()).spawn(own_name).unwrap();
    assert_eq!(thread.join().unwrap().as_deref(), Some("wörker"));
}

#[test]
fn every_processor_group_is_counted() {
    assert_eq!(Windows.cpus(), limits::group_sizes().iter().sum::<u32>());
    let (start, before) = (Windows.now(), Windows.busy_time().unwrap());
    let _load = idle_load();
    let busy = Windows.busy_time().unwrap() - before;
    let most = (Windows.now() - start + ms(50)) * Windows.cpus();
    assert!((BURN / 2..=most).contains(&busy), "{busy:?}");
}

#[test]
fn a_job_without_the_service_manager_is_not_taken_for_a_containers() {
    assert!(limits::is_in_narrower_job());
    // Outside a container, that is no reason to withhold the limit.
    assert!(!Windows.limits().is_quota_unknown());
}

#[test]
fn a_wait_ends_at_its_deadline_at_any_of_200_handles_or_at_a_stop() {
    // SAFETY: both pointers may be null, and the handle is new.
    let event = |_| unsafe { handle::own(CreateEventW(null(), 1, 0, null())) }.unwrap();
    let events: Vec<OwnedHandle> = (0..200).map(event).collect();
    let exits: Vec<_> = events.iter().map(|it| ExitHandle(it.as_raw_handle() as usize)).collect();
    let mut waiter = Windows.waiter().unwrap();
    let deadline = Windows.now() + ms(50);
    assert_eq!(waiter.wait(deadline, &exits).unwrap(), Wake::Deadline);
    assert!(Windows.now() >= deadline);

    let patience = Windows.now() + ms(60_000);
    for index in [199, 64, 63, 62, 0] {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(ms(10));
                // SAFETY: the event is open.
                unsafe { SetEvent(events[index].as_raw_handle()) };
            });
            assert_eq!(waiter.wait(patience, &exits).unwrap(), Wake::Exit(index));
        });
        // SAFETY: the event is open.
        unsafe { ResetEvent(events[index].as_raw_handle()) };
    }
    assert!(Windows.now() < patience);

    waiter.stop_on_signals().unwrap();
    assert_eq!(console::on_event(windows_sys::Win32::System::Console::CTRL_C_EVENT), 1);
    assert_eq!(waiter.wait(patience, &exits).unwrap(), Wake::Stopped);
    assert_eq!(waiter.wait(Duration::ZERO, &[]).unwrap(), Wake::Stopped);
}

#[test]
fn a_launched_command_is_in_its_job_and_outlives_it() {
    let (input, mut steps) = std::io::pipe().unwrap();
    let Launch { child, account } = Windows
        .launch(Program::new().command("burn 300 obey").stdin(input).stdout(Stdio::null()), false)
        .unwrap();
    let mut account = account.unwrap();
    assert!(account.members().unwrap().contains(&child.pid()));
    drop(account);
    assert!(child.collect(child.pid()).is_none());
    steps.write_all(b"exit 259\n").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(STILL_ACTIVE));
    let cpu = child.collect(child.pid()).unwrap().cpu;
    assert!(cpu.unwrap().total() + ms(50) >= BURN, "{cpu:?}");
}

#[test]
fn a_job_lists_every_descendant_even_an_orphan() {
    let (input, _keep_open) = std::io::pipe().unwrap();
    let (reports, output) = std::io::pipe().unwrap();
    let steps = "repeat 4 [ child [ report obey ] ] orphan [ report sleep 9000 ] obey";
    let launch = Windows.launch(Program::new().command(steps).stdin(input).stdout(output), false);
    let lines = BufReader::new(&reports).lines().map(|line| line.unwrap());
    let descendants: Vec<Report> = lines.flat_map(Report::all_in).take(5).collect();
    let members = launch.unwrap().account.unwrap().members().unwrap();
    assert_eq!(descendants.iter().filter(|it| members.contains(&it.pid)).count(), 5);
}

#[test]
fn a_child_that_breaks_away_starts_and_stays_in_the_job() {
    const INSIDE: &str = "CPUSCOPE_TEST_INSIDE_JOB";
    if std::env::var_os(INSIDE).is_some() {
        // The blank line ends the one that the test harness has begun.
        std::io::stdout().write_all(b"\n").unwrap();
        let mut child = Program::new().command("report obey");
        child.creation_flags(CREATE_BREAKAWAY_FROM_JOB).status().unwrap();
        std::process::exit(0);
    }
    let (input, _keep_open) = std::io::pipe().unwrap();
    let (reports, output) = std::io::pipe().unwrap();
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.arg("a_child_that_breaks_away").env(INSIDE, "1").stdin(input).stdout(output);
    let launch = Windows.launch(&mut again, false).unwrap();
    drop(again);
    let lines = BufReader::new(&reports).lines().map(|line| line.unwrap());
    let child = lines.flat_map(Report::all_in).next().expect("the child starts");
    assert!(launch.account.unwrap().members().unwrap().contains(&child.pid));
}

#[test]
fn an_interpreter_goes_by_the_name_of_its_script() {
    let directory = tempfile::tempdir().unwrap();
    // The load's step stands where a script would.
    let load = Load::spawn(Program::named(directory.path(), "Python3").command("obey"));
    let names = names::of_program(load.pid(), "Python3.exe");
    assert_eq!((&*names.shown, &names.aliases[..]), ("obey", &["Python3.exe".to_owned()][..]));
    let mut process = Windows.open(load.pid(), Source::Auto).unwrap();
    assert_eq!(process.describe().name.as_deref(), Some("obey"));
}

#[test]
fn a_process_that_is_looked_for_while_it_starts_has_one_identity_and_a_name() {
    let mut load = Load::start();
    let mut table = Windows.table(Source::Auto).unwrap();
    let parent = load.pid();
    let mut seen = std::collections::HashMap::new();
    std::thread::scope(|scope| {
        let starter = scope.spawn(|| load.run("repeat 5 [ child [ sleep 60000 ] ]"));
        let mut last_round = false;
        while !std::mem::replace(&mut last_round, starter.is_finished()) {
            std::thread::sleep(ms(2));
            begin_round();
            table.refresh().unwrap();
            for pid in table.pids().unwrap() {
                match table.inspect(pid).unwrap() {
                    Lookup::Found(entry) if entry.parent == parent => {
                        seen.insert(entry.id, entry.comm);
                    }
                    _ => {}
                }
            }
        }
    });
    seen.retain(|_, name| !name.eq_ignore_ascii_case("conhost.exe"));
    assert_eq!(seen.len(), 5, "{seen:?}");
    assert!(seen.values().all(|name| name.starts_with("cpuscope-")), "{seen:?}");
}

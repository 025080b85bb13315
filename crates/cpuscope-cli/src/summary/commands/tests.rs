use jiff::Timestamp;

use super::*;

fn at(seconds: f64) -> Timestamp {
    Timestamp::from_microsecond((seconds * 1e6) as i64).unwrap()
}

/// `command` is split at spaces.
fn process(pid: u32, parent: u32, life: [f64; 2], command: &str, own_s: f64) -> Process {
    let words: Vec<String> = command.split(' ').map(String::from).collect();
    Process {
        pid,
        parent_pid: Some(parent),
        name: words[0].clone(),
        command: Some(words),
        start: at(life[0]),
        end: Some(at(life[1])),
        own_s,
        own_complete: true,
        ..Process::default()
    }
}

fn waiting(waiting_s: f64, process: Process) -> Process {
    Process { waiting_s: Some(waiting_s), ..process }
}

/// Readings of one second each.
fn job(cores: &[f64], processes: &[Process]) -> Commands {
    let mut commands = Commands::default();
    for (second, &cores) in (1..).zip(cores) {
        commands.add_reading(&Reading::new(at(f64::from(second)), "make", 1.0, cores));
    }
    processes.iter().for_each(|process| commands.add_process(process));
    commands
}

fn steps(processes: &[Process]) -> Vec<String> {
    let told = |it: &Step| format!("{} {:.0} {:.0}", it.name, it.wall_s().unwrap(), it.cpu_s);
    job(&[1.0], processes).steps().unwrap().iter().map(told).collect()
}

fn stretches(commands: &Commands) -> Vec<(f64, f64, String)> {
    let stretches = commands.parallelism().unwrap().stretches.into_iter();
    let name = |running: Option<Process>| running.map(|it| it.name).unwrap_or_default();
    stretches.map(|it| (it.start_s, it.duration_s, name(it.running))).collect()
}

#[test]
fn steps_hold_their_descendants_and_are_found_through_wrappers_in_any_order() {
    let mut processes = vec![
        process(2, 1, [0.0, 0.001], "nice sh", 0.0),
        process(2, 1, [0.001, 6.0], "sh -c", 0.0),
        Process { unseen_children_s: 2.0, ..process(3, 2, [0.002, 6.0], "configure", 1.0) },
        // A child can seem older than its parent.
        process(4, 3, [0.0015, 2.0], "cc conftest.c", 2.0),
        // The shell ends in `exec`.
        process(2, 1, [6.0, 6.001], "env make", 0.0),
        process(2, 1, [6.001, 10.0], "make", 0.0),
        process(5, 2, [6.1, 10.0], "cc a.c", 4.0),
        // The PID of the first compiler is used again.
        process(4, 2, [6.1, 10.0], "cc b.c", 4.0),
    ];
    assert_eq!(steps(&processes), ["configure 6 5", "make 4 8"]);
    processes.reverse();
    assert_eq!(steps(&processes), ["configure 6 5", "make 4 8"]);
}

#[test]
fn a_command_that_does_the_work_itself_is_no_wrapper() {
    let shell = process(2, 1, [0.0, 9.0], "sh -c", 0.0);
    let compiler = process(3, 2, [0.0, 9.0], "rustc", 8.0);
    assert_eq!(steps(&[shell, compiler, process(4, 3, [8.0, 9.0], "ld", 1.0)]), ["rustc 9 9"]);
}

#[test]
fn processes_that_are_their_own_ancestors_do_no_harm() {
    let cycle = [process(2, 3, [0.0, 2.0], "a", 1.0), process(3, 2, [0.0, 2.0], "b", 1.0)];
    assert_eq!(steps(&cycle).len(), 1);
    assert_eq!(steps(&[process(2, 2, [0.0, 2.0], "a", 1.0)]), ["a 2 1"]);
}

#[test]
fn of_very_many_processes_few_are_kept_and_no_time_is_lost() {
    let mut processes = Vec::new();
    for (step, pid, name) in [(0, 3, "first"), (1, 4, "second")] {
        for n in step * 10_000..(step + 1) * 10_000 {
            let (start, driver) = (f64::from(n), 10 + 2 * (n % 5000));
            processes.push(process(driver + 1, driver, [start + 0.1, start + 0.5], "cc1", 0.5));
            processes.push(process(driver, pid, [start, start + 0.6], "cc", 0.25));
        }
        let start = f64::from(step) * 10_000.0;
        processes.push(process(pid, 2, [start, start + 10_000.0 - f64::from(step)], name, 0.0));
    }
    processes.push(process(2, 1, [0.0, 20_000.0], "sh", 0.0));
    assert_eq!(steps(&processes), ["first 10000 7500", "second 9999 7500"]);
    let commands = job(&[1.0], &processes);
    assert!(commands.processes.iter().count() < 10_000);
    assert_eq!((commands.count(), commands.costliest().len()), (40_003, crate::record::MAX_ROWS));
}

#[test]
fn a_stretch_names_what_worked_or_what_was_waited_for() {
    let processes = [
        process(3, 2, [0.0, 2.0], "curl", 0.0),
        process(4, 2, [2.0, 4.0], "cc", 2.0),
        process(5, 2, [4.0, 7.0], "ld", 2.9),
        process(2, 1, [0.0, 7.0], "make", 0.1),
    ];
    let commands = job(&[0.0, 0.0, 4.0, 4.0, 1.0, 1.0, 1.0], &processes);
    assert_eq!(stretches(&commands), [(4.0, 3.0, "ld".into()), (0.0, 2.0, "curl".into())]);
    assert!(stretches(&job(&[1.0; 7], &processes)).is_empty());
}

#[test]
fn on_a_busy_machine_the_runnable_threads_tell_what_was_serial() {
    // The job gets half a core throughout.
    let mut processes = vec![waiting(3.5, process(3, 2, [0.0, 4.0], "cc", 0.5)); 4];
    processes.push(waiting(1.0, process(4, 2, [4.0, 6.0], "ld", 1.0)));
    let commands = job(&[0.5; 6], &processes);
    assert_eq!(stretches(&commands), [(4.0, 2.0, "ld".into())]);
    let parallelism = commands.parallelism().unwrap();
    assert!(parallelism.knows_waiting);
    assert_eq!((parallelism.serial_s, parallelism.shortest_s), (2.0, 1.0));
}

#[test]
fn no_command_is_blamed_where_many_shared_a_core() {
    let cores = [4.0, 1.0, 1.0, 1.0, 1.0];
    let shared = vec![process(3, 2, [1.0, 5.0], "cc", 0.5); 8];
    assert_eq!(stretches(&job(&cores, &shared)), [(1.0, 4.0, String::new())]);
    let turn = |start: f64| process(3, 2, [start, start + 1.0], "cc", 1.0);
    let mut in_turns = [1.0, 2.0, 3.0, 4.0].map(turn).to_vec();
    in_turns.push(process(2, 1, [1.0, 5.0], "script", 0.0));
    assert_eq!(stretches(&job(&cores, &in_turns)), [(1.0, 4.0, "script".into())]);
}

#[test]
fn forked_workers_are_no_steps() {
    let main = process(2, 1, [0.0, 9.0], "python3 mp.py", 1.0);
    let worker = |pid| process(pid, 2, [1.0, 5.0], "python3 mp.py", 4.0);
    assert_eq!(steps(&[main, worker(3), worker(4)]), ["python3 9 9"]);
}

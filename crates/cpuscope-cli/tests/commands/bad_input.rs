//! Bad input gets one line with the cause and the remedy, the right status, and no number.

use crate::support::*;
use workload::Load;

const COMMANDS: [&str; 3] = ["", "get", "watch --count 1"];

#[test]
fn pids_that_no_process_can_have() {
    for command in COMMANDS {
        for pid in ["0", "-1", "-12345", "4294967296", "99999999999999999999999"] {
            cpuscope(&format!("{command} {pid}"))
                .finish()
                .refuses(2, &[pid, "PID", "cpuscope top"]);
        }
        // Cut to fewer bits, each of these would be this very process.
        for bit in [29, 31, 32] {
            let pid = (u64::from(std::process::id()) + (1 << bit)).to_string();
            let outcome = cpuscope(&format!("{command} {pid}")).finish();
            let status = if outcome.status == Some(3) { 3 } else { 2 };
            outcome.refuses(status, &[&pid]);
        }
    }
}

#[test]
fn a_process_that_is_a_zombie_or_gone() {
    let mut load = Load::start();
    let (pid, mut counter) = (load.pid().to_string(), cpuscope::Counter::new(load.pid()).unwrap());
    load.send("exit 0");
    crate::truth::to_the_end(&mut counter, crate::truth::FOREVER);
    let cause = if cfg!(target_os = "linux") { "zombie" } else { "" };
    for command in COMMANDS {
        cpuscope(&format!("{command} {pid}")).finish().refuses(3, &[&pid, cause]);
    }
    load.finish();
    for command in COMMANDS {
        cpuscope(&format!("{command} {pid}")).finish().refuses(3, &[&pid, "cpuscope"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_id_of_a_thread() {
    let own = std::fs::read_link("/proc/thread-self").unwrap();
    let thread = || {
        let link = std::fs::read_link("/proc/thread-self").unwrap();
        assert_ne!(link, own);
        let tid = link.file_name().unwrap().to_str().unwrap();
        for command in COMMANDS {
            let process = std::process::id().to_string();
            cpuscope(&format!("{command} {tid}")).finish().refuses(2, &[tid, "thread", &process]);
        }
    };
    std::thread::scope(|scope| scope.spawn(thread).join().unwrap());
}

#[test]
fn durations_that_are_too_short_or_not_durations() {
    let pid = std::process::id();
    for option in ["get --window", "watch --interval", "watch --duration"] {
        for (value, remedy) in [
            ("999us", "1ms or more"),
            ("0", "1ms or more"),
            ("1,5s", "1.5"),
            ("-1s", "negative"),
            ("soon", "250ms"),
            ("NaN", "250ms"),
        ] {
            cpuscope(&format!("{option} {value} {pid}")).finish().refuses(2, &[value, remedy]);
        }
    }
}

#[test]
fn other_bad_usage() {
    let pid = std::process::id();
    for (arguments, words) in [
        ("get".to_owned(), &["no target"][..]),
        (format!("get {pid} --format xml"), &["xml", "json"]),
        (format!("get {pid} --scale all"), &["all", "machine"]),
        (format!("get {pid} --by user"), &["user", "thread"]),
        (format!("get {pid} --source magic"), &["magic", "auto"]),
        (format!("get {pid} --no-such-option"), &["--no-such-option"]),
        (format!("watch {pid} --count 0"), &["1 or more"]),
        (format!("get {pid},{pid}"), &["each PID"]),
        ("get --match (".to_owned(), &["regular expression"]),
        ("run".to_owned(), &["COMMAND"]),
    ] {
        cpuscope(&arguments).finish().refuses(2, words);
    }
}

#[test]
fn an_option_that_would_do_nothing_is_refused() {
    let pid = std::process::id();
    for (arguments, option) in [
        (format!("get {pid} --format json --scale machine"), "--scale"),
        (format!("get {pid} --format csv -v"), "--verbose"),
        (format!("get {pid} --rows 3"), "--rows"),
        (format!("get {pid} --format raw --why"), "--why"),
        (format!("watch {pid} --format raw --by thread"), "--by"),
        (format!("watch {pid} --format json --by thread --rows 3"), "--rows"),
        ("run --scale machine -- true".to_owned(), "--scale"),
        ("run --format csv --by process -- true".to_owned(), "--by"),
        ("report r --scale machine".to_owned(), "--scale"),
        ("run --by none --rows 3 -- true".to_owned(), "--rows"),
        ("run --format raw --name x -- true".to_owned(), "--name"),
    ] {
        cpuscope(&arguments).finish().refuses(2, &[option, "would do nothing"]);
    }
    let refusal = cpuscope(&format!("get {pid} --format raw --why")).finish().stderr;
    assert!(!refusal.contains("--record"), "{refusal}");
}

#[test]
fn a_first_word_that_is_no_command_is_a_target() {
    cpuscope("no-such-program").finish().refuses(3, &["no process is named no-such-program"]);
    cpuscope("wacth").finish().exits(3).says(&["did you mean `cpuscope watch`?"]);
}

#[test]
fn a_command_is_not_started_after_a_bad_option() {
    for option in ["--interval 0", "--max-mean 1,5", "--max-cpu-time -1s"] {
        cpuscope(&format!("run {option}")).launching("report").refuses(2, &[]);
    }
    let foreign = if cfg!(windows) { "procfs" } else { "snapshot" };
    cpuscope(&format!("run --source {foreign}")).launching("report").refuses(125, &[foreign]);
}

#[test]
fn a_hostile_argument_stays_text_in_the_message() {
    for option in ["--", "--pidfile", "--window", "--format"] {
        let outcome = cpuscope(&format!("get {option}")).arg("x\x1b[2J\x07\ny").finish();
        assert!(!outcome.stderr.trim_end().contains(char::is_control), "{outcome:?}");
        assert!(matches!(outcome.status, Some(1..=3)), "{outcome:?}");
    }
}

//! Names whose work is done by children, or by processes that come and go.

use crate::support::*;
use workload::{Load, Program};

/// The steps that start `program` as a child, and have it take `steps`.
fn child_running(program: &Program, steps: &str) -> String {
    let words: Vec<String> =
        program.args(steps).iter().map(|word| word.to_string_lossy().into_owned()).collect();
    format!("child [ exec {} ]", words.join(" "))
}

#[test]
fn a_name_whose_grandchild_is_busy_gets_a_hint_and_is_not_taken_for_idle() {
    let folder = tempfile::tempdir().unwrap();
    let name = unique("train");
    let mut script = Load::spawn(Program::named(folder.path(), &name).command("obey"));
    let wait = format!("wait {name} --below 5 --for 500ms --timeout 2s");
    cpuscope(&wait).finish().exits(0);

    script.run(&child_running(&Program::new(), "child [ report spin 20000 ] wait"));
    script.next_report();
    cpuscope(&format!("get {name}")).finish().exits(0).says(&["its children used", "--tree"]);
    let reading = cpuscope(&format!("get {name} --format json")).finish().reading();
    assert!(reading["complete"] == true && seconds(&reading, "left_out_s") > ms(20), "{reading}");
    cpuscope(&wait).finish().exits(124).says(&["children are busy", "--tree"]);
}

#[test]
fn a_followed_name_that_keeps_crashing_gives_one_reading_of_the_whole_window() {
    let folder = tempfile::tempdir().unwrap();
    let name = unique("crash");
    let service = child_running(&Program::named(folder.path(), &name), "burn 60");
    let mut supervisor = Load::start();
    supervisor.send(&format!("repeat 200 [ {service} wait ]"));
    let get = format!("get {name} --follow --window 1s --format json");
    let reading = cpuscope(&get).finish().reading();
    assert!(seconds(&reading, "window_s") > ms(900), "{reading}");
    assert!(seconds(&reading, "cpu_s") > ms(60), "{reading}");
}

#[test]
#[ignore = "needs root"]
fn another_users_script_keeps_no_time_of_the_script_that_it_execs() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("launcher.sh"), "read -r go; exec sh real.sh\n").unwrap();
    let real = "i=0; while [ $i -lt 150000 ]; do i=$((i + 1)); done; sleep 0.5; :\n";
    std::fs::write(folder.path().join("real.sh"), real).unwrap();
    let mut script = std::process::Command::new("sh");
    script.arg("launcher.sh").current_dir(folder.path()).stdin(std::process::Stdio::piped());
    let mut script = script.spawn().unwrap();
    let arguments = format!("watch {} --tree --by program --interval 50ms", script.id());
    let mut watch = Watch::start(&mut cpuscope_as_nobody(&arguments));
    drop(script.stdin.take());
    script.wait().unwrap();
    let summary = watch.finish().lines().pop().unwrap();
    assert!(time_of(&summary, "launcher.sh") < time_of(&summary, "real.sh") / 4, "{summary}");
}

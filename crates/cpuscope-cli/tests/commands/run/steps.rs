//! The steps of real jobs.

use crate::support::*;
use workload::Program;

/// Runs a script in which `$0` is the load.
fn run(options: &str, script: &str) -> Outcome {
    let load = Program::new().args("").join(" ".as_ref());
    let script = script.replace("$0", load.to_str().unwrap());
    cpuscope(&format!("run --commands {options} -- sh -c")).arg(script).finish().exits(0)
}

#[test]
fn a_step_has_the_time_of_children_too_brief_to_be_seen() {
    let script =
        "env $0 repeat 300 [ child [ burn 1 ] wait ] report sleep 50; $0 burn 80 sleep 50; :";
    let outcome = run("--format json", script);
    let summary = outcome.summary();
    let first = &summary["steps"][0];
    assert!(first["command"].to_string().contains("repeat"), "{summary}");
    let truth = outcome.reports()[0].with_children().as_secs_f64();
    // The kernel rounds the time of children down by up to 20 ms.
    assert!(
        (seconds(first, "cpu_s").as_secs_f64() - truth).abs() < 0.03 + 0.05 * truth,
        "{truth}: {first}"
    );
}

#[test]
fn a_serial_stretch_is_found_however_few_cores_the_job_gets() {
    let script = "$0 repeat 4 [ child [ burn 300 ] ] wait; $0 name alone burn 1000; :";
    let text = run("", script).stderr;
    let serial = text.split_once("serial or idle").expect(&text).1;
    assert!(serial.contains("alone") && !serial.contains("repeat"), "{text}");
    assert!(text.contains("could save at most"), "{text}");
}

//! `--by unit`, and the units of processes, on real cgroups that are named as systemd names them.

use crate::support::*;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use workload::Load;

/// A slice in the hierarchy that accounts for CPU time. It is removed with the units in it.
pub struct Slice {
    directory: PathBuf,
    pub name: String,
}

impl Slice {
    pub fn new() -> Slice {
        let tops = ["/sys/fs/cgroup/cpuacct", "/sys/fs/cgroup"].map(Path::new);
        let top = tops.iter().find(|top| top.join("cgroup.procs").exists()).unwrap();
        let name = format!("{}.slice", unique_name());
        fs::create_dir(top.join(&name)).unwrap();
        Slice { directory: top.join(&name), name }
    }

    /// Makes a unit, and moves `load` into it.
    pub fn add(&self, unit: &str, load: &Load) {
        fs::create_dir(self.directory.join(unit)).unwrap();
        fs::write(self.directory.join(unit).join("cgroup.procs"), load.pid().to_string()).unwrap();
    }

    fn cpu_s(&self, unit: &str) -> f64 {
        let read = |file| fs::read_to_string(self.directory.join(unit).join(file));
        match read("cpuacct.usage") {
            Ok(nanoseconds) => nanoseconds.trim().parse::<f64>().unwrap() / 1e9,
            Err(_) => {
                let stat = read("cpu.stat").unwrap();
                stat.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1e6
            }
        }
    }
}

impl Drop for Slice {
    fn drop(&mut self) {
        for entry in fs::read_dir(&self.directory).unwrap().flatten() {
            _ = fs::remove_dir(entry.path());
        }
        _ = fs::remove_dir(&self.directory);
    }
}

/// The time of the rows of `readings` whose name contains `name`.
fn time_of(readings: &[Value], name: &str) -> f64 {
    let rows = readings.iter().flat_map(|reading| reading["by"].as_array().unwrap());
    let named = rows.filter(|row| row["name"].as_str().is_some_and(|it| it.contains(name)));
    named.map(|row| number(row, "cpu_s")).sum()
}

#[test]
#[ignore = "needs root"]
fn a_slice_is_divided_among_its_units_even_if_they_come_and_go() {
    let slice = Slice::new();
    let mut steady = Load::start();
    slice.add("steady.service", &steady);
    let mut command = cpuscope("watch --by unit --interval 200ms --unit");
    let mut watch = Watch::start(command.arg(&slice.name));
    let before = [slice.cpu_s(""), slice.cpu_s("steady.service")];
    steady.run("burn 200");
    for _ in 0..3 {
        let mut job = Load::start();
        slice.add("job.service", &job);
        job.run("burn 60");
        drop(job);
        until("the unit is removed", || {
            fs::remove_dir(slice.directory.join("job.service")).is_ok()
        });
    }
    let readings = watch.catch_up();
    let steady_s = slice.cpu_s("steady.service") - before[1];
    let jobs_s = slice.cpu_s("") - before[0] - steady_s;
    let ended_s = time_of(&readings, &format!("(children of {})", slice.name));
    assert!((time_of(&readings, "steady.service") - steady_s).abs() < 0.03, "{readings:?}");
    assert!((time_of(&readings, "job.service") + ended_s - jobs_s).abs() < 0.03, "{readings:?}");
}

#[test]
#[ignore = "needs root"]
fn top_lists_and_records_a_unit_by_its_own_account() {
    let (slice, folder) = (Slice::new(), tempfile::tempdir().unwrap());
    let (mut load, unit) = (Load::start(), format!("{}.service", unique_name()));
    slice.add(&unit, &load);
    let path = folder.path().join("machine.jsonl");
    let mut top = cpuscope("top --by unit --interval 200ms --duration 60s --format json --record");
    let mut top = top.arg(&path).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let lines = std::io::BufRead::lines(std::io::BufReader::new(top.stdout.take().unwrap()));
    let all = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut readings = all.filter(|reading| reading["target"] == unit.as_str());
    assert_eq!(readings.next().unwrap()["listed"], "unit");
    let before_s = slice.cpu_s(&unit);
    load.run("burn 300");
    let done = jiff::Timestamp::now() + ms(200);
    let is_in_time = |reading: &Value| {
        reading["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() < done
    };
    let mut listed_s = 0.0;
    for reading in readings {
        listed_s += number(&reading, "cpu_s");
        if !is_in_time(&reading) {
            break;
        }
    }
    top.wait().unwrap();
    let used_s = slice.cpu_s(&unit) - before_s;
    assert!((listed_s - used_s).abs() < 0.01, "{listed_s} against {used_s}");
    let summary = json_lines(&fs::read_to_string(&path).unwrap()).pop().unwrap();
    assert!((time_of(&[summary], &unit) - used_s).abs() < 0.01);
    assert!(cpuscope("report --rows all").arg(&path).finish().ok().contains(&unit));
}

#[test]
#[ignore = "needs root"]
fn one_program_in_two_containers_has_two_rows() {
    let (slice, app) = (Slice::new(), App::new());
    let loads = [app.start(), app.start()];
    for (load, digit) in loads.iter().zip(["a", "b"]) {
        // No engine is asked for the name of such a container.
        slice.add(&format!("crio-{}.scope", digit.repeat(64)), load);
    }
    let listed = |options: &str, key: &str| {
        let command = format!("top --count 1 --interval 100ms --format json {options}");
        let mut lines = cpuscope(&command).finish().exits(0).lines();
        lines.retain(|line| line["name"] == app.name.as_str());
        let mut values: Vec<_> =
            lines.iter().map(|it| it[key].as_str().unwrap().to_owned()).collect();
        values.sort();
        values
    };
    let containers = ["container aaaaaaaaaaaa", "container bbbbbbbbbbbb"];
    assert_eq!(listed("", "unit"), containers);
    assert_eq!(
        listed("--by program", "target"),
        containers.map(|it| format!("{} in {it}", app.name))
    );
}

#[test]
fn only_a_cgroup_has_units() {
    for command in [format!("get {} --by unit", std::process::id()), "run --by unit true".into()] {
        assert!(cpuscope(&command).finish().stderr.contains("broken down by unit"), "{command}");
    }
}

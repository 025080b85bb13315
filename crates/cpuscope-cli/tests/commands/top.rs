//! `cpuscope top` on a pipe.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::{App, Finish, cpuscope, json_lines};
use serde_json::Value;
use workload::Load;

fn top(options: &str) -> Command {
    cpuscope(&format!("top --interval 100ms {options}"))
}

fn printed(options: &str) -> String {
    let output = top(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn percent_in(cell: &str) -> f64 {
    if cell == "<0.1%" { 0.01 } else { cell.trim_matches(['%', '~', '>']).parse().expect(cell) }
}

/// The CPU time that `top` sees `load` use during `steps`, and what it and its children report.
fn seen_and_true(load: &mut Load, options: &str, steps: &str, children: usize) -> (f64, f64) {
    let mut child = top(&format!("--format json --count 600 {options}"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let target = load.pid().to_string();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut readings = lines
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
        .inspect(|line| {
            assert!(line["type"] == "reading" && line["target"] == line["pid"].to_string().as_str())
        })
        .filter(|line| line["target"] == target.as_str());
    let before = load.report();
    readings.next().unwrap();
    let mut used = load.run(steps).cpu - before.cpu;
    used += (0..children).map(|_| load.next_report().cpu).sum();
    let done = jiff::Timestamp::now();
    let (mut seen, mut later) = (0.0, 0);
    while later < 2 {
        let reading = readings.next().unwrap();
        seen += reading["cpu_s"].as_f64().unwrap();
        seen += reading["exited_children_s"].as_f64().unwrap_or(0.0);
        later +=
            i32::from(reading["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > done);
    }
    drop(readings);
    assert!(child.wait().unwrap().success(), "a closed pipe is a normal end");
    (seen, used.as_secs_f64())
}

#[test]
fn the_readings_of_a_process_add_up_to_its_own_time() {
    let (seen, used) = seen_and_true(&mut Load::start(), "", "burn 300", 0);
    assert!((seen - used).abs() < 0.05, "{seen} against {used}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_tree_has_the_time_of_its_children() {
    let steps = "child [ burn 300 report ] wait";
    let (seen, used) = seen_and_true(&mut Load::start(), "--tree", steps, 1);
    assert!((seen - used).abs() < 0.1, "{seen} against {used}");
}

#[test]
fn every_format_is_busiest_first() {
    let _busy = Load::spinning(1);
    let raw = printed("--count 1 --format raw").lines().map(|it| it.parse().unwrap()).collect();
    let csv = printed("--count 1 --format csv");
    let mut csv = csv::Reader::from_reader(csv.as_bytes());
    let column = csv.headers().unwrap().iter().position(|it| it == "percent_of_core").unwrap();
    let csv = csv.records().map(|record| record.unwrap()[column].parse().unwrap()).collect();
    for percents in [raw, csv] as [Vec<f64>; 2] {
        assert!(percents.len() >= 3 && percents.is_sorted_by(|a, b| a >= b), "{percents:?}");
    }
    // Text rounds each figure to the digits that are known of it.
    let text = printed("--count 1 --rows all");
    let rows = text.lines().skip(2).map(|row| rounded(row.split_whitespace().nth(1).unwrap()));
    assert!(rows.is_sorted_by(|a, b| a.0 + a.1 >= b.0 - b.1), "{text}");
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_process_is_in_every_verbose_list_with_its_name_as_text() {
    let directory = tempfile::tempdir().unwrap();
    let mut load =
        Load::spawn(workload::Program::named(directory.path(), "a\x1b[2J\nb").command("obey"));
    load.report();
    assert!(!printed("--count 1").contains(&format!("\n{:>7} ", load.pid())), "it is folded");
    let text = printed("--count 3 -v");
    let rows = text.lines().filter(|row| row.starts_with(&format!("{:>7} ", load.pid())));
    assert_eq!(rows.filter(|row| row.ends_with(r"  a\x1b[2J\nb")).count(), 3, "{text}");
}

#[test]
fn what_cannot_be_listed_is_refused() {
    for (options, cause) in [
        ("--scale limit", "limit"),
        ("--by program --tree", "overlap"),
        ("--by program --commands", "arguments"),
        ("--by unit --tree", "lists of processes"),
        ("--by thread", "process, program"),
        ("--rows 0", "all"),
        ("--sort name", "cpu, memory, time"),
        ("--format json --commands", "arguments"),
        ("--format raw -v", "text"),
        ("--format csv --scale machine", "every scale"),
        ("--record /dev/null --tree", "prints none"),
        ("--record /dev/null --sort memory", "prints none"),
    ] {
        top(options).finish().refuses(2, &[cause]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn children_that_came_and_went_are_listed_under_their_parent() {
    let mut load = Load::start();
    let before = load.report();
    // The windows are long, so that few of the children live to see its end.
    let mut top = cpuscope("top --interval 500ms --count 600 --format json");
    let mut top = top.stdout(Stdio::piped()).spawn().unwrap();
    let pid = load.pid();
    let lines = BufReader::new(top.stdout.take().unwrap()).lines();
    let all = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut readings = all.filter(|reading| reading["pid"] == pid);
    readings.next().unwrap();
    let used = load.run("repeat 60 [ child [ burn 8 ] wait ]").children.unwrap()
        - before.children.unwrap();
    let done = jiff::Timestamp::now();
    let (mut shown, mut lists) = (0.0, 0.0);
    for reading in readings {
        shown += reading["exited_children_s"].as_f64().unwrap_or(0.0);
        lists += 1.0;
        if reading["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
            > done + crate::support::ms(200)
        {
            break;
        }
    }
    top.wait().unwrap();
    // A child that is alive at a list has that part under its own PID. `cutime` is in steps of 10 ms.
    let used = used.as_secs_f64();
    assert!((used - 0.012 * lists - 0.02..used + 0.02).contains(&shown), "{shown} of {used}");

    load.send("repeat 4000 [ child [ burn 8 ] wait ]");
    let row = format!("[{pid}])");
    crate::support::until("the text has their row", || {
        let text = printed("--count 2");
        text.lines().any(|line| line.starts_with("      -") && line.ends_with(&row))
    });
}

/// A percentage, and how far its rounding can have moved it.
fn rounded(cell: &str) -> (f64, f64) {
    let step = match (cell.contains('.'), cell.ends_with("0%") && cell != "0%") {
        (true, _) => 0.1,
        (false, true) => 10.0,
        (false, false) => 1.0,
    };
    (percent_in(cell), if cell.starts_with('>') { step } else { step / 2.0 })
}

#[test]
fn the_rows_add_up_to_the_line_of_the_machine() {
    let _busy = Load::spinning(1);
    for options in ["", "--by program", "--rows 1", "--sort memory"] {
        let text =
            cpuscope(&format!("top --count 1 --interval 500ms {options}")).finish().exits(0).stdout;
        let (total, mut slack) = rounded(text.split(' ').next().unwrap());
        let mut sum: f64 = 0.0;
        for row in text.lines().skip(2) {
            let (percent, rounding) = rounded(row.split_whitespace().nth(1).unwrap());
            sum += percent;
            slack += rounding;
        }
        let sum = sum.min(100.0 * f64::from(cpuscope::cpu_count()));
        assert!(total > 0.0 && (sum - total).abs() <= slack, "{text}");
        assert!(options != "--rows 1" || text.lines().count() == 4, "{text}");
    }
}

#[test]
fn every_format_obeys_the_order_and_the_number_of_rows() {
    let by_memory = json_lines(&printed("--count 1 --format json --sort memory"));
    let bytes: Vec<_> =
        by_memory.iter().map(|line| line["rss_bytes"].as_u64().unwrap_or(0)).collect();
    assert!(bytes[0] > 0 && bytes.is_sorted_by(|a, b| a >= b), "{bytes:?}");
    assert!(by_memory.iter().all(|line| line["listed"] == "process"));
    for (format, lines) in [("raw", 2), ("json", 2), ("csv", 3)] {
        assert_eq!(
            printed(&format!("--count 1 --rows 2 --format {format}")).lines().count(),
            lines
        );
    }
}

#[test]
fn the_time_so_far_counts_from_the_start_of_a_process() {
    let mut loads = [Load::start(), Load::start()];
    let used = [loads[0].run("burn 150").cpu, loads[1].run("burn 400").cpu];
    let text = printed("--count 1 --sort time --rows all");
    let find = |load: &Load| text.find(&format!("\n{:>7} ", load.pid())).expect(&text);
    assert!(find(&loads[1]) < find(&loads[0]), "{text}");
    let cells: Vec<&str> = text[find(&loads[1])..].split_whitespace().take(4).collect();
    let shown_ms: f64 = cells[2].parse().unwrap();
    let error_ms = (shown_ms - 1e3 * used[1].as_secs_f64()).abs();
    assert!(cells[3] == "ms" && error_ms < 35.0, "{cells:?} against {used:?}");
}

#[test]
fn a_child_is_indented_below_its_parent() {
    let app = App::new();
    let mut load = app.start();
    load.run("child [ report sleep 60000 ]");
    load.next_report();
    let text = printed("--count 1 --tree --rows all");
    let mut rows = text.lines().skip_while(|row| !row.starts_with(&format!("{:>7} ", load.pid())));
    let mut column_of_name = || rows.next().and_then(|row| row.find(&app.name)).expect(&text);
    assert_eq!(column_of_name() + 2, column_of_name(), "{text}");
}

#[test]
fn a_program_sums_its_processes() {
    let app = App::new();
    let mut loads = [app.start(), app.start()];
    let mut watch =
        top("--by program --format json --count 600").stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    let all = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut readings =
        all.filter(|reading| reading["target"].as_str().unwrap().starts_with(&app.name));
    let first = readings.next().unwrap();
    assert!(first["pid"].is_null() && first["processes"] == 2, "{first}");
    let mut used = 0.0;
    for load in &mut loads {
        let before = load.report();
        used += (load.run("burn 100").cpu - before.cpu).as_secs_f64();
    }
    let done = jiff::Timestamp::now() + crate::support::ms(300);
    let in_time = |reading: &Value| {
        reading["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() < done
    };
    let mut seen = 0.0;
    for reading in readings {
        seen += reading["cpu_s"].as_f64().unwrap();
        if !in_time(&reading) {
            break;
        }
    }
    watch.wait().unwrap();
    assert!((seen - used).abs() < 0.07, "{seen} against {used}");
}

#[cfg(unix)]
#[test]
fn a_row_has_its_user_and_has_its_arguments_only_on_request() {
    let load = Load::spawn(workload::Program::new().command("obey name hunter2\x1b"));
    let row = |options: &str| {
        let text = printed(&format!("--count 1 --rows all {options}"));
        text.lines().find(|row| row.starts_with(&format!("{:>7} ", load.pid()))).unwrap().to_owned()
    };
    let user = Command::new("id").arg("-un").finish().stdout;
    assert!(row("").contains(&format!("  {} ", user.trim())) && !row("").contains("hunter2"));
    assert!(row("--commands").ends_with(r"obey name hunter2\x1b"));
}

#[test]
fn a_recording_is_of_the_machine_by_program_and_has_no_arguments() {
    let app = App::new();
    let mut load = Load::spawn(app.program.command("obey name hunter2"));
    let before = load.report();
    load.send("spin 60000");
    let path = app.folder.path().join("machine.jsonl");
    let record = |options: &str| top(&format!("{options} --record")).arg(&path).finish();
    let outcome = record("--duration 500ms").exits(0).says(&["machine: "]);
    assert_eq!(outcome.stdout, "");
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(!text.contains("hunter2"));
    let lines = json_lines(&text);
    let [start, readings @ .., summary] = &lines[..] else { panic!("{text}") };
    assert!(start["targets"] == serde_json::json!(["machine"]) && summary["type"] == "summary");
    for reading in readings {
        let rows = reading["by"].as_array().unwrap();
        let sum: f64 = rows.iter().map(|row| row["cpu_s"].as_f64().unwrap()).sum();
        assert!((sum - reading["cpu_s"].as_f64().unwrap()).abs() < 1e-6, "{reading}");
    }
    let is_ours =
        |row: &&Value| row["name"].as_str().is_some_and(|name| name.starts_with(&app.name));
    let ours = summary["by"].as_array().unwrap().iter().find(is_ours).expect(&text);
    let mut clock = cpuscope::Counter::new(load.pid()).unwrap();
    let used = clock.sample().unwrap().cpu_time().saturating_sub(before.cpu);
    assert!(ours["cpu_s"].as_f64().unwrap() <= used.as_secs_f64() + 0.02, "{ours}");
    assert!(cpuscope("report --rows all").arg(&path).finish().ok().contains(&app.name));

    record("--count 1").refuses(2, &["--force"]);
    assert!(record("--count 1 --force --format text").exits(0).stdout.contains("of the machine"));
}

#[cfg(unix)]
#[test]
fn a_recording_has_processes_and_arguments_on_request_and_is_then_private() {
    use std::os::unix::fs::PermissionsExt;

    let app = App::new();
    let mut load = Load::spawn(app.program.command("obey name hunter2"));
    load.report();
    load.send("spin 60000");
    let path = app.folder.path().join("machine.jsonl");
    top("--count 5 --commands --by process --record").arg(&path).finish().exits(0);
    assert_eq!(std::fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0);
    let lines = json_lines(&std::fs::read_to_string(&path).unwrap());
    let is_ours = |it: &&Value| it["pid"] == load.pid();
    let row = lines.last().unwrap()["by"].as_array().unwrap().iter().find(is_ours).unwrap();
    assert!(row["command"].to_string().contains("hunter2"), "{row}");
    let used = cpuscope::Counter::new(load.pid()).unwrap().sample().unwrap().cpu_time();
    assert!((0.01..used.as_secs_f64() + 0.02).contains(&row["cpu_s"].as_f64().unwrap()), "{row}");
}

#[cfg(target_os = "linux")]
#[test]
fn the_memory_of_a_process_is_what_ps_shows() {
    let mut load = Load::start();
    load.run("hold 30");
    let lines = json_lines(&printed("--count 3 --format json"));
    let shown = lines.iter().rfind(|line| line["pid"] == load.pid()).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", load.pid())).unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    let kibibytes: u64 = kibibytes.trim_end_matches("kB").trim().parse().unwrap();
    assert_eq!(shown["rss_bytes"], kibibytes * 1024);
}

#[test]
fn the_recording_of_a_tree_has_its_programs_though_the_printed_table_does_not() {
    let app = App::new();
    let mut load = app.start();
    load.send("spin 60000");
    let path = app.folder.path().join("tree.jsonl");
    for (options, has_rows) in [("", true), ("--by none", false)] {
        let watch = format!("watch {} --tree --count 3 --interval 200ms --format csv", load.pid());
        let mut watch = cpuscope(&format!("{watch} {options} --force --record"));
        assert_eq!(watch.arg(&path).finish().exits(0).stdout.lines().count(), 4);
        let summary = json_lines(&std::fs::read_to_string(&path).unwrap()).pop().unwrap();
        assert_eq!(summary["by"].to_string().contains(&app.name), has_rows, "{summary}");
    }
}

//! `get` in each format, and `doctor`.

use crate::support::*;
use workload::Load;

#[test]
fn json_has_the_true_reading_and_every_key_of_the_format() {
    let mut load = Load::spinning(1);
    let pid = load.pid();
    for source in sources() {
        let mut get =
            cpuscope(&format!("get {pid} --window 200ms --format json --source {source}"));
        let reading = true_reading(&mut load, 1, || get.finish().reading());
        let of = |key| number(&reading, key);
        assert!(reading["target"] == *pid.to_string() && reading["pid"] == pid, "{reading}");
        assert!(reading["processes"] == 1 && reading["complete"] == true, "{reading}");
        assert!(reading["name"].is_string() && of("rss_bytes") > 0.0 && of("window_s") > 0.18);
        assert!(reading["source"] != "auto");
        assert!(source.name() == "auto" || reading["source"] == source.name());
        assert!((of("user_s") + of("system_s") - of("cpu_s")).abs() < 3e-6, "{reading}");
        assert!((100.0 * of("cpu_s") / of("window_s") - of("percent_of_core")).abs() < 0.01);
        let cpus = f64::from(cpuscope::cpu_count());
        assert!((of("percent_of_core") / cpus - of("percent_of_machine")).abs() < 0.01);
        assert!(reading.get("percent_of_limit").is_some());
        for absent in ["by", "waiting_s", "throttled_s", "incomplete_reason"] {
            assert!(reading.get(absent).is_none(), "{reading}");
        }
        let time = reading["time"].as_str().unwrap();
        assert_eq!(time.len(), "2001-02-03T04:05:06.123456Z".len());
        let age = jiff::Timestamp::now().duration_since(time.parse().unwrap());
        assert!((0..60).contains(&age.as_secs()), "{time}");
    }
}

#[test]
fn a_bare_pid_is_read_for_750_ms_and_answered_in_one_line() {
    let (load, start) = (Load::spinning(1), std::time::Instant::now());
    let outcome = cpuscope(&load.pid().to_string()).finish().exits(0);
    assert!(start.elapsed() >= ms(750));
    let [line] = outcome.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{outcome:?}") };
    let (title, answer) = line.split_once(": ").unwrap();
    assert!(title.starts_with("commands-") && title.ends_with(&format!(" [{}]", load.pid())));
    let (percent, _) = answer.trim_start_matches("about ").split_once("% of a core").unwrap();
    assert!(percent.parse::<f64>().unwrap() > 0.0, "{line}");
    let verbose = cpuscope(&format!("{} -v --window 50ms", load.pid())).finish().ok();
    assert!(["user", "uncertainty", "online", "source"].iter().all(|it| verbose.contains(it)));
    assert!(outcome.stderr.is_empty() && !outcome.stdout.contains('\x1b'), "{outcome:?}");
}

#[test]
fn raw_is_one_bare_number_for_each_target_in_order_on_the_scale_asked_for() {
    let (mut busy, idle) = (Load::spinning(1), Load::start());
    let cpus = f64::from(cpuscope::cpu_count());
    for (scale, cores) in [("core", 1.0), ("machine", cpus)] {
        let (before, pids) = (busy.report(), format!("{} {}", idle.pid(), busy.pid()));
        let mut get = cpuscope(&format!("get {pids} --window 0.3 --format raw --scale {scale}"));
        let outcome = get.finish().exits(0);
        let after = busy.report();
        let numbers: Vec<f64> = outcome.stdout.lines().map(|line| line.parse().unwrap()).collect();
        assert!(numbers.len() == 2 && numbers[0] < numbers[1], "{outcome:?}");
        // The window as measured is not shown. It is between the one asked for and the whole run.
        let used = |window: std::time::Duration| window.mul_f64(numbers[1] * cores / 100.0);
        let truth = Truth::of_spinners(before, after, ms(280), 1);
        assert!(used(ms(280)) <= truth.most + ms(40), "{outcome:?} {truth:?}");
        assert!(used(after.at - before.at) + ms(40) >= truth.least, "{outcome:?} {truth:?}");
    }
}

#[test]
fn csv_has_a_header_the_true_reading_and_rows_that_add_up() {
    let mut load = Load::spinning(2);
    let mut get = cpuscope(&format!("get {} --window 200ms --format csv --by thread", load.pid()));
    let before = load.report();
    let rows = csv_rows(&get.finish().exits(0).stdout);
    let time =
        |row: usize, key: &str| std::time::Duration::from_secs_f64(rows[row][key].parse().unwrap());
    let truth = Truth::of_spinners(before, load.report(), time(0, "window_s"), 2);
    truth.check_time(time(0, "cpu_s"), tolerance_of(&rows[0]["source"], 2), &rows);
    assert!(rows[0]["pid"] == load.pid().to_string() && rows[0]["waiting_s"].is_empty());
    let parts: std::time::Duration = (1..rows.len()).map(|row| time(row, "by_cpu_s")).sum();
    assert!(parts.abs_diff(time(0, "cpu_s")) < ms(1), "{rows:?}");
    assert_eq!(rows.iter().filter(|row| row["by_name"] == "spinner").count(), 2, "{rows:?}");
}

#[test]
fn a_missing_target_does_not_keep_the_others_from_being_read() {
    let (load, missing) = (Load::start(), unique("missing"));
    for command in ["get --window 10ms", "watch --interval 10ms --count 1"] {
        let mut command = cpuscope(&format!("{command} {missing} {} --format csv", load.pid()));
        let rows = csv_rows(&command.finish().exits(3).says(&[&missing]).stdout);
        assert!(rows.len() == 1 && rows[0]["pid"] == load.pid().to_string(), "{rows:?}");
    }
}

#[test]
fn a_target_that_exits_within_the_window_gives_no_number() {
    let mut load = Load::start();
    load.send("burn 200 exit 0");
    let pid = load.pid().to_string();
    cpuscope(&format!("get {pid} --window 100s")).finish().refuses(3, &[&pid]);
}

#[cfg(target_os = "linux")]
#[test]
fn why_says_in_words_that_threads_wait_for_their_one_cpu() {
    let mut load = Load::spawn(workload::Program::new().command(&format!("{} obey", pin())));
    load.run("repeat 3 [ thread worker [ spin 60000 ] ]");
    let get = format!("get {} --why --window 400ms", load.pid());
    let text = cpuscope(&get).finish().exits(0).stdout;
    assert!(text.lines().nth(1).unwrap().starts_with("It waited for a CPU"), "{text}");
    let reading = cpuscope(&format!("{get} --format json")).finish().reading();
    assert!(number(&reading, "waiting_s") > number(&reading, "window_s"), "{reading}");
    assert!(number(&reading, "percent_of_limit") >= number(&reading, "percent_of_core") - 0.01);
}

#[cfg(target_os = "linux")]
#[test]
fn threads_that_differ_only_in_their_number_are_one_pool() {
    let mut load = Load::start();
    load.run("thread io-1 [ spin 60000 ] thread io-22 [ spin 60000 ] thread gc [ spin 60000 ]");
    load.run("sleep 200");
    let get = |format: &str| cpuscope(&format!("get {} --by pool {format}", load.pid())).finish();
    let reading = get("--format json").reading();
    let rows = reading["by"].as_array().unwrap();
    assert!(rows.iter().any(|row| row["name"] == "io-*" && row["count"] == 2), "{reading}");
    assert!(time_of(&reading, "gc") > ms(0), "{reading}");
    assert!(get("").exits(0).stdout.contains("io-*"));
}

#[cfg(target_os = "linux")]
#[test]
fn names_stay_text_in_every_format() {
    let names: [&[u8]; 6] = [
        b"a) R 1 (b",
        b"two\nlines",
        b"\x1b[2J\x07\xc2\x9b",
        b"\xff\xfe",
        b"=1+1",
        b"\"a\",</script>",
    ];
    let mut load = Load::start();
    for name in names {
        let (word, shown) = (workload::escape(name), String::from_utf8_lossy(name));
        load.run(&format!("name {word} thread {word} [ spin 250 ]"));
        let print = |command: &str, format: &str| {
            let arguments = format!("{command} {} --by thread --format {format}", load.pid());
            let outcome = cpuscope(&arguments).finish().exits(0);
            let all = format!("{}{}", outcome.stdout, outcome.stderr);
            assert!(!all.contains(|c: char| c.is_control() && c != '\n'), "{outcome:?}");
            assert!(!all.contains("two\nlines"), "{outcome:?}");
            outcome
        };
        assert_eq!(print("get --window 20ms", "json").reading()["name"], *shown);
        let rows = csv_rows(&print("get --window 20ms", "csv").stdout);
        for cell in rows.iter().flat_map(|row| [&row["name"], &row["by_name"]]) {
            assert!(!cell.starts_with(['=', '+', '-', '@']), "{cell}");
        }
        let text = print("watch --interval 20ms --count 1", "text");
        if !shown.contains(char::is_control) {
            assert!(
                rows[0]["name"].ends_with(&*shown) && text.stdout.contains(&*shown),
                "{text:?}"
            );
        }
        load.run("join");
    }
}

/// The line of `doctor` about `name`, without the name.
fn diagnosis(outcome: &Outcome, name: &str) -> String {
    let line = outcome.stdout.lines().find_map(|line| line.strip_prefix(&format!("{name} ")));
    line.expect(&outcome.stdout).trim_start().to_owned()
}

#[test]
fn doctor_lists_the_working_sources_with_their_resolution() {
    let outcome = cpuscope("doctor").finish().exits(0);
    for source in &sources()[1..] {
        let line = diagnosis(&outcome, source.name());
        assert!(line.starts_with("yes") && line.contains("resolution"), "{line}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn doctor_says_what_is_refused_and_how_to_unlock_it() {
    let outcome = cpuscope_after("refuse perf refuse clocks", "doctor").finish().exits(0);
    for (name, remedy) in [("perf", ""), ("clock", "use procfs")] {
        let line = diagnosis(&outcome, name);
        assert!(line.starts_with("no") && line.contains(remedy), "{line}");
    }
    assert!(outcome.stdout.starts_with("Everything works but clock, perf"), "{outcome:?}");
    for name in ["procfs", "short-lived"] {
        assert!(diagnosis(&outcome, name).starts_with("yes"), "{outcome:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn perf_refused_on_a_process_of_our_own_is_not_blamed_on_its_user() {
    let load = Load::spinning(1);
    let get = format!("get {} --source perf", load.pid());
    cpuscope_after("refuse perf", &get).finish().refuses(4, &["allow"]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root"]
fn an_ordinary_user_reads_a_process_of_root_but_may_not_use_perf_on_it() {
    let mut load = Load::spinning(1);
    let get = format!("get {} --window 100ms --format json", load.pid());
    for options in ["", "--source procfs", "--tree --by program", "--by thread --why"] {
        let mut command = cpuscope_as_nobody(&format!("{get} {options}"));
        let reading = true_reading(&mut load, 1, || command.finish().reading());
        assert!(reading["complete"] == true && reading["name"].is_string(), "{reading}");
    }
    cpuscope_as_nobody(&format!("{get} --source perf")).finish().refuses(4, &["perf", "root"]);
    cpuscope_as_nobody("get 1 --tree --why --by thread --window 10ms").finish().exits(0);
}

#[test]
fn the_answer_is_coloured_only_where_colour_is_wanted() {
    let load = Load::start();
    let mut get = cpuscope(&format!("get {} --window 20ms", load.pid()));
    assert!(!get.finish().exits(0).stdout.contains('\x1b'));
    assert!(get.env("CLICOLOR_FORCE", "1").finish().exits(0).stdout.starts_with('\x1b'));
}

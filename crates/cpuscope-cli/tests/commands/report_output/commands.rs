//! `process` lines, and the marks on time that was not read.

use super::*;

/// A build of two files in `folder`, with temporary names that end in `random`.
fn build(folder: &str, random: &str, parser_s: f64) -> String {
    let compile = |pid: u32, file: &str, own_s: f64| {
        let command = format!("cc1 /{folder}/{file}.c -o /tmp/cc{pid}{random}.s");
        Process { own_s, ..process(pid, 7, [0.1, 0.9], &command) }.line()
    };
    let reading = reading_by(1, &[("cc1", parser_s + 0.25)]);
    recording([reading, compile(8, "parser", parser_s), compile(9, "lexer", 0.25)])
}

#[test]
fn commands_are_listed_and_matched_despite_temporary_names() {
    let folder = Folder::with(&[("a", &build("old", "Xq", 0.5)), ("b", &build("new", "7z", 0.75))]);
    assert_lines(
        &folder.report("a b -v").ok(),
        &[
            "cc1 /old/parser.c -o /tmp/cc8Xq.s 500 ms 800 ms",
            "cc1 /*/parser.c -o /tmp/*.s 500 ms 750 ms +250 ms (+50%)",
            "cc1 /*/lexer.c -o /tmp/*.s 250 ms 250 ms same",
        ],
    );
    assert_lines(&folder.report("a b --rows 1").ok(), &["(1 more) 250 ms 250 ms same"]);
}

#[test]
fn what_was_not_read_is_marked_everywhere() {
    let rows = json!([
        {"name": "cc1", "cpu_s": 1.5, "estimated_s": 0.25, "count": 49, "count_complete": false},
        {"name": "(children of make)", "cpu_s": 0.5},
    ]);
    let folder = Folder::with(&[
        ("read", &recording([reading_by(1, &[("cc1", 1.0)])])),
        ("polled", &recording([with(reading(1, 200.0), json!({"by": rows}))])),
    ]);
    let text = folder.report("read polled -v").ok();
    assert_lines(&text, &["cc1 1.00 s ~1.5 s ~+500 ms (+50%)", "programs seen 1 49 +48 (+4800%)"]);
    folder.report("polled -o r.html -o r.svg").ok();
    let html = folder.read("r.html");
    assert!(html.contains("<td>~1.5 s</td>") && html.contains("<td>49</td>"));
    for shown in [text, html, texts_of(&folder.read("r.svg")).concat()] {
        let words = ["~1.5 s", "~ marks time", "(children of make)", "ended unseen"];
        assert!(words.iter().all(|it| shown.contains(it)), "{shown}");
    }
}

#[test]
fn a_lower_bound_is_rounded_down_and_gives_a_change_only_if_that_is_certain() {
    let lost = |percent| recording([with(reading(1, percent), json!({"complete": false}))]);
    let whole = recording([reading(1, 100.0)]);
    let folder = Folder::with(&[("whole", &whole), ("low", &lost(50.0)), ("high", &lost(199.9))]);
    assert_lines(
        &folder.report("whole low high").ok(),
        &["CPU time 1.00 s >500 ms ? >1.99 s +999 ms or more"],
    );
    folder.report("high -o r.svg").ok();
    let texts = texts_of(&folder.read("r.svg"));
    assert!(texts.iter().any(|text| text.contains("at least 1.99 s of CPU")), "{texts:?}");
    assert!(texts.contains(&">1.49 s".to_owned()), "{texts:?}");
}

#[test]
fn hostile_arguments_stay_text() {
    let command = Some(["sh"].iter().chain(&HOSTILE).map(|word| word.to_string()).collect());
    let hostile = Process { command, own_s: 1.0, ..process(8, 7, [0.0, 1.0], HOSTILE[3]) };
    let short = Process { own_s: 0.5, ..process(9, 7, [0.0, 1.0], "sh <img>|`x`") };
    let folder =
        Folder::with(&[("r", &recording([reading(1, 150.0), hostile.line(), short.line()]))]);
    let text = folder.report("r r -o r.html -o r.json").ok();
    let markdown = folder.report("r r --format markdown").ok();
    assert!(markdown.contains("| `` sh '<img>\\|`x`' `` |"), "{markdown}");
    assert!(
        !["<img", "<!--", "<script>window"].iter().any(|it| folder.read("r.html").contains(it))
    );
    let trace: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    let all = [text, markdown, folder.read("r.html"), trace.to_string()].concat();
    assert!(!all.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{ffff}']));
}

#[test]
fn the_trace_has_the_cpu_curve_and_names_its_gaps() {
    let folder = Folder::with(&[("r", &recording([reading(1, 50.0), reading(4, 175.0)]))]);
    folder.report("r -o r.json").ok();
    let trace: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    let named = |name: &'static str| {
        trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["name"] == name)
    };
    let curve: Value =
        named("CPU, % of one core").map(|it| json!([it["ts"], it["args"]["mean"]])).collect();
    assert_eq!(curve, json!([[0, 50.0], [1_000_000, 0.0], [3_000_000, 175.0], [4_000_000, 0.0]]));
    let gaps: Value = named("not measured").map(|it| json!([it["ts"], it["dur"]])).collect();
    assert_eq!(gaps, json!([[1_000_000, 2_000_000]]));
}

#[test]
fn a_process_with_an_impossible_time_is_refused() {
    let damaged = Process { own_s: -1.0, ..process(8, 7, [0.0, 1.0], "sh") };
    summarise(recording([reading(1, 1.0), damaged.line()])).refuses(1, &["line 3", "own_s"]);
}

/// A shell that runs these steps, each with its life and its CPU time, for ten seconds in all.
fn script(steps: &[(&str, [f64; 2], f64)]) -> String {
    let cpu_s: f64 = steps.iter().map(|step| step.2).sum();
    let mut lines: Vec<Value> = (1..=10).map(|second| reading(second, 10.0 * cpu_s)).collect();
    for (pid, &(command, life, own_s)) in (8..).zip(steps) {
        lines.push(Process { own_s, ..process(pid, 7, life, command) }.line());
    }
    lines.push(process(7, 1, [0.0, 10.0], "sh build.sh").line());
    recording(lines)
}

#[test]
fn the_steps_come_first_in_every_format() {
    let build = script(&[("configure", [0.0, 6.0], 3.0), ("make", [6.0, 10.0], 7.0)]);
    let folder = Folder::with(&[("r", &build)]);
    let text = folder.report("r -o r.html").ok();
    assert_eq!(
        text.lines().nth(1),
        Some("Its longest step is configure: 6.00 s, 60% of the time.")
    );
    assert_lines(&text, &["configure 6.00 s 3.00 s 0.50", "make 4.00 s 7.00 s 1.75"]);
    for shown in [text, folder.report("r --format markdown").ok(), folder.read("r.html")] {
        let steps = shown.find("Its longest step").unwrap();
        assert!(steps < shown.find("costliest commands").unwrap(), "{shown}");
    }
    let summary: Value = serde_json::from_str(&folder.report("r --format json").ok()).unwrap();
    let first = &summary["steps"][0];
    let told = json!([first["command"], first["end"], first["cpu_s"]]);
    assert_eq!(told, json!([["configure"], time(6.0), 3.0]));
}

#[test]
fn the_slowest_stage_is_named_but_none_of_jobs_that_all_work() {
    let second_line = |cpu_s: [f64; 2]| {
        let stages = [("tar c", [0.0, 9.9], cpu_s[0]), ("xz", [0.0, 10.0], cpu_s[1])];
        let text = Folder::with(&[("r", &script(&stages))]).report("r").ok();
        text.lines().nth(1).unwrap().to_owned()
    };
    assert!(
        second_line([1.0, 9.5]).contains("2 stages that ran together is xz, which was busy 95%")
    );
    assert!(second_line([9.0, 2.0]).contains("together is tar c,"));
    for no_bottleneck in [[9.5, 9.9], [0.5, 1.0]] {
        assert!(!second_line(no_bottleneck).contains("slowest"));
    }
}

#[test]
fn a_command_whose_time_is_a_lower_bound_is_marked() {
    let known = serde_json::json!({"own_s": 0.5, "own_complete": false});
    let cc = with(process(2, 1, [0.0, 1.0], "cc a.c").line(), known);
    let text = Folder::with(&[("r", &recording([reading(1, 50.0), cc]))]).report("r -v").ok();
    let costliest = text.split("costliest commands").nth(1).expect(&text);
    assert!(costliest.contains(">500 ms"), "{text}");
}

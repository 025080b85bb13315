//! Comparisons of repeated runs, and `--max-increase`.

use super::*;

/// The lines of a run in which `cc` and `ld` use these times.
fn run(second: u32, cc_s: f64, ld_s: f64) -> [Value; 2] {
    let reading = reading_by(second, &[("cc", cc_s), ("ld", ld_s)]);
    let percent = &reading["percent_of_core"];
    let summary = json!({"type": "summary", "target": "app", "duration_s": 1.0, "cpu_s": reading["cpu_s"],
        "mean_percent_of_core": percent, "p50_percent_of_core": percent, "p95_percent_of_core": percent,
        "peak_percent_of_core": percent, "complete": true, "by": reading["by"], "exit_code": 0});
    [reading, summary]
}

/// Four runs, too few for any to be left out. Their totals have a standard error of 0.01414.
fn runs(cc_s: f64, ld_s: f64) -> Vec<Value> {
    let noise = [-1.0, -1.0, 1.0, 1.0].map(|sign| sign * 0.000_15f64.sqrt());
    (1..).zip(noise).flat_map(|(n, noise)| run(n, cc_s + noise, ld_s + noise)).collect()
}

fn against_base(new: Vec<Value>) -> Folder {
    Folder::with(&[("base", &recording(runs(0.75, 0.25))), ("new", &recording(new))])
}

#[test]
fn each_change_has_its_interval_or_is_called_noise() {
    // With t = 2.447 for 6 degrees of freedom, the ratios r at which |1.2 - r| is
    // t × 0.01414 × √(1 + r²) are 1.1473 and 1.2556.
    assert_lines(
        &against_base(runs(0.75, 0.45)).report("base new").ok(),
        &[
            "CPU time 1.00 s 1.20 s +200 ms (+14.7% to +25.6%)",
            "ld 250 ms 450 ms +200 ms (+66.5% to +95.2%)",
            "cc 750 ms 750 ms noise (-3.3% to +3.4%)",
        ],
    );
    let text = against_base(runs(0.76, 0.25)).report("base new").ok();
    assert!(
        text.starts_with("Inconclusive: no clear change in CPU time from base to new: "),
        "{text}"
    );
    assert_lines(&text, &["CPU time 1.00 s 1.01 s noise (-3.9% to +6.1%)"]);
}

#[test]
fn of_single_runs_the_noise_is_said_to_be_unknown() {
    let folder = against_base(run(1, 0.5, 0.25).to_vec());
    assert!(folder.report("new new").ok().contains("The noise of a single run is unknown"));
    let text = folder.report("base new").ok();
    assert!(text.contains("The noise of a single run is unknown"));
    assert_lines(&text, &["CPU time 1.00 s 750 ms -250 ms (-25%)"]);
}

#[test]
fn only_an_increase_that_is_shown_fails() {
    let judge = |new| against_base(new).report("base new --max-increase 5%");
    let over = judge(runs(0.75, 0.45)).exits(124).says(&["Over --max-increase 5%", "+20.0%"]);
    assert!(over.stderr.ends_with("behind it: ld +200 ms\n"), "{over:?}");
    judge(runs(0.75, 0.33)).exits(0).says(&["Inconclusive", "+8.0%", "More runs"]);
    judge(runs(0.74, 0.25)).exits(0).says(&["Within --max-increase 5%"]);
    judge(runs(0.5, 0.25)).exits(0).says(&["Within", "-25.0%"]);
}

#[test]
fn one_wild_run_neither_hides_a_doubling_nor_makes_one() {
    let judge = |count: u32, usual_s: f64| {
        let cc_s = |n| if n == 2 { 20.0 } else { usual_s + f64::from(n) / 999.0 };
        let new = (1..=count).flat_map(|n| run(n, cc_s(n), 0.25)).collect();
        against_base(new).report("base new --max-increase 5%")
    };
    let over = judge(10, 1.75).exits(124).says(&["behind it: cc"]);
    assert!(over.stdout.contains("Run 2 of new used 20.3 s, unlike the rest."), "{over:?}");
    judge(10, 0.73).exits(0).says(&["Within"]);
    // Of so few runs none can be left out.
    judge(4, 1.75).exits(1).says(&["Cannot judge", "more runs"]);
}

#[test]
fn runs_that_round_to_the_same_ticks_are_not_called_the_same() {
    let ticks = recording((1..=10).flat_map(|n| run(n, 0.031_25, 0.031_25)));
    let folder = Folder::with(&[("r", &ticks)]);
    let outcome = folder.report("r r --max-increase 5%").exits(0).says(&["Inconclusive"]);
    assert!(outcome.stdout.starts_with("Inconclusive"), "{outcome:?}");
}

#[test]
fn what_cannot_be_judged_never_passes() {
    let with_last = |changes: Value| {
        let mut lines = runs(0.5, 0.25);
        lines[7] = with(lines[7].clone(), changes);
        lines
    };
    for (new, cause) in [
        (runs(0.5, 0.25)[..4].to_vec(), "new has 2 of the 3 runs"),
        (vec![reading(1, 50.0)], "new has 0 of the 3 runs"),
        (with_last(json!({"complete": false, "incomplete_reason": "lost"})), "incomplete: lost"),
        (with_last(json!({"exit_code": 2})), "failed, with exit status 2"),
        (with_last(json!({"target": "other"})), "must be of one command"),
    ] {
        for format in ["text", "json", "csv"] {
            let args = format!("base new --max-increase 5 --format {format}");
            against_base(new.clone()).report(&args).exits(1).says(&["Cannot judge", cause]);
        }
    }
    against_base(Vec::new()).report("base --max-increase 5").refuses(2, &["two recordings"]);
}

#[test]
fn summaries_without_readings_are_runs_too() {
    let summaries = |lines: Vec<Value>| -> String {
        lines.iter().skip(1).step_by(2).map(|line| format!("{line}\n")).collect()
    };
    let (base, new) = (summaries(runs(0.75, 0.25)), summaries(runs(0.75, 0.45)));
    let folder = Folder::with(&[("base", &base), ("new", &new)]);
    let judged = folder.report("base new --max-increase 5 --format json");
    let lines = judged.exits(124).says(&["ld +200 ms"]).lines();
    assert!(lines[8]["runs"] == 4 && lines[9]["runs"] == 4, "{lines:?}");
}

#[test]
fn a_comparison_leads_with_its_verdict() {
    let text = against_base(runs(0.75, 0.45)).report("base new").ok();
    let verdict = "new used 20% more CPU time than base: 1.20 s against 1.00 s \
                   (95% interval +14.7% to +25.6%)\nBehind it: ld +200 ms.\n";
    assert!(text.starts_with(verdict), "{text}");
}

#[test]
fn repeated_runs_lead_with_the_mean_of_one_and_list_each_command_once() {
    let mut lines = Vec::new();
    for (second, cc_s) in [(1, 0.5), (2, 1.0), (3, 1.5)] {
        let [reading, summary] = run(second, cc_s, 0.25);
        let life = [f64::from(second) - 1.0, f64::from(second)];
        let compile = process(second, 7, life, &format!("cc a.c -o /tmp/cc{second}.s"));
        lines.extend([reading, Process { own_s: cc_s, ..compile }.line(), summary]);
    }
    let text = Folder::with(&[("r", &recording(lines))]).report("r").ok();
    assert!(text.starts_with("app: 1.25 s of CPU in 1.00 s per run"), "{text}");
    assert_lines(&text, &["cc 1.00 s 80% 1", "cc a.c -o /tmp/cc1.s 1.00 s"]);
    assert_eq!(text.matches("a.c").count(), 1, "{text}");
}

#[test]
fn runs_without_readings_do_not_count_as_targets() {
    let line = |n: u32| format!("{}\n", run(n, 1.0 + f64::from(n % 2) / 100.0, 0.25)[1]);
    let folder = Folder::with(&[("r", &(1..=1001).map(line).collect::<String>())]);
    folder.report("r r --max-increase 5").exits(0).says(&["Within"]);
    assert_eq!(folder.report("r --format json").summaries().len(), 1001);
}

#[test]
fn a_recording_of_run_that_was_cut_short_is_incomplete_in_every_output() {
    let launched = with(start(), json!({"launched": true}));
    let [first, summary] = run(1, 0.5, 0.25);
    let cut = format!("{launched}\n{first}\n{}\n", reading(2, 50.0));
    let whole = format!("{launched}\n{first}\n{summary}\n");
    let folder =
        Folder::with(&[("cut", &cut), ("whole", &whole), ("both", &(cut.clone() + &whole))]);
    let words = "ends before the command did";
    for (args, is_complete) in
        [("whole", true), ("cut --to 1", true), ("cut", false), ("both", false)]
    {
        let summary = &folder.report(&format!("{args} --format json")).summaries()[0];
        assert_eq!(summary["complete"], is_complete, "{args}");
    }
    for args in ["cut -o r.html -o r.svg", "cut --format markdown", "whole cut"] {
        assert!(folder.report(args).ok().contains(words), "{args}");
    }
    assert!(["r.html", "r.svg"].iter().all(|name| folder.read(name).contains(words)));
    folder.report("cut --format csv").exits(0).says(&[words]);
}

#[test]
fn a_program_that_calls_itself_others_is_a_program() {
    let rows =
        json!([{"name": "cc", "cpu_s": 0.5}, {"name": "(others)", "kind": "named", "cpu_s": 0.5}]);
    let old = recording([with(reading(1, 100.0), json!({"by": rows}))]);
    let new = recording([reading_by(1, &[("cc", 0.5), ("ld", 0.25)])]);
    let text = Folder::with(&[("old", &old), ("new", &new)]).report("old new").ok();
    assert_lines(&text, &["ld 0 s 250 ms +250 ms"]);
}

#[test]
fn markdown_leads_with_the_verdict() {
    let folder = against_base(runs(0.75, 0.45));
    let page = folder.report("base new --max-increase 5% --format markdown").exits(124).stdout;
    let verdict = page.lines().next().unwrap();
    assert!(verdict.starts_with("### Over ") && verdict.ends_with("`ld` +200 ms"), "{page}");
    assert_lines(&page, &["| `ld` | 250 ms | 450 ms | +200 ms (+66.5% to +95.2%) |"]);
}

#[test]
fn the_verdict_on_a_budget_is_kept() {
    let [reading, summary] = run(1, 1.0, 1.0);
    let over = with(summary, json!({"over_budget": ["max-cpu-time"]}));
    let folder = Folder::with(&[("r", &recording([reading, over]))]);
    assert_lines(&folder.report("r -o r.html").ok(), &["It went over --max-cpu-time."]);
    assert!(folder.read("r.html").contains("over --max-cpu-time"));
    assert_eq!(folder.report("r --format json").summaries()[0]["over_budget"][0], "max-cpu-time");
}

//! The views of `watch` and `top` in a real terminal.

use crate::support::pane::Pane;
use workload::{Load, Program};

/// Goes before `$cpuscope`'s arguments, to note its PID.
const NOTED: &str = r#"sh -c 'echo $$ > pid; exec "$cpuscope" "$@"' -"#;

fn watch(load: &Load, options: &str) -> String {
    format!("{NOTED} watch {} --interval 100ms {options}", load.pid())
}

fn has_a_reading(screen: &str) -> bool {
    screen.contains("mean ") && !screen.contains("mean -") && screen.contains("quit")
}

fn named(name: &str) -> (Load, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    (Load::spawn(Program::named(directory.path(), name).command("obey")), directory)
}

#[test]
#[ignore = "needs tmux"]
fn every_key_does_what_the_screen_says() {
    let load = Load::spinning(1);
    let pane = Pane::start(100, 30, &watch(&load, ""));
    let screen = pane.until(|screen| screen.contains("spinner [") && screen.contains("q quit"));
    assert!(
        ["█ user", "█ system", "limit", "-2s"].iter().all(|it| screen.contains(it)),
        "{screen}"
    );
    for (key, effect) in [
        ("s", "% of the machine"),
        ("s", "% of the limit"),
        ("-", "-15s"),
        ("+", "-2s"),
        ("v", "%  █ system"),
        ("b", "POOL"),
        ("b", "PROCESS"),
        ("b", "PROGRAM"),
        ("t", "with descendants"),
        ("?", "measuring goes on"),
        ("x", "with descendants"),
        ("Left", "paused"),
        ("Space", "now\n"),
    ] {
        pane.press(&[key]);
        pane.shows(effect);
    }
    pane.press(&["q"]);
    assert!(pane.ends(0).contains("of CPU in"));
}

#[test]
#[ignore = "needs tmux"]
fn many_threads_start_as_pools_with_their_states_under_the_graph() {
    let mut load = Load::start();
    for number in 0..20 {
        load.run(&format!("thread io-{number} [ repeat 1200 [ burn 0.1 sleep 50 ] ]"));
    }
    let pane = Pane::start(100, 30, &watch(&load, ""));
    let screen = pane.until(|screen| screen.contains("io-*") && screen.contains("timer│"));
    assert!(screen.contains("POOL") && screen.contains("  running "), "{screen}");
    assert!(Pane::start(100, 30, &watch(&load, "--by thread")).shows("io-").contains("THREAD"));
}

#[test]
#[ignore = "needs tmux"]
fn the_breakdown_has_the_rows_that_were_asked_for() {
    let mut load = Load::start();
    for number in 0..14 {
        load.run(&format!("thread io-{number} [ repeat 1200 [ burn 0.1 sleep 50 ] ]"));
    }
    for (rows, shown) in [("2", 2), ("all", 14)] {
        let pane = Pane::start(100, 40, &watch(&load, &format!("--by thread --rows {rows}")));
        pane.until(|screen| {
            screen.matches("\nio-").count() == shown && screen.contains(" more\n") == (shown < 14)
        });
    }
}

#[test]
#[ignore = "needs tmux"]
fn top_starts_in_the_order_given_and_a_key_changes_it() {
    let pane = Pane::start(100, 24, "$cpuscope top --interval 200ms --sort memory");
    pane.until(|screen| screen.contains("sorted by memory") && screen.contains("MiB"));
    pane.press(&[">"]);
    pane.until(|screen| screen.contains("sorted by time") && screen.contains("CPU TIME"));
    pane.press(&["F6"]);
    pane.until(|screen| !screen.contains("sorted by"));
}

#[test]
#[ignore = "needs tmux"]
fn a_pause_stops_the_picture_but_not_the_recording() {
    let load = Load::spinning(1);
    let pane = Pane::start(80, 24, &watch(&load, "--record recording"));
    pane.until(has_a_reading);
    pane.press(&["Space"]);
    let paused = pane.until(|screen| screen.contains("paused") && screen.contains("pause\n"));
    pane.recording(pane.recording(1).len() + 5);
    assert_eq!(pane.shows(""), paused);
}

#[test]
#[ignore = "needs tmux"]
fn toggling_the_tree_changes_neither_recording_nor_summary() {
    let mut load = Load::start();
    load.run("child [ spin 60000 ]");
    let pane = Pane::start(100, 24, &watch(&load, "--record recording"));
    pane.shows("now 0%");
    pane.press(&["t"]);
    pane.until(|screen| screen.contains("2 processes") && !screen.contains("now 0%"));
    pane.recording(pane.recording(1).len() + 3);
    pane.press(&["q"]);
    pane.ends(0);
    let lines = pane.recording(1);
    let [_, readings @ .., summary] = &lines[..] else { panic!("{lines:?}") };
    assert!(readings.iter().all(|it| it["processes"] == 1 && it.get("by").is_none()));
    assert!(summary["type"] == "summary" && summary["cpu_s"].as_f64().unwrap() < 0.01);
}

#[test]
#[ignore = "needs tmux"]
fn a_root_that_has_exited_is_not_opened_again() {
    let mut load = Load::start();
    load.run("child [ sleep 45000 ]");
    let pane = Pane::start(80, 24, &watch(&load, "--tree"));
    pane.shows("2 processes");
    load.send("exit 0");
    pane.until(|screen| !screen.contains("2 processes"));
    pane.press(&["t"]);
    assert!(pane.shows("has exited").contains("with descendants"));
}

#[test]
#[ignore = "needs tmux"]
fn it_fits_40_by_10_and_follows_a_resize() {
    let load = Load::spinning(1);
    let pane = Pane::start(40, 10, &watch(&load, ""));
    let screen = pane.until(|screen| has_a_reading(screen) && screen.contains('█'));
    assert!(["now", "memory", "0%└"].iter().all(|it| screen.contains(it)), "{screen}");
    for (columns, rows) in [("3", "2"), ("120", "40")] {
        pane.tmux(&["resize-window", "-x", columns, "-y", rows]);
    }
    pane.until(|screen| screen.contains("THREAD") && screen.contains("b breakdown"));
}

#[test]
#[ignore = "needs tmux"]
fn it_does_without_colour_and_without_utf_8() {
    let load = Load::spinning(1);
    let colours = |pane: &Pane| {
        let styled = pane.tmux(&["capture-pane", "-pe"]);
        (0..=8).any(|n| {
            styled.contains(&format!("\x1b[3{n}")) || styled.contains(&format!("\x1b[4{n}"))
        })
    };
    let pane = Pane::start(80, 24, &format!("NO_COLOR=1 {}", watch(&load, "")));
    assert!(pane.until(has_a_reading).contains("░ system") && !colours(&pane));
    let pane = Pane::start(80, 24, &format!("LC_ALL=C {}", watch(&load, "")));
    assert!(pane.until(has_a_reading).is_ascii() && colours(&pane));
}

#[test]
#[ignore = "needs tmux"]
fn names_cannot_steer_the_terminal() {
    let (mut load, _directory) = named("\x1b]2;owned\x07\nzq");
    load.run("thread %1B[2J [ spin 60000 ]");
    let pane = Pane::start(100, 24, &watch(&load, ""));
    pane.shows(r"\x1b[2J [");
    pane.signal("TERM");
    assert_eq!(pane.ends(0).matches(r"\x1b]2;owned\x07\nzq").count(), 2);
    let top = Pane::start(120, 24, "$cpuscope top --interval 200ms");
    top.shows("to filter");
    top.press(&["owned"]);
    top.shows(r"\x1b]2;owned\x07\nzq");
    for pane in [pane, top] {
        assert!(!pane.tmux(&["display", "-p", "#{pane_title}"]).contains("owned"));
    }
}

#[test]
#[ignore = "needs tmux"]
fn ctrl_c_and_signals_restore_the_terminal() {
    let load = Load::start();
    for command in [watch(&load, ""), format!("{NOTED} top")] {
        for way in ["C-c", "TERM", "HUP"] {
            let pane = Pane::start(80, 24, &command);
            pane.shows("q quit");
            if way == "C-c" {
                pane.press(&[way])
            } else {
                pane.signal(way)
            }
            pane.ends(0);
        }
    }
}

#[test]
#[ignore = "needs tmux"]
fn ctrl_z_gives_the_terminal_back_until_fg() {
    let load = Load::start();
    let between = r#"[ "$(stty -g)" = "$before" ] && echo stopped cleanly; read line"#;
    let pane = Pane::start(80, 24, &format!("set -m; {}; {between}; fg", watch(&load, "")));
    pane.until(has_a_reading);
    pane.press(&["C-z"]);
    pane.shows("stopped cleanly");
    pane.press(&["Enter"]);
    pane.until(has_a_reading);
    pane.press(&["q"]);
    pane.ends(0);
}

#[test]
#[ignore = "needs tmux"]
fn after_ctrl_z_it_records_in_the_background_and_can_be_killed_there() {
    let load = Load::start();
    let watch = watch(&load, "--duration 2m --record recording");
    for (ending, comes_back) in [("fg", true), ("kill %1; wait %1", false)] {
        let script = format!("set -m; {watch}; bg; echo in the background; read line; {ending}");
        let pane = Pane::start(80, 24, &script);
        pane.until(has_a_reading);
        pane.press(&["C-z"]);
        pane.shows("in the background");
        pane.recording(pane.recording(1).len() + 5);
        pane.press(&["Enter"]);
        if comes_back {
            pane.until(has_a_reading);
            pane.press(&["q"]);
        }
        assert!(pane.ends(0).contains("of CPU in"));
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_panic_restores_the_terminal_before_its_message() {
    if std::env::var_os("INSIDE_THE_PANE").is_some() {
        // Never dropped, as when another thread panics.
        std::mem::forget(cpuscope_cli::for_tests::Screen::open().expect("a terminal"));
        panic!("on purpose");
    }
    let this = std::env::current_exe().unwrap();
    let command =
        format!("INSIDE_THE_PANE=1 '{}' --ignored --nocapture terminal::a_panic", this.display());
    assert!(Pane::start(100, 100, &command).ends(101).contains("on purpose"));
}

#[test]
#[ignore = "needs tmux"]
fn the_last_picture_stays_and_no_key_is_needed() {
    let mut load = Load::start();
    for ending in ["--count 3", "--duration 300ms"] {
        let screen = Pane::start(80, 24, &watch(&load, ending)).ends(0);
        assert!(screen.contains("0%└") && screen.contains("of CPU in") && !screen.contains("quit"));
    }
    let screen = Pane::start(80, 24, "$cpuscope top --count 2 --interval 100ms").ends(0);
    assert!(screen.contains("CORE") && !screen.contains("quit"));

    let pane = Pane::start(80, 24, &watch(&load, ""));
    pane.until(has_a_reading);
    load.run("burn 200");
    load.finish();
    let screen = pane.ends(0);
    assert!(screen.contains("exited") && screen.contains("██"), "{screen}");
}

#[test]
#[ignore = "needs tmux"]
fn failures_keep_their_status_and_message() {
    let load = Load::start();
    assert!(Pane::start(80, 24, "$cpuscope watch no-such-program").ends(3).contains("no process"));
    let partly = Pane::start(80, 24, &watch(&load, "no-such-program"));
    partly.until(has_a_reading);
    assert!(partly.tmux(&["capture-pane", "-p"]).contains("no-such-program"));
    partly.press(&["q"]);
    partly.ends(3);
    let full = Pane::start(80, 24, &watch(&load, "--record /dev/full"));
    assert!(full.ends(1).contains("cannot record"));
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_without_keys_gets_text() {
    let load = Load::start();
    let twice = watch(&load, "--count 2");
    for command in
        [format!("TERM=dumb {twice}"), format!("{twice} </dev/null"), format!("timeout 60 {twice}")]
    {
        let screen = Pane::start(120, 24, &command).ends(0);
        assert!(screen.contains("OF A CORE") && !screen.contains('└'), "{screen}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_blocked_terminal_does_not_hold_up_sampling() {
    let load = Load::spinning(1);
    // `tcflow(TCOOFF)` suspends output until `TCOON`, whatever the terminal's modes.
    let pane = Pane::start(80, 24, &watch(&load, "--record recording"));
    pane.until(has_a_reading);
    let tty = pane.tmux(&["display", "-p", "#{pane_tty}"]);
    let flow = |action: &str| {
        let script =
            format!("open my $tty, '>', shift or die; POSIX::tcflow(fileno $tty, {action}) or die");
        let perl = std::process::Command::new("perl")
            .args(["-MPOSIX", "-e", &script, tty.trim()])
            .status();
        assert!(perl.unwrap().success());
    };
    flow("TCOOFF");
    pane.recording(pane.recording(1).len() + 5);
    let blocked = pane.shows("");
    pane.recording(pane.recording(1).len() + 5);
    assert_eq!(pane.shows(""), blocked);
    pane.signal("TERM");
    pane.until(|_| pane.recording(1).last().unwrap()["type"] == "summary");
    flow("TCOON");
    pane.ends(0);
}

#[test]
#[ignore = "needs tmux"]
fn top_filters_totals_trees_and_opens_a_graph() {
    let name = format!("find{}q", std::process::id());
    let (mut load, _directory) = named(&name);
    load.run("child [ spin 60000 ]");
    let (pid, row) = (load.pid(), format!("{:>7}  ", load.pid()));
    let pane = Pane::start(100, 24, "$cpuscope top --interval 200ms");
    pane.shows("of the machine");
    pane.press(&[&name]);
    let cells = |screen: &str| -> Vec<String> {
        let line = screen
            .lines()
            .find(|line| line.starts_with(&row) && !line.contains("(children"))
            .unwrap_or_default();
        line.split_whitespace().map(String::from).collect()
    };
    pane.until(|screen| {
        screen.contains(" 2 of ") && cells(screen).get(3).is_some_and(|it| it == "0%")
    });
    pane.press(&["Tab"]);
    pane.until(
        |screen| matches!(&cells(screen)[..], [_, _, _, core, _, _, n, ..] if core != "0%" && n == "2"),
    );
    pane.press(&["Escape"]);
    pane.shows("to filter");
    pane.press(&[&pid.to_string(), "Enter"]);
    pane.until(|screen| {
        screen.contains(&format!("{name} [{pid}]")) && screen.contains("2 processes")
    });
    drop(load);
    pane.shows("exited");
    pane.press(&["q"]);
    pane.shows("esc clear");
    pane.press(&["Escape"]);
    pane.shows("to filter");
    pane.press(&["q"]);
    pane.ends(0);
}

#[test]
#[ignore = "needs tmux"]
fn top_sums_programs_shows_arguments_on_request_and_records_none() {
    let name = format!("sum{}q", std::process::id());
    let directory = tempfile::tempdir().unwrap();
    let program = Program::named(directory.path(), &name);
    let secret = format!("secret{}", std::process::id());
    let _loads = ["obey".into(), format!("obey name {secret}")]
        .map(|steps: String| Load::spawn(program.command(&steps)));
    let pane = Pane::start(120, 24, "$cpuscope top --interval 200ms --record recording");
    pane.until(|screen| screen.contains("of the machine") && screen.contains("recording"));
    pane.press(&["+", &name]);
    pane.until(|screen| screen.contains("SUMMED RSS") && screen.contains(" 1 of "));
    pane.press(&["Enter"]);
    assert!(!pane.shows(" 2 of ").contains(&secret));
    pane.press(&["F3"]);
    pane.shows(&secret);
    pane.press(&["Escape"]);
    pane.shows("to filter");
    pane.press(&[&secret]);
    pane.until(|screen| screen.contains(" 1 of ") && screen.contains(&name));
    pane.press(&["C-c"]);
    assert!(pane.ends(0).contains("machine: "));
    let lines = pane.recording(3);
    assert!(lines.last().unwrap()["type"] == "summary" && !format!("{lines:?}").contains(&secret));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs tmux and root"]
fn top_by_unit_opens_a_unit_with_its_programs() {
    let (slice, app) = (crate::top_units::Slice::new(), crate::support::App::new());
    let mut load = app.start();
    let unit = format!("u{}.scope", load.pid());
    slice.add(&unit, &load);
    load.send("spin 60000");
    let pane = Pane::start(100, 30, "$cpuscope top --by unit --interval 200ms");
    pane.shows("THROTTLED");
    pane.press(&[&unit]);
    pane.shows("1 of ");
    pane.press(&["Enter"]);
    pane.until(|screen| screen.contains("q back") && screen.contains(&app.name));
    pane.press(&["q"]);
    pane.shows("THROTTLED");
}

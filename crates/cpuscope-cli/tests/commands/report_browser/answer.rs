//! The first screen.

use super::*;

/// The sentences above the graph, which must be in the window.
fn answer(browser: &mut Browser) -> String {
    let is_above = "byId('answer').getBoundingClientRect().bottom
        <= Math.min(innerHeight, byId('chart').getBoundingClientRect().top)";
    assert_eq!(browser.eval(is_above), true);
    browser.text("#answer")
}

/// The lines of the text up to its first sparkline, table or blank line.
fn opening_of(text: &str) -> String {
    let is_sentence = |line: &&str| line.starts_with(char::is_alphanumeric);
    text.lines().take_while(is_sentence).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_and_the_picture_open_with_the_answer_of_the_text() {
    let why = json!({"waiting_s": 1.5, "blocked_s": {"child": 2.0}});
    let held_back = recording((1..=3).map(|n| with(reading(n, 50.0), why.clone())));
    let folder = Folder::with(&[("a", &held_back), ("b", &recording([reading(1, 300.0)]))]);
    for (files, words) in [("a", "waiting for a CPU"), ("a b", "more CPU than a")] {
        let opening = opening_of(&folder.report(&format!("{files} -o r.svg")).ok());
        assert!(opening.contains(words), "{opening}");
        let browser = &mut open(&folder, files);
        assert_eq!(answer(browser), opening);
        browser.open(&folder.path("r.svg"));
        let texts =
            "[...document.querySelectorAll('text')].map(it => it.textContent.trim()).join(' ')";
        assert!(browser.eval(texts).as_str().unwrap().contains(&opening), "{files}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_run_that_was_cut_short_is_incomplete_and_no_picture_has_its_arguments() {
    let folder = Folder::with(&[]);
    let mut run = crate::support::cpuscope("run --interval 100ms --record whole --");
    run.args(["sh", "-c", "sleep 0.5", "--password=hunter2"]).current_dir(folder.path(""));
    assert!(run.output().unwrap().status.success());
    let whole = folder.read("whole");
    let cut: String = whole.split_inclusive('\n').take(2).collect();
    std::fs::write(folder.path("cut"), cut).unwrap();

    for (file, is_incomplete) in [("whole", false), ("cut", true)] {
        let status = folder.command(&format!("{file} -o r.html -o r.svg -o r.json")).output();
        assert!(status.unwrap().status.success());
        for picture in ["r.html", "r.svg", "r.json"].map(|name| folder.read(name)) {
            assert_eq!(picture.contains("Incomplete: "), is_incomplete, "{file}");
            assert!(!picture.contains("hunter2"));
        }
    }
    let browser = &mut Browser::start();
    browser.open(&folder.path("r.html"));
    let answer = answer(browser);
    assert!(answer.starts_with("sh: at least") && answer.contains("Incomplete: "), "{answer}");
}

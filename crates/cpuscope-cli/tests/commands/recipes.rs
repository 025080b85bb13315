//! Runs every block of `docs/recipes.md`, with loads standing in for the reader's programs.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::support::{App, Background, Finish, cpuscope, outcome};
use workload::{Load, Program};

const PAGE: &str = include_str!("../../../../docs/recipes.md");

/// What differs from the page: a test cannot wait for long, or count on a free CPU.
const SCALED_DOWN: [(&str, &str); 4] = [
    ("--above 80 --for 10s", "--above 1 --for 1s"),
    ("--above 90 --for 10s", "--above 0.01 --for 500ms"),
    ("--duration 1h", "--duration 1s"),
    ("--warmup 1", "--warmup 1 --runs 5"),
];

/// The blocks of commands, each with the heading above it.
fn blocks() -> Vec<(&'static str, &'static str)> {
    let of = |section: &'static str| {
        let heading = section.lines().next().unwrap();
        let blocks = section.split("```sh\n").skip(1);
        blocks.map(move |block| (heading, block.split_once("```").unwrap().0))
    };
    PAGE.split("\n## ").flat_map(of).collect()
}

/// The folder of programs for `PATH`.
static PROGRAMS: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("recipes");
    fs::create_dir_all(&folder).unwrap();
    let line = |command: Command| {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        words.map(|word| format!("'{}' ", word.display())).collect::<String>()
    };
    let load = |steps| line(Program::new().command(steps));
    // A checkout can make its tests costlier, with a file of further steps.
    let tests = load("burn 60") + "$(cat more-steps 2>/dev/null)";
    for (name, script) in [
        ("cpuscope", line(cpuscope("")) + "\"$@\""),
        ("mytests", tests),
        ("jstack", "echo stacks of $1".into()),
    ] {
        // A shell writes the script. If this process had it open, a child of another test could
        // inherit the descriptor, and running the script would fail with "text file busy".
        let write = r#"printf '#!/bin/sh\nexec %s\n' "$1" >"$0" && chmod 755 "$0""#;
        Command::new("sh").args(["-c", write]).arg(folder.join(name)).arg(script).finish().ok();
    }
    folder
});

struct Recipe {
    blocks: Vec<String>,
    app: App,
}

impl Recipe {
    fn new(heading: &str) -> Recipe {
        LazyLock::force(&PROGRAMS);
        let app = App::new();
        let adapt = |block: &str| {
            let block =
                block.replace("wait mybuild", "wait myserver").replace("myserver", &app.name);
            SCALED_DOWN.iter().fold(block, |block, (page, test)| block.replace(page, test))
        };
        let ours = blocks().into_iter().filter(|(above, _)| *above == heading);
        Recipe { blocks: ours.map(|(_, block)| adapt(block)).collect(), app }
    }

    fn busy_server(&self) -> Load {
        let mut load = self.app.start();
        load.run("thread worker [ spin 100000 ]");
        load
    }

    fn shell(&self, script: &str) -> Command {
        let path = format!("{}:{}", PROGRAMS.display(), env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).env("PATH", path).current_dir(&self.app.folder);
        shell.env("GITHUB_STEP_SUMMARY", "summary.md");
        shell
    }

    /// Runs the next block, which must succeed, and returns all that it printed.
    fn run(&mut self) -> String {
        let block = self.blocks.remove(0);
        let (status, stdout, stderr) = outcome(&mut self.shell(&block));
        assert_eq!(status, 0, "{block}{stdout}{stderr}");
        stdout + &stderr
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.app.folder.path().join(name)).unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in {text}");
}

/// A test for each heading, and one that no heading or block is left out.
macro_rules! recipes {
    ($($(#[$attribute:meta])* $test:ident: $heading:literal, |$recipe:ident| $body:block)*) => {
        $(#[test]
        $(#[$attribute])*
        fn $test() {
            let mut $recipe = Recipe::new($heading);
            $body
            assert_eq!($recipe.blocks, [""; 0]);
        })*

        #[test]
        fn every_block_is_run() {
            let mut headings: Vec<_> = blocks().into_iter().map(|(heading, _)| heading).collect();
            headings.dedup();
            assert_eq!(headings, [$($heading),*]);
            assert_eq!(PAGE.matches("```").count(), 2 * blocks().len());
            SCALED_DOWN.iter().for_each(|(page, _)| assert_has(PAGE, page));
        }
    };
}

recipes! {
    quiet_build: "Wait until a build goes quiet", |recipe| {
        let mut build = recipe.app.start();
        build.run("child [ spin 500 ]");
        assert_has(&recipe.run(), "the build is quiet");
        build.send("spin 500 exit 0");
        recipe.run();
    }

    settled_service: "Wait until a service has started and settled", |recipe| {
        let block = recipe.blocks.remove(0);
        let mut waiting = Background::start(&mut recipe.shell(&format!("exec {block}")));
        waiting.says("waiting for");
        let mut server = recipe.app.start();
        server.run("burn 200");
        assert_eq!(waiting.end().0, Some(0));
    }

    stack_dump: "Take a stack dump when a server stays hot", |recipe| {
        let server = recipe.busy_server();
        recipe.run();
        assert_eq!(recipe.file("stacks.txt"), format!("stacks of {}\n", server.pid()));
    }

    near_the_limit: "Log each time that a server is near its limit", |recipe| {
        let _server = recipe.busy_server();
        recipe.run();
        let log = recipe.file("hot.log");
        let percent = |line: &str| line.strip_suffix("% of its limit")?.rsplit(' ').next()?.parse().ok();
        assert_eq!(log.lines().filter(|line| percent(line) > Some(0.01_f64)).count(), 2, "{log}");
    }

    budgets: "Hold the tests to a budget", |recipe| {
        let tighter = recipe.blocks[0].replace("2m", "50ms");
        assert_eq!(outcome(&mut recipe.shell(&tighter)).0, 124);
        recipe.run();
    }

    ci_job: "Fail CI when a change makes it costlier", |recipe| {
        let folder = recipe.app.folder.path().to_owned();
        for side in ["base", "new"] {
            fs::create_dir(folder.join(side)).unwrap();
        }
        let job = recipe.blocks[0].clone();
        fs::write(folder.join("base/more-steps"), "burn 30").unwrap();
        recipe.run();
        assert!(recipe.file("summary.md").starts_with("### Within"));

        for file in ["summary.md", "base/more-steps"] {
            fs::remove_file(folder.join(file)).unwrap();
        }
        fs::write(folder.join("new/more-steps"), "burn 100").unwrap();
        assert_eq!(outcome(&mut recipe.shell(&job)).0, 124);
        let summary = recipe.file("summary.md");
        assert!(summary.starts_with("### Over"), "{summary}");
        assert_has(&summary, "behind it: `");
    }

    reading_in_a_script: "Use a reading in a script", |recipe| {
        let _server = recipe.busy_server();
        let said = recipe.run();
        let percent: f64 = said.split([' ', '%']).nth(2).unwrap().parse().unwrap();
        assert!((0.1..110.0).contains(&percent), "{said}");
    }

    recording: "Record a service and its children, across restarts", |recipe| {
        let mut server = recipe.app.start();
        server.run("child [ spin 100000 ]");
        recipe.run();
        assert_has(&recipe.file("server.jsonl"), "\"processes\":2");
        assert_has(&recipe.file("server.svg"), &recipe.app.name);
    }
}

//! Makes the steps of a random process tree from a seed.

use crate::tree::{Hazard, Steps, Tree};
use std::collections::BTreeSet;
use std::time::Duration;

/// cpuscope has stopped polling a tree in which no process has come or gone for this long.
const QUIET_MILLISECONDS: u32 = 1700;

/// Every fourth tree is made only of ordinary shapes, every third has a busy stranger beside it, and
/// every fifth is quiet for long before it does anything.
pub fn generate(seed: u64) -> Tree {
    let is_ordinary = seed.is_multiple_of(4);
    let mut generator = Generator { state: seed, shapes: BTreeSet::new() };
    let quiet = if seed.is_multiple_of(5) { QUIET_MILLISECONDS } else { 0 };
    let interval = generator.between(50, 100) * if quiet > 0 { 10 } else { 1 };
    let cpu = generator.between(100, 220);
    let idle = generator.pick(&[0, 60, 150, 300]);
    let place = Place { depth: 4, is_ordinary, has_threads: false, in_namespace: false };
    let budget = Budget { cpu, idle };
    let steps = if quiet > 0 && !is_ordinary {
        generator.brief_child_of_a_quiet_root().then(Steps::sleep(interval))
    } else {
        generator.process(budget, place)
    };
    let mut stranger = Steps::default();
    if seed.is_multiple_of(3) {
        generator.shapes.insert("busy stranger");
        stranger =
            Steps::sleep(quiet).word("repeat 12 [ daemon [ burn 8 ] child [ ] wait sleep 25 ]");
    }
    Tree {
        steps: Steps::sleep(quiet).then(steps),
        interval: Duration::from_millis(interval.into()),
        stranger: stranger.words,
        is_ordinary,
        shapes: generator.shapes,
    }
}

/// The milliseconds that some steps may spend busy and asleep.
#[derive(Clone, Copy)]
struct Budget {
    cpu: u32,
    idle: u32,
}

impl Budget {
    fn divided_by(self, parts: u32) -> Budget {
        Budget { cpu: (self.cpu / parts).max(1), idle: self.idle / parts }
    }
}

/// What is allowed at a place in the tree.
#[derive(Clone, Copy)]
struct Place {
    /// How many more shapes may be nested here.
    depth: u32,
    is_ordinary: bool,
    /// A process with several threads must not call `clone` directly.
    has_threads: bool,
    /// An ordinary user cannot nest PID namespaces.
    in_namespace: bool,
}

impl Place {
    fn deeper(self) -> Place {
        Place { depth: self.depth.saturating_sub(1), ..self }
    }
}

struct Generator {
    state: u64,
    shapes: BTreeSet<&'static str>,
}

impl Generator {
    /// SplitMix64. It is written out so that no update of a library changes the tree of a seed.
    fn between(&mut self, least: u32, most: u32) -> u32 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mut bits = self.state;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        bits ^= bits >> 31;
        least + (bits % u64::from(most - least + 1)) as u32
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() as u32 - 1) as usize]
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.between(1, 100) <= percent
    }

    /// Picks a shape, and notes that the tree has it.
    fn shape(&mut self, choices: &[&'static str]) -> &'static str {
        let shape = self.pick(choices);
        self.shapes.insert(shape);
        shape
    }

    /// Splits a budget in two. The first part gets at least `least_percent` of the CPU time.
    fn split(&mut self, budget: Budget, least_percent: u32) -> (Budget, Budget) {
        let cpu = budget.cpu * self.between(least_percent, 95) / 100;
        let idle = self.between(0, budget.idle);
        let first = Budget { cpu: cpu.max(1), idle };
        (first, Budget { cpu: (budget.cpu - cpu).max(1), idle: budget.idle - idle })
    }

    /// Steps that start nothing.
    fn compute(&mut self, budget: Budget) -> Steps {
        let burn = Steps::burn(self.pick(&["burn", "burn", "burn", "burn-kernel"]), budget.cpu);
        let sleep = Steps::sleep(budget.idle);
        if self.chance(50) { burn.then(sleep) } else { sleep.then(burn) }
    }

    /// One child whose time no member is credited with, and which only the watch on births can see.
    fn brief_child_of_a_quiet_root(&mut self) -> Steps {
        let child = Steps::burn("burn", self.between(41, 70));
        match self.shape(&["quiet daemon", "quiet SIGCHLD", "quiet SA_NOCLDWAIT", "quiet sibling"])
        {
            "quiet daemon" => child.in_process("daemon"),
            "quiet SIGCHLD" => Steps::of("ignore-sigchld").then(child.in_process("child")),
            "quiet SA_NOCLDWAIT" => Steps::of("no-child-wait").then(child.in_process("child")),
            _ => child.in_process("sibling"),
        }
    }

    /// The whole life of a process. No step may follow it.
    fn process(&mut self, budget: Budget, place: Place) -> Steps {
        let place = Place { has_threads: false, ..place };
        if place.depth == 0 {
            return self.compute(budget);
        }
        if !place.is_ordinary && self.chance(35) {
            return self.unusual_process(budget, place.deeper());
        }
        if self.chance(80) {
            return self.work(budget, place);
        }
        let (after, before) = self.split(budget, 50);
        let mut exec = self.process(after, place.deeper()).inside("reexec plain");
        if self.shape(&["exec", "exec from a thread"]) == "exec from a thread" {
            exec = exec.inside("thread exec").word("join");
        }
        self.compute(before).then(exec)
    }

    fn unusual_process(&mut self, budget: Budget, place: Place) -> Steps {
        let (most, rest) = self.split(budget, 70);
        match self.shape(&[
            "set-id exec",
            "execute-only exec",
            "ignored SIGCHLD",
            "SA_NOCLDWAIT",
            "subreaper",
            "child never waited for",
            "main thread exits first",
        ]) {
            "set-id exec" => self.process(budget, place).inside("reexec set-id"),
            "execute-only exec" => self.process(budget, place).inside("reexec execute-only"),
            "ignored SIGCHLD" => {
                let children = self.discarded_children(most, place);
                Steps::of("ignore-sigchld").then(children).then(self.compute(rest))
            }
            "SA_NOCLDWAIT" => {
                let children = self.discarded_children(most, place);
                Steps::of("no-child-wait").then(children).then(self.compute(rest))
            }
            "subreaper" => {
                let orphan = self.orphan(most, place, "orphan");
                Steps::of("subreaper").then(orphan.then(self.work(rest, place)).reaping_orphans())
            }
            "child never waited for" => {
                let child = self.child(most, place).orphaned();
                child.in_background().then(self.compute(rest))
            }
            _ => {
                let thread = self.compute(most).inside("thread last");
                self.compute(rest).then(thread).word("exit-thread")
            }
        }
    }

    /// Children, one after another, of a parent whose children the kernel reaps.
    fn discarded_children(&mut self, budget: Budget, place: Place) -> Steps {
        let (times, budget, place) = self.repetition(budget, place);
        let child = Steps::of("heed-sigchld").then(self.process(budget, place));
        let life = child.life;
        let child = child.in_process(self.pick(&["child", "child", "spawn"]));
        child.children_risk(Hazard::Discarded, life).word("wait").repeated(times)
    }

    /// How often to repeat something, and the budget and place of each time. Starting a process
    /// costs CPU time too, so what is repeated often is kept simple.
    fn repetition(&mut self, budget: Budget, place: Place) -> (u32, Budget, Place) {
        let times = self.pick(&[1, 2, 3, 5, 8, 20]).min(budget.cpu);
        let each = budget.divided_by(times);
        let depth = place.depth.min(each.cpu / 5);
        (times, each, Place { depth, ..place })
    }

    /// Starts a child in one of the ways that `wait` can wait for.
    fn child(&mut self, budget: Budget, place: Place) -> Steps {
        let mut ways = vec!["fork", "fork", "vfork", "posix_spawn"];
        if !place.is_ordinary && !place.has_threads {
            ways.push("clone with another exit signal");
        }
        let life = self.process(budget, place);
        match self.shape(&ways) {
            "fork" => life.in_process("child"),
            "vfork" => life.in_process("vfork 1"),
            "posix_spawn" => life.in_process("spawn"),
            // Signal 23 is SIGURG, which does no harm to the parent.
            _ => life.in_process(self.pick(&["clone 0", "clone 23"])),
        }
    }

    fn orphan(&mut self, budget: Budget, place: Place, step: &str) -> Steps {
        self.process(budget, place).in_process(step).orphaned().in_background()
    }

    /// Steps that leave the process as they found it, so that others can follow.
    fn work(&mut self, budget: Budget, place: Place) -> Steps {
        if place.depth == 0 || budget.cpu < 4 {
            return self.compute(budget);
        }
        let place = place.deeper();
        if !place.is_ordinary && self.chance(45) {
            let (times, budget, place) = self.repetition(budget, place);
            return self.unusual_work(budget, place).repeated(times);
        }
        let (first, second) = self.split(budget, 30);
        match self.pick(&["sequence", "child", "children", "repeat", "repeat", "thread"]) {
            "sequence" => self.work(first, place).then(self.work(second, place)),
            "child" => self.child(first, place).beside(self.compute(second)).word("wait"),
            "children" => self.child(first, place).beside(self.child(second, place)).word("wait"),
            "repeat" => {
                let (times, budget, place) = self.repetition(budget, place);
                self.child(budget, place).word("wait").repeated(times)
            }
            _ => {
                self.shapes.insert("thread");
                let thread = self.work(first, Place { has_threads: true, ..place });
                thread.inside("thread worker").beside(self.compute(second)).word("join")
            }
        }
    }

    fn unusual_work(&mut self, budget: Budget, place: Place) -> Steps {
        let mut shapes = vec!["zombie", "SIGKILL", "orphan", "daemon", "setsid", "CLONE_PARENT"];
        if !place.in_namespace && !place.has_threads {
            shapes.extend(["PID namespace", "sandbox", "init exits first"]);
        }
        let (most, rest) = self.split(budget, 70);
        let in_namespace = Place { in_namespace: true, ..place };
        match self.shape(&shapes) {
            "zombie" => {
                let child = self.child(Budget { idle: 0, ..budget }, place);
                child.beside(Steps::sleep(budget.cpu + budget.idle)).word("wait")
            }
            "SIGKILL" => {
                let victim = Steps::burn("burn", budget.cpu).word("sleep 9000").in_process("child");
                victim.in_background().then(Steps::sleep(budget.cpu)).word("kill wait")
            }
            "orphan" => self.orphan(most, place, "orphan").then(self.compute(rest)),
            "daemon" => self.orphan(most, place, "daemon").then(self.compute(rest)),
            "setsid" => {
                let leader = Steps::of("setsid").then(self.process(budget, place));
                leader.in_process("child").word("wait")
            }
            "CLONE_PARENT" => {
                let sibling = self.process(most, place).in_process("sibling");
                let cloner = sibling.beside(self.compute(rest)).in_process("child");
                cloner.word("wait-all").in_process("child").word("wait")
            }
            "PID namespace" => {
                let init = self.work(budget, in_namespace).reaping_orphans();
                init.in_process("pid-namespace").word("wait")
            }
            "sandbox" => {
                let program = self.process(budget, Place { is_ordinary: true, ..in_namespace });
                program.in_process("sandbox").orphaned().in_process("child").word("wait")
            }
            _ => {
                // The kernel kills the children of an init that exits, and discards their time.
                let victim = Steps::burn("burn", budget.cpu).word("sleep 9000").in_process("child");
                let victim = victim.children_risk(Hazard::Discarded, budget.cpu);
                let init = victim.in_background().then(Steps::sleep(budget.cpu));
                init.in_process("pid-namespace").word("wait")
            }
        }
    }
}

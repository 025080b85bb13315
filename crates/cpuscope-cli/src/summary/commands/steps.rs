//! The steps of a job: the commands that a person would say it consists of.

use std::collections::HashMap;

use super::costliest::key_of;
use super::tree::{Node, Tree};
use crate::record::{MAX_ROWS, Step, Summary, duration};

/// A wrapper leaves all but this part of its time to what it runs, not counting its own start.
const WRAPPER_SHARE: f64 = 0.03;
const WRAPPER_START_S: f64 = 0.03;
/// All the steps are in one line, so past this many bytes of arguments they keep only their program.
const MOST_ARGUMENT_BYTES: usize = 64 << 10;

/// The steps, longest first.
pub fn of(tree: &Tree) -> Vec<Step> {
    let nodes = &tree.nodes;
    let mut level: Vec<usize> = (0..nodes.len()).filter(|&at| nodes[at].parent.is_none()).collect();
    // One command that is the whole job tells nothing, so its children take its place, unless it did
    // most of the work itself.
    loop {
        level = without_wrappers(nodes, level);
        let Some(whole) = sole_step(nodes, &level) else { break };
        if !leaves_work_to_children(nodes, whole, 0.5) {
            break;
        }
        // The workers that a program forks are no steps of it.
        let below = without_wrappers(nodes, nodes[whole].children.clone());
        let workers = below.iter().filter(|&&at| is_fork(nodes, at));
        if workers.map(|&at| nodes[at].used.cpu_s).sum::<f64>() > 0.5 * nodes[whole].used.cpu_s {
            break;
        }
        level = below;
    }
    level.sort_by(|&a, &b| {
        let by_cpu = nodes[b].used.cpu_s.total_cmp(&nodes[a].used.cpu_s);
        nodes[b].wall_s().total_cmp(&nodes[a].wall_s()).then(by_cpu)
    });
    level.truncate(MAX_ROWS);

    let mut argument_bytes = 0;
    let mut steps = Vec::new();
    for node in level.into_iter().map(|at| &nodes[at]) {
        let mut step = step_of(node);
        if let Some(command) = &mut step.command {
            argument_bytes += command.iter().map(|word| word.len() + 1).sum::<usize>();
            if argument_bytes > MOST_ARGUMENT_BYTES {
                *command = vec![step.name.clone(), "…".to_owned()];
            }
        }
        steps.push(step);
    }
    steps
}

/// The one command of `level` beside which the others are negligible, if there is such a one.
fn sole_step(nodes: &[Node], level: &[usize]) -> Option<usize> {
    let longest =
        *level.iter().max_by(|&&a, &&b| nodes[a].wall_s().total_cmp(&nodes[b].wall_s()))?;
    let others = || level.iter().filter(|&&at| at != longest).map(|&at| &nodes[at]);
    let wall_s: f64 = others().map(Node::wall_s).sum();
    let cpu_s: f64 = others().map(|node| node.used.cpu_s).sum();
    let is_sole = wall_s.is_finite()
        && wall_s <= WRAPPER_SHARE * nodes[longest].wall_s()
        && cpu_s <= WRAPPER_SHARE * nodes[longest].used.cpu_s + WRAPPER_START_S;
    is_sole.then_some(longest)
}

/// Puts what each mere wrapper ran in its place, at any depth.
fn without_wrappers(nodes: &[Node], mut waiting: Vec<usize>) -> Vec<usize> {
    let mut level = Vec::new();
    while let Some(at) = waiting.pop() {
        if has_no_name_of_its_own(nodes, at) && leaves_work_to_children(nodes, at, WRAPPER_SHARE) {
            waiting.extend(&nodes[at].children);
        } else {
            level.push(at);
        }
    }
    level
}

/// Whether a process is a launcher, `sh -c` or a subshell. A script has a name of its own.
fn has_no_name_of_its_own(nodes: &[Node], at: usize) -> bool {
    is_fork(nodes, at) || cpuscope::is_wrapper(&nodes[at].process.name)
}

/// Whether a process still runs the command of its parent.
fn is_fork(nodes: &[Node], at: usize) -> bool {
    let process = nodes[at].process;
    nodes[at].parent.is_some_and(|parent| {
        let parent = nodes[parent].process;
        parent.name == process.name && parent.command == process.command
    })
}

/// Whether a process has children, and they leave it at most `share` of its CPU time.
fn leaves_work_to_children(nodes: &[Node], at: usize, share: f64) -> bool {
    let node = &nodes[at];
    let of_children_s: f64 = node.children.iter().map(|&child| nodes[child].used.cpu_s).sum();
    let rest_s = node.used.cpu_s - of_children_s;
    !node.children.is_empty() && rest_s <= share * node.used.cpu_s + WRAPPER_START_S
}

fn step_of(node: &Node) -> Step {
    Step {
        name: node.process.name.clone(),
        command: node.process.command.clone(),
        pid: node.process.pid,
        start: node.process.start,
        end: node.end,
        cpu_s: node.used.cpu_s,
        cpu_complete: !node.used.lacks_cpu,
        waiting_s: node.used.waiting_s,
        peak_rss_bytes: node.used.peak_rss_bytes,
        peak_rss_complete: !node.used.lacks_peak || node.used.peak_rss_bytes.is_none(),
    }
}

/// Each step of repeated runs once, with its mean times in a run and its highest peak.
pub fn mean_steps(runs: &[Summary]) -> Vec<Step> {
    let count = runs.len() as f64;
    let mut places = HashMap::new();
    let mut means: Vec<(Step, f64)> = Vec::new();
    for step in runs.iter().flat_map(|run| run.steps.iter().flatten()) {
        let place =
            *places.entry(key_of(&step.name, step.command.as_deref())).or_insert_with(|| {
                means.push((Step { cpu_s: 0.0, waiting_s: None, ..step.clone() }, 0.0));
                means.len() - 1
            });
        let (mean, wall_s) = &mut means[place];
        *wall_s += step.wall_s().unwrap_or(0.0) / count;
        mean.cpu_s += step.cpu_s / count;
        mean.cpu_complete &= step.cpu_complete;
        if let Some(waiting_s) = step.waiting_s {
            *mean.waiting_s.get_or_insert(0.0) += waiting_s / count;
        }
        if step.peak_rss_bytes > mean.peak_rss_bytes {
            mean.peak_rss_bytes = step.peak_rss_bytes;
            mean.peak_rss_complete = step.peak_rss_complete;
        }
    }
    means.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let with_end = |(mean, wall_s): (Step, f64)| Step {
        end: mean.end.and(mean.start.checked_add(duration(wall_s)).ok()),
        ..mean
    };
    means.into_iter().map(with_end).collect()
}

//! The processes of a job, and the tree that they form.
//!
//! A program that `exec` started is taken for a child of the program before it. So `env make` has
//! the same tree whether `env` forks or not.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::record::{Process, bytes_of_words, seconds_between};

/// Past this many processes, or this many bytes of their arguments, the briefer half are added to
/// their parents and forgotten.
const MOST_KEPT: usize = 8192;
const MOST_ARGUMENT_BYTES: usize = 8 << 20;
/// The two sides of an `exec` are dated by different readings of the clock, which differ this much.
const EXEC_SLACK_S: f64 = 0.005;

/// What some processes used between them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Used {
    pub cpu_s: f64,
    pub lacks_cpu: bool,
    pub waiting_s: Option<f64>,
    /// The high-water mark of the largest, and whether that is only a lower bound.
    pub peak_rss_bytes: Option<u64>,
    pub lacks_peak: bool,
}

impl Used {
    fn by(process: &Process) -> Used {
        Used {
            cpu_s: process.own_s + process.unseen_children_s,
            lacks_cpu: !process.own_complete,
            waiting_s: process.waiting_s,
            peak_rss_bytes: process.peak_rss_bytes,
            lacks_peak: !process.peak_rss_complete,
        }
    }

    fn add(&mut self, other: Used) {
        self.cpu_s += other.cpu_s;
        self.lacks_cpu |= other.lacks_cpu;
        if let Some(waiting_s) = other.waiting_s {
            *self.waiting_s.get_or_insert(0.0) += waiting_s;
        }
        if other.peak_rss_bytes > self.peak_rss_bytes {
            (self.peak_rss_bytes, self.lacks_peak) = (other.peak_rss_bytes, other.lacks_peak);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Processes {
    /// Each with what it used, together with those of its descendants that were forgotten.
    kept: Vec<(Process, Used)>,
    argument_bytes: usize,
    /// What forgotten processes used, by the PID of a parent whose line is still to come.
    awaiting_parent: HashMap<u32, Used>,
}

/// Parents come before their children.
pub struct Tree<'a> {
    pub nodes: Vec<Node<'a>>,
}

pub struct Node<'a> {
    pub process: &'a Process,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// With all its descendants.
    pub used: Used,
    /// When the process exited, which is later than the end of its program if that called `exec`.
    pub end: Option<Timestamp>,
    /// Its place among the kept processes.
    place: usize,
}

impl Node<'_> {
    /// A process that outlived the recording is longer than any other.
    pub fn wall_s(&self) -> f64 {
        self.end.map_or(f64::INFINITY, |end| seconds_between(self.process.start, end))
    }
}

impl Processes {
    pub fn add(&mut self, process: &Process) {
        let mut used = Used::by(process);
        used.add(self.awaiting_parent.remove(&process.pid).unwrap_or_default());
        self.kept.push((process.clone(), used));
        self.argument_bytes += bytes_of_words(process.command.as_deref());
        if self.kept.len() > MOST_KEPT || self.argument_bytes > MOST_ARGUMENT_BYTES {
            self.forget_the_briefest();
            self.argument_bytes = self.iter().map(|it| bytes_of_words(it.command.as_deref())).sum();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Process> {
        self.kept.iter().map(|(process, _)| process)
    }

    pub fn tree(&self) -> Tree<'_> {
        let mut nodes: Vec<Node> = Vec::with_capacity(self.kept.len());
        // The program that each PID has started most recently.
        let mut latest: HashMap<u32, usize> = HashMap::new();
        for place in self.in_order_of_birth() {
            let (process, used) = &self.kept[place];
            let before_exec = latest.get(&process.pid).filter(|&&earlier| {
                let end = nodes[earlier].process.end;
                end.is_some_and(|end| seconds_between(end, process.start).abs() < EXEC_SLACK_S)
            });
            let forker = process.parent_pid.and_then(|pid| latest.get(&pid));
            // A process that had ended by then is an earlier holder of the parent's PID.
            let forker = forker.filter(|&&forker| {
                let end = nodes[forker].process.end;
                end.is_none_or(|end| seconds_between(end, process.start) < 1.0)
            });
            let parent = before_exec.or(forker).copied();
            let index = nodes.len();
            if let Some(parent) = parent {
                nodes[parent].children.push(index);
            }
            latest.insert(process.pid, index);
            let (used, end) = (*used, process.end);
            nodes.push(Node { process, parent, children: Vec::new(), used, end, place });
        }
        for index in (0..nodes.len()).rev() {
            let Node { parent: Some(parent), used, end, process, .. } = nodes[index] else {
                continue;
            };
            nodes[parent].used.add(used);
            if nodes[parent].process.pid == process.pid {
                nodes[parent].end = end;
            }
        }
        Tree { nodes }
    }

    /// A start is an estimate, so a child can seem a little older than its parent. Such a child is
    /// moved to just after the parent.
    fn in_order_of_birth(&self) -> Vec<usize> {
        let mut by_start: Vec<usize> = (0..self.kept.len()).collect();
        by_start.sort_by_key(|&place| (self.kept[place].0.start, self.kept[place].0.pid));
        let mut first_of_pid: HashMap<u32, usize> = HashMap::new();
        for &place in &by_start {
            first_of_pid.entry(self.kept[place].0.pid).or_insert(place);
        }
        let mut order = Vec::with_capacity(by_start.len());
        let mut is_placed = vec![false; by_start.len()];
        for place in by_start {
            let first_new = order.len();
            let mut next = Some(place);
            while let Some(place) = next.filter(|&place| !is_placed[place]) {
                is_placed[place] = true;
                order.push(place);
                let child = &self.kept[place].0;
                next = child.parent_pid.and_then(|pid| first_of_pid.get(&pid).copied());
            }
            order[first_new..].reverse();
        }
        order
    }

    fn forget_the_briefest(&mut self) {
        let nodes = self.tree().nodes;
        // A process ranks as high as its longest descendant, so that none loses its ancestors.
        let mut rank: Vec<f64> = nodes.iter().map(Node::wall_s).collect();
        for (index, node) in nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                rank[parent] = rank[parent].max(rank[index]);
            }
        }
        let mut longest_first: Vec<usize> = (0..nodes.len()).collect();
        longest_first.sort_by(|&a, &b| rank[b].total_cmp(&rank[a]));
        let mut is_kept = vec![false; nodes.len()];
        for &index in &longest_first[..nodes.len() / 2] {
            is_kept[nodes[index].place] = true;
        }
        let mut forgotten = Vec::new();
        for node in nodes.iter().filter(|node| !is_kept[node.place]) {
            let parent_place = node.parent.map(|parent| nodes[parent].place);
            forgotten.push((parent_place, node.process.parent_pid, node.used));
        }
        for (parent_place, parent_pid, used) in forgotten {
            match (parent_place, parent_pid) {
                (Some(place), _) if is_kept[place] => self.kept[place].1.add(used),
                (None, Some(pid)) if self.awaiting_parent.len() < MOST_KEPT => {
                    self.awaiting_parent.entry(pid).or_default().add(used);
                }
                // A forgotten parent passes on what its descendants used.
                _ => {}
            }
        }
        let mut is_kept = is_kept.into_iter();
        self.kept.retain(|_| is_kept.next() == Some(true));
    }
}

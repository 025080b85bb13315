//! Giving each process a row of the timeline.
//!
//! A process and its descendants form a block: the process is on the top row, and the blocks of its
//! children are packed below it, each into the first rows that are free when it starts. So
//! `make -j8` takes eight lanes however many files it compiles. The programs that one process runs
//! by `exec` follow each other on one row.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use super::process::Process;

/// Recorded times are off by up to a poll. This is how long after its parent's end a child may seem
/// to start, in microseconds. Any later, and the parent's PID has been reused.
const PARENT_SLACK: i64 = 50_000;
/// A program that starts within this many microseconds of the last one's end, with the same PID,
/// came by `exec`. No PID is reused that soon.
const EXEC_SLACK: i64 = 1000;

/// Where a [`Process`] goes. Other processes are given by their place in the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub row: usize,
    /// The program that its parent was running when the process was forked.
    pub parent: Option<usize>,
    /// The program that it replaced by `exec`.
    pub replaced: Option<usize>,
}

/// One process from fork to exit, with its descendants. Times are in microseconds.
#[derive(Debug, Default)]
struct Block {
    /// The programs that it ran, in order, as places in the input.
    programs: Vec<usize>,
    start: i64,
    /// At first the end of the process, and once it is packed, that of its last descendant.
    end: i64,
    parent: Option<usize>,
    children: Vec<usize>,
    height: usize,
    /// Rows from the first one below its parent.
    offset: usize,
}

pub fn microseconds(seconds: f64) -> i64 {
    (seconds * 1e6).round() as i64
}

/// A place for each process, in the same order.
pub fn arrange(processes: &[Process]) -> Vec<Place> {
    let mut places = vec![Place::default(); processes.len()];
    let (mut blocks, by_pid) = join_execs(processes, &mut places);
    for block in 0..blocks.len() {
        let first = &processes[blocks[block].programs[0]];
        blocks[block].parent = find_parent(first, &blocks, &by_pid);
    }
    break_cycles(&mut blocks);

    let mut roots = Vec::new();
    for block in 0..blocks.len() {
        match blocks[block].parent {
            Some(parent) => blocks[parent].children.push(block),
            None => roots.push(block),
        }
    }
    // A list stands in for recursion, since a tree can be deeper than the stack.
    let mut parents_first = roots.clone();
    let mut next = 0;
    while let Some(&block) = parents_first.get(next) {
        parents_first.extend(&blocks[block].children);
        next += 1;
    }
    for &block in parents_first.iter().rev() {
        let children = std::mem::take(&mut blocks[block].children);
        blocks[block].height = 1 + pack(&children, &mut blocks);
        let ends = children.iter().map(|&child| blocks[child].end);
        blocks[block].end = ends.fold(blocks[block].end, i64::max);
    }
    pack(&roots, &mut blocks);

    for block in parents_first.iter().map(|&block| &blocks[block]) {
        let parent = block.parent.map(|parent| program_at(block.start, &blocks[parent], processes));
        let row = block.offset + parent.map_or(0, |parent| places[parent].row + 1);
        for &program in &block.programs {
            places[program].row = row;
            places[program].parent = parent;
        }
    }
    places
}

/// One block for each process in the order of their starts, and the blocks that have had each PID.
fn join_execs(
    processes: &[Process],
    places: &mut [Place],
) -> (Vec<Block>, HashMap<u32, Vec<usize>>) {
    let life = |program: usize| {
        let start = microseconds(processes[program].start_s);
        (start, processes[program].end_s.map_or(i64::MAX, microseconds).max(start))
    };
    let mut order: Vec<usize> = (0..processes.len()).collect();
    order.sort_by_key(|&program| life(program));

    let mut blocks: Vec<Block> = Vec::new();
    let mut by_pid: HashMap<u32, Vec<usize>> = HashMap::new();
    for program in order {
        let (start, end) = life(program);
        let holders = by_pid.entry(processes[program].pid).or_default();
        if let Some(&last) = holders.last()
            && (0..=EXEC_SLACK).contains(&start.saturating_sub(blocks[last].end))
        {
            places[program].replaced = blocks[last].programs.last().copied();
            blocks[last].programs.push(program);
            blocks[last].end = end;
        } else {
            holders.push(blocks.len());
            blocks.push(Block { programs: vec![program], start, end, ..Block::default() });
        }
    }
    (blocks, by_pid)
}

/// The block that had the parent's PID when `child` started.
fn find_parent(
    child: &Process,
    blocks: &[Block],
    by_pid: &HashMap<u32, Vec<usize>>,
) -> Option<usize> {
    let start = microseconds(child.start_s);
    let holders = by_pid.get(&child.parent_pid?)?;
    let started = holders.partition_point(|&holder| blocks[holder].start <= start);
    let holder = *holders[..started].last()?;
    let was_alive = start <= blocks[holder].end.saturating_add(PARENT_SLACK);
    was_alive.then_some(holder)
}

/// A damaged recording can make a process its own ancestor. One in each such loop becomes a root.
fn break_cycles(blocks: &mut [Block]) {
    let mut reached_from = vec![None; blocks.len()];
    for first in 0..blocks.len() {
        let mut block = first;
        while reached_from[block].is_none() {
            reached_from[block] = Some(first);
            let Some(parent) = blocks[block].parent else { break };
            if reached_from[parent] == Some(first) {
                blocks[block].parent = None;
            }
            block = parent;
        }
    }
}

/// The program that a process was running at `time`, which is not before its start.
fn program_at(time: i64, block: &Block, processes: &[Process]) -> usize {
    let has_started = |&program: &usize| microseconds(processes[program].start_s) <= time;
    block.programs[block.programs.partition_point(has_started).saturating_sub(1)]
}

/// Sets the offsets of `siblings`, which are in the order of their starts. Returns the rows used.
fn pack(siblings: &[usize], blocks: &mut [Block]) -> usize {
    let mut rows = FreeRows::default();
    let mut first_to_end = BinaryHeap::new();
    let mut height = 0;
    for &sibling in siblings {
        let block = &mut blocks[sibling];
        while let Some(&Reverse((end, offset, height))) = first_to_end.peek()
            && end <= block.start
        {
            rows.release(offset, height);
            first_to_end.pop();
        }
        block.offset = rows.take(block.height);
        first_to_end.push(Reverse((block.end, block.offset, block.height)));
        height = height.max(block.offset + block.height);
    }
    height
}

/// The rows that no block is using at the moment.
#[derive(Default)]
struct FreeRows {
    /// The first row and the height of each gap between blocks.
    gaps: BTreeMap<usize, usize>,
    /// Every row from this one on is free too.
    bottom: usize,
}

impl FreeRows {
    /// Returns the first of the rows taken.
    fn take(&mut self, height: usize) -> usize {
        let Some((&first, &room)) = self.gaps.iter().find(|gap| *gap.1 >= height) else {
            self.bottom += height;
            return self.bottom - height;
        };
        self.gaps.remove(&first);
        if room > height {
            self.gaps.insert(first + height, room - height);
        }
        first
    }

    fn release(&mut self, mut first: usize, height: usize) {
        let mut end = first + height;
        if let Some(gap_below) = self.gaps.remove(&end) {
            end += gap_below;
        }
        if let Some((&above, &room)) = self.gaps.range(..first).next_back()
            && above + room == first
        {
            self.gaps.remove(&above);
            first = above;
        }
        if end == self.bottom {
            self.bottom = first;
        } else {
            self.gaps.insert(first, end - first);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn process(pid: u32, parent: u32, start_s: f64, end_s: f64) -> Process {
        Process { pid, parent_pid: Some(parent), start_s, end_s: Some(end_s), ..Process::default() }
    }

    fn rows(processes: &[Process]) -> Vec<usize> {
        arrange(processes).iter().map(|place| place.row).collect()
    }

    #[test]
    fn jobs_share_lanes_and_keep_their_children_below_them() {
        let build = [
            process(1, 0, 0.0, 9.0),
            process(2, 1, 0.0, 4.0),
            process(3, 2, 1.0, 4.0),
            process(4, 1, 1.0, 8.0),
            process(5, 1, 4.0, 6.0),
            process(6, 5, 4.0, 5.0),
            process(7, 5, 5.0, 6.0),
        ];
        assert_eq!(rows(&build), [0, 1, 2, 3, 1, 2, 2]);
    }

    #[test]
    fn an_exec_stays_on_its_row_and_a_reused_pid_is_a_stranger() {
        let places = arrange(&[
            process(3, 2, 2.0, 3.0),
            process(2, 1, 1.0, 4.0),
            process(2, 1, 0.0, 1.0),
            process(4, 2, 5.0, 6.0),
            process(2, 1, 7.0, 9.0),
            process(5, 2, 8.0, 9.0),
        ]);
        let parents: Vec<_> = places.iter().map(|place| place.parent).collect();
        assert_eq!(parents, [Some(1), None, None, None, None, Some(4)]);
        assert_eq!(places[1], Place { row: 0, parent: None, replaced: Some(2) });
        assert_eq!(places[4].replaced, None);
    }

    #[test]
    fn very_deep_and_very_wide_trees_are_arranged() {
        let deep: Vec<_> = (1..=100_000).map(|pid| process(pid, pid - 1, 0.0, 1.0)).collect();
        let wide: Vec<_> = (1..=100_000).map(|pid| process(pid, 1, 0.0, 1.0)).collect();
        for processes in [deep, wide] {
            assert!(rows(&processes).into_iter().eq(0..100_000));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn whatever_the_input_no_bars_overlap_and_parents_are_above(
            lives in prop::collection::vec((0..12_u32, 0..12_u32, 0..10_u8, 0..6_u8), 0..40)
        ) {
            let processes: Vec<Process> = lives
                .iter()
                .map(|&(pid, parent, start, length)| {
                    process(pid, parent, start.into(), (start + length).into())
                })
                .collect();
            let places = arrange(&processes);
            for (n, (a, place)) in processes.iter().zip(&places).enumerate() {
                prop_assert!(place.parent.is_none_or(|parent| places[parent].row < place.row));
                for (b, other) in processes.iter().zip(&places).take(n) {
                    let apart = a.end_s <= Some(b.start_s) || b.end_s <= Some(a.start_s);
                    prop_assert!(apart || place.row != other.row);
                }
            }
        }
    }
}

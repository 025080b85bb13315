//! The lists that `top` prints to a pipe, as the readings of one target.
//!
//! Such a stream has a reading of every process or program, and a summary of each would fill
//! thousands of lines. Its readings have the key `listed`, and those of one list share their time.

use crate::record::{Line, Listed, Reading, Row, RowKind, is_pid, tidy_rows};

const TARGET: &str = "the listed processes";
/// No machine has more processes, so a longer list is cut here, which bounds the memory.
const LONGEST_LIST: usize = 1 << 18;

#[derive(Debug, Default)]
pub struct TopLists {
    /// Whether the file has lists to sum. `None` until its first list or other line has ended.
    has_lists: Option<bool>,
    list: Vec<Reading>,
}

impl TopLists {
    /// Takes a line, and gives those that are ready to be collected.
    pub fn add(&mut self, line: Line) -> Vec<Line> {
        match line {
            Line::Reading(reading) if self.has_lists != Some(false) => {
                let is_same_list = self.list.last().is_none_or(|last| last.time == reading.time);
                let mut ready = Vec::new();
                if !is_same_list || self.list.len() == LONGEST_LIST {
                    ready = self.end_list();
                }
                if self.has_lists == Some(false) {
                    ready.push(Line::Reading(reading));
                } else {
                    self.list.push(reading);
                }
                ready
            }
            other => {
                let mut ready = self.end_list();
                if matches!(other, Line::Start(_)) {
                    self.has_lists = Some(false);
                }
                ready.push(other);
                ready
            }
        }
    }

    /// Gives the lines that are still held.
    pub fn end_list(&mut self) -> Vec<Line> {
        let list = std::mem::take(&mut self.list);
        let can_be_summed = match list.first().and_then(|reading| reading.listed) {
            Some(Listed::Process | Listed::Program | Listed::Unit) => true,
            Some(Listed::Tree) => false,
            None => is_unmarked_list(&list),
        };
        if *self.has_lists.get_or_insert(can_be_summed) {
            sum(&list).map(Line::Reading).into_iter().collect()
        } else {
            list.into_iter().map(Line::Reading).collect()
        }
    }
}

/// Whether these are processes or programs from the `top` of the first release, which wrote no
/// `listed` key. Its lists have at least a shell, `top` itself and what reads its output, all over
/// one window. Unlike `get` and `watch`, it read neither limits nor peaks of memory.
fn is_unmarked_list(list: &[Reading]) -> bool {
    let is_from_top = |reading: &Reading| {
        let has_no_peak = reading.peak_rss_bytes.is_none() && !reading.peak_rss_complete;
        has_no_peak && reading.limit_cores.is_none() && reading.window_s == list[0].window_s
    };
    let is_tree = |reading: &Reading| is_pid(&reading.target) && reading.processes > Some(1);
    list.len() >= 3 && list.iter().all(is_from_top) && !list.iter().any(is_tree)
}

fn sum(list: &[Reading]) -> Option<Reading> {
    let mut rows = Vec::new();
    for reading in list {
        // The target of a program also names its container.
        let name =
            reading.name.as_ref().filter(|_| is_pid(&reading.target)).unwrap_or(&reading.target);
        let cgroup = reading.listed == Some(Listed::Unit);
        let (cpu_s, count, pid) = (reading.cpu_s, reading.processes, reading.pid);
        let pid = if is_pid(&reading.target) { pid } else { None };
        if cpu_s > 0.0 {
            rows.push(Row { cpu_s, count, pid, cgroup, ..Row::new(RowKind::Named, name) });
        }
        if let Some(cpu_s) = reading.exited_children_s {
            rows.push(Row {
                cpu_s,
                ..Row::new(RowKind::Children, &format!("(children of {name})"))
            });
        }
    }
    let longest = list.iter().max_by(|a, b| a.window_s.total_cmp(&b.window_s))?;
    let cpu_s = rows.iter().map(|row| row.cpu_s).sum::<f64>() + 0.0;
    let mut total = Reading::new(longest.time, TARGET, longest.window_s.max(1e-9), cpu_s);
    if let Some(busy) = list.iter().find(|reading| reading.percent_of_core > 0.0) {
        let share = |percent: f64| percent * total.percent_of_core / busy.percent_of_core;
        total.percent_of_machine = busy.percent_of_machine.map(share);
    }
    if let Some(incomplete) = list.iter().find(|reading| !reading.complete) {
        total.complete = false;
        total.incomplete_reason.clone_from(&incomplete.incomplete_reason);
    }
    let busy = list.iter().filter(|reading| reading.cpu_s > 0.0);
    total.uncertainty_s = busy.map(|reading| reading.uncertainty_s).sum();
    tidy_rows(&mut rows);
    total.by = Some(rows);
    Some(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The targets that come out of `count` readings with the same time, each with these `keys`.
    fn targets(count: u32, keys: &str) -> Vec<String> {
        let mut lists = TopLists::default();
        let mut lines = Vec::new();
        for pid in 1..=count {
            let json = format!(
                r#"{{"type":"reading","time":"2026-01-02T03:04:05Z","target":"{pid}","pid":{pid},
                "window_s":0.5,"cpu_s":0.1,"percent_of_core":20.0,"complete":true,{keys}}}"#
            );
            lines.extend(lists.add(serde_json::from_str(&json).unwrap()));
        }
        lines.extend(lists.end_list());
        let target = |line| match line {
            Line::Reading(reading) => reading.target,
            other => panic!("{other:?}"),
        };
        lines.into_iter().map(target).collect()
    }

    #[test]
    fn the_key_tells_what_is_summed() {
        assert_eq!(targets(2, r#""listed":"process""#), [TARGET]);
        assert_eq!(targets(3, r#""listed":"tree","peak_rss_complete":false"#), ["1", "2", "3"]);
    }

    #[test]
    fn without_the_key_the_lists_of_top_are_summed_and_the_targets_of_get_are_not() {
        assert_eq!(targets(3, r#""limit_cores":null,"peak_rss_complete":false"#), [TARGET]);
        for other in [
            r#""limit_cores":2.0,"peak_rss_complete":false"#,
            r#""limit_cores":null,"peak_rss_bytes":4096"#,
            r#""processes":2,"peak_rss_complete":false"#,
        ] {
            assert_eq!(targets(3, other), ["1", "2", "3"], "{other}");
        }
    }
}

//! What to try next when a target cannot be opened.
//!
//! The library's messages give the cause, but name no option or subcommand, since its other
//! callers have none. They are added here. A hint never advises an option that is in use.

use std::time::Duration;

use cpuscope::{By, ErrorKind, Source, Target};

use crate::args::{Detail, Reach, TargetArg, TargetKind};

const TOP: &str = "`cpuscope top` lists those running";
/// A running program is suggested only if its name has at least this [`likeness`].
const LEAST_LIKENESS: f64 = 0.6;
const MOST_SUGGESTIONS: usize = 3;

pub fn for_opening(
    error: ErrorKind,
    target: &TargetArg,
    reach: Reach,
    detail: Detail,
) -> Option<String> {
    use ErrorKind::{Exited, InvalidInput, NotFound};
    let hint = match (target.kind, error) {
        (TargetKind::Pid, NotFound) => TOP,
        (TargetKind::Pid, Exited) => {
            "to measure a short command whole, start it with `cpuscope run`"
        }
        // That source is refused for a tree, which is no fault of the PID.
        (TargetKind::Pid, InvalidInput) if detail.source == Source::Perf => return None,
        // The number is a thread's id, or no id at all. The kind of error does not tell which.
        (TargetKind::Pid, InvalidInput) if target.label != "0" && detail.by != Some(By::Thread) => {
            "`cpuscope top` lists the PIDs of processes, and `cpuscope get PID --by thread` their threads"
        }
        (TargetKind::Pid, InvalidInput) => TOP,
        (_, NotFound | Exited) if reach.follow => return None,
        (TargetKind::PidFile | TargetKind::Unit | TargetKind::Container, NotFound | Exited) => {
            "use --follow to wait for it"
        }
        (TargetKind::Name, NotFound) => return Some(for_unknown_name(&target.label)),
        _ => return None,
    };
    Some(hint.to_owned())
}

/// The library warns of a unit only if it runs a container, and then advises measuring that.
pub fn complete_warning(warning: &str, target: &TargetArg) -> String {
    match target.kind {
        TargetKind::Unit => format!("{warning} with --container"),
        _ => warning.to_owned(),
    }
}

fn for_unknown_name(name: &str) -> String {
    let nearest = nearest_names(name);
    if nearest.is_empty() {
        format!("{TOP}, and --follow waits for one")
    } else {
        format!("did you mean {}?", nearest.join(" or "))
    }
}

/// The names of running programs that are most like `wanted`.
fn nearest_names(wanted: &str) -> Vec<String> {
    let counter = Target::every_process().counter().build();
    let Ok(everyone) = counter.and_then(|mut all| all.measure(Duration::from_millis(1))) else {
        return Vec::new();
    };
    let wanted = wanted.rsplit(['/', '\\']).next().unwrap_or(wanted).to_lowercase();
    let mut nearest: Vec<(f64, String)> = Vec::new();
    for process in everyone.each_process() {
        let Some(name) = process.name() else { continue };
        let likeness = likeness(&name.to_lowercase(), &wanted);
        if likeness >= LEAST_LIKENESS && process.pid() != Some(std::process::id()) {
            nearest.push((likeness, name.to_owned()));
        }
    }
    nearest.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    nearest.dedup();
    nearest.into_iter().take(MOST_SUGGESTIONS).map(|(_, name)| name).collect()
}

/// From 0 to 1 by edit distance, and half a point more if one name contains the other.
fn likeness(a: &str, b: &str) -> f64 {
    let one_contains_other = a.len().min(b.len()) >= 3 && (a.contains(b) || b.contains(a));
    let bonus = if one_contains_other { 0.5 } else { 0.0 };
    strsim::normalized_damerau_levenshtein(a, b) + bonus
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_advised_only_if_it_is_not_in_use() {
        let pid_file = TargetArg { kind: TargetKind::PidFile, ..TargetArg::pid(1) };
        let advises_follow = |follow| {
            let reach = Reach { follow, tree: false };
            let hint = for_opening(ErrorKind::NotFound, &pid_file, reach, Detail::default());
            hint.is_some_and(|hint| hint.contains("--follow"))
        };
        assert_eq!([false, true].map(advises_follow), [true, false]);

        let advises_threads = |by| {
            let detail = Detail { by, ..Detail::default() };
            let hint =
                for_opening(ErrorKind::InvalidInput, &TargetArg::pid(7), Reach::default(), detail);
            hint.unwrap().contains("--by thread")
        };
        assert_eq!([None, Some(By::Thread)].map(advises_threads), [true, false]);
    }
}

//! What `--commands` adds to a text: the steps, the costliest commands and the serial stretches.

use super::blocks::{Block, Phrase, Subject, Table};
use super::style::Style;
use crate::facts::Figure;
use crate::record::{Process, RowKind, Step, Summary, seconds_between};
use crate::summary::{Commands, Parallelism, mean_steps};
use crate::text;

const COMMAND_COLUMNS: usize = 56;
const STEP_COLUMNS: usize = 40;
/// A birth or an exit is known only to within a poll.
const WALL_TIME_DOUBT_S: f64 = 0.008;
/// Less than this part of a job is not worth a sentence or a row.
const NOTABLE_SHARE: f64 = 0.05;
/// A stage that used under this part of a core waited for something outside the job.
const ASLEEP_SHARE: f64 = 0.02;
/// A briefer job has too few readings to tell how parallel it was.
const SHORTEST_JUDGED_S: f64 = 0.5;

/// `runs` holds each run if there were several, and `summary` is then their mean.
pub fn sentences(summary: &Summary, runs: &[Summary], commands: Option<&Commands>) -> Vec<Phrase> {
    let steps = steps_of(summary, runs);
    let mut sentences = Vec::new();
    sentences.extend(slowest_stage(&steps).or_else(|| longest_step(&steps, summary)));
    // More cores make a service no shorter.
    if summary.exit_code.is_some() && summary.complete {
        sentences.extend(commands.and_then(Commands::parallelism).as_ref().and_then(more_cores));
    }
    sentences
}

pub fn tables(
    summary: &Summary,
    runs: &[Summary],
    commands: Option<&Commands>,
    style: Style,
) -> Vec<Block> {
    let mut blocks = Vec::from_iter(of_steps(&steps_of(summary, runs), summary, style));
    if let Some(commands) = commands {
        blocks.extend(of_commands(&commands.costliest(), commands.parallelism(), style));
    }
    blocks
}

/// A lone step is the job itself, so it is left out.
fn steps_of(summary: &Summary, runs: &[Summary]) -> Vec<Step> {
    let steps =
        if runs.len() > 1 { mean_steps(runs) } else { summary.steps.clone().unwrap_or_default() };
    if steps.len() > 1 { steps } else { Vec::new() }
}

fn names_of(steps: &[Step], unicode: bool) -> Vec<String> {
    let commands: Vec<text::Command> =
        steps.iter().map(|step| text::command(&step.name, step.command.as_deref())).collect();
    text::shorten_commands(&commands, STEP_COLUMNS, unicode)
}

fn longest_step(steps: &[Step], summary: &Summary) -> Option<Phrase> {
    let wall_s = steps.first()?.wall_s()?;
    // In a part of a recording, a step can be longer than the whole.
    if wall_s < 2.0 * NOTABLE_SHARE * summary.duration_s || wall_s > 1.05 * summary.duration_s {
        return None;
    }
    let name = Phrase::name(&names_of(steps, false)[0]);
    let share = Figure::share(wall_s.min(summary.duration_s), summary.duration_s);
    let sentence = Phrase::from("Its longest step is ").then(name).then(": ");
    Some(sentence.then(wall_time(Some(wall_s))).then(", ").then(share).then(" of the time."))
}

/// The stages of a pipeline start together, and all but the slowest spend time waiting for it.
/// Parallel jobs do not wait for each other, so they get no such sentence.
fn slowest_stage(steps: &[Step]) -> Option<Phrase> {
    let longest = steps.first()?;
    let whole_s = longest.wall_s()?;
    let is_stage = |step: &Step| {
        let apart_s = seconds_between(longest.start, step.start).abs();
        apart_s < NOTABLE_SHARE * whole_s && step.wall_s() > Some(0.25 * whole_s)
    };
    let stages: Vec<usize> = (0..steps.len()).filter(|&at| is_stage(&steps[at])).collect();
    let busy_s = |at: usize| steps[at].cpu_s + steps[at].waiting_s.unwrap_or(0.0);
    let slowest = *stages.iter().max_by(|&&a, &&b| busy_s(a).total_cmp(&busy_s(b)))?;
    let waits = |at: usize| Some(busy_s(at) / 0.8) < steps[at].wall_s();
    let others_wait = stages.iter().all(|&at| at == slowest || waits(at));
    if stages.len() < 2 || !others_wait {
        return None;
    }
    let names = names_of(steps, false);
    let lead = format!("The slowest of {} stages that ran together is ", stages.len());
    if busy_s(slowest) >= 0.6 * whole_s {
        let share = Figure::share(busy_s(slowest).min(whole_s), whole_s);
        let sentence = Phrase::from(lead).then(Phrase::name(&names[slowest]));
        return Some(sentence.then(", which was busy ").then(share).then(" of that time."));
    }

    // None was busy. Stages that wait for another outlive it only by the work that they then do.
    let work_s: f64 = stages.iter().map(|&at| busy_s(at)).sum();
    let mut ends = Vec::new();
    for &at in &stages {
        let early_s = seconds_between(steps[at].end?, longest.end?);
        if early_s <= work_s + NOTABLE_SHARE * whole_s {
            ends.push((early_s, at));
        }
    }
    ends.sort_by(|a, b| b.0.total_cmp(&a.0));
    let [(first_s, first), (second_s, _), ..] = ends[..] else { return None };
    if first_s - second_s < WALL_TIME_DOUBT_S || steps[first].cpu_s > ASLEEP_SHARE * whole_s {
        let count = ends.len();
        return Some(format!("{count} stages ran together, and all mostly waited.").into());
    }
    let sentence = Phrase::from(lead).then(Phrase::name(&names[first]));
    Some(sentence.then(": all mostly waited, and the others ended soon after it."))
}

fn more_cores(job: &Parallelism) -> Option<Phrase> {
    if !job.knows_waiting || job.duration_s < SHORTEST_JUDGED_S {
        return None;
    }
    let notable_s = NOTABLE_SHARE * job.duration_s;
    let gain_s = job.duration_s - job.shortest_s;
    let share = Figure::share(gain_s, job.duration_s);
    let gain = Phrase::from(Figure::seconds(gain_s)).then(" (").then(share).then(")");
    let serial = (job.serial_s >= notable_s).then(|| {
        let share = Figure::share(job.serial_s, job.duration_s);
        Phrase::from(": one thread or none was runnable ").then(share).then(" of the time")
    });
    // More cores shorten only the parallel time. Any further gain is a lone thread's wait for a CPU.
    let parallel_s = job.duration_s - job.serial_s;
    let sentence = if gain_s < notable_s {
        Phrase::from("More cores would save next to nothing").then(serial)
    } else if gain_s <= parallel_s {
        Phrase::from("More cores, all free, could save at most ").then(gain).then(serial)
    } else if parallel_s < notable_s {
        let cores = Phrase::from("More cores would save next to nothing").then(serial);
        cores.then(". It waited for a CPU, so a quieter machine could save at most ").then(gain)
    } else {
        let both = Phrase::from("A quieter machine with more cores could save at most ").then(gain);
        both.then(". Cores alone would save less").then(serial)
    };
    Some(sentence.then("."))
}

fn of_steps(steps: &[Step], summary: &Summary, style: Style) -> Option<Block> {
    let table = Table::new("steps", "steps").figures("wall time").figures("CPU time");
    let mut table = table.figures("cores").figures("largest process");
    let in_steps_s: f64 = steps.iter().map(|step| step.cpu_s).sum();
    // Earlier releases left the time of unseen children out of the `process` lines.
    let rows = summary.by.iter().flatten();
    let unseen_s: f64 =
        rows.filter(|row| row.kind() == RowKind::Children).map(|row| row.cpu_s).sum();
    let outside_s = summary.cpu_s - in_steps_s;
    let lacks_unseen = steps.iter().all(|step| step.waiting_s.is_none())
        && unseen_s.min(outside_s) > NOTABLE_SHARE * summary.cpu_s;

    let least_wall_s = style.least_row_s(steps.iter().find_map(Step::wall_s).unwrap_or(0.0));
    let least_cpu_s = style.least_row_s(steps.iter().map(|step| step.cpu_s).fold(0.0, f64::max));
    let (mut more, mut more_cpu_s) = (0, 0.0);
    for (step, name) in steps.iter().zip(names_of(steps, style.unicode)) {
        let is_small =
            step.wall_s().is_some_and(|it| it < least_wall_s) && step.cpu_s < least_cpu_s;
        if is_small || table.rows.len() >= style.rows.most {
            more += 1;
            more_cpu_s += step.cpu_s;
            continue;
        }
        let is_complete = step.cpu_complete && summary.complete && !lacks_unseen;
        let cpu_time = Figure::seconds(step.cpu_s).at_least_unless(is_complete);
        let wall_s = step.wall_s().filter(|&wall_s| wall_s > WALL_TIME_DOUBT_S / NOTABLE_SHARE);
        let cores = wall_s.map(|it| Figure::mean(step.cpu_s / it).at_least_unless(is_complete));
        let peak = step.peak_rss_bytes.map(Figure::bytes);
        let peak = peak.map(|peak| peak.at_least_unless(step.peak_rss_complete));
        let name = Phrase::name(&name);
        let cells =
            vec![name, wall_time(step.wall_s()), cpu_time.into(), cores.into(), peak.into()];
        table.add_row(Some(Subject::Process { pid: step.pid, start: step.start }), cells);
    }
    let mut add_rest = |name: String, cpu_s: f64| {
        table.add_row(None, vec![name.into(), Phrase::default(), Figure::seconds(cpu_s).into()]);
    };
    if more > 0 && more_cpu_s >= NOTABLE_SHARE * summary.cpu_s {
        add_rest(format!("({more} more)"), more_cpu_s);
    }
    if !steps.is_empty() && outside_s > NOTABLE_SHARE * summary.cpu_s {
        add_rest("(the rest)".to_owned(), outside_s);
    }
    table.into_block()
}

fn of_commands(costliest: &[Process], job: Option<Parallelism>, style: Style) -> Vec<Block> {
    let knows_waiting = job.as_ref().is_some_and(|job| job.knows_waiting);
    let stretches = job.map(|job| job.stretches).unwrap_or_default();
    // They are shortened together, so that each is told apart from as many others as are known.
    let all = costliest.iter().chain(stretches.iter().filter_map(|it| it.running.as_ref()));
    let all: Vec<text::Command> =
        all.map(|it| text::command(&it.name, it.command.as_deref())).collect();
    let mut names = text::shorten_commands(&all, COMMAND_COLUMNS, style.unicode);
    let mut running_names = names.split_off(costliest.len()).into_iter();

    let table = Table::new("commands", "costliest commands");
    let mut by_cost = table.figures("CPU time").figures("wall time");
    let largest_s = costliest.first().map_or(0.0, |largest| largest.own_s);
    for (process, name) in costliest.iter().zip(names).take(style.rows.most) {
        if process.own_s < style.least_row_s(largest_s) {
            break;
        }
        let cpu_time = Figure::seconds(process.own_s)
            .give_or_take(process.estimated_s)
            .at_least_unless(process.own_complete);
        let wall_time = style.is_verbose.then(|| wall_time(process.wall_s()));
        let cells = vec![Phrase::name(&name), cpu_time.into(), wall_time.into()];
        by_cost.add_row(Some(subject_of(process)), cells);
    }

    let (heading, unit) = if knows_waiting {
        ("serial or idle, while running", "runnable")
    } else {
        ("on one core or none, while running", "cores")
    };
    let mut serial = Table::new("serial", heading).figures("for").figures("from").figures(unit);
    for stretch in &stretches {
        let name = match stretch.running.as_ref().and_then(|_| running_names.next()) {
            Some(name) => Phrase::name(&name),
            None => "(no one command; see --why)".into(),
        };
        let (start_s, end_s) = (stretch.start_s, stretch.start_s + stretch.duration_s);
        let whole = Subject::Stretch { start_s, end_s };
        let subject = stretch.running.as_ref().map_or(whole, subject_of);
        let [length, start] = [stretch.duration_s, start_s].map(Figure::seconds);
        let runnable = Figure::mean(stretch.runnable);
        serial.add_row(Some(subject), vec![name, length.into(), start.into(), runnable.into()]);
    }
    [by_cost, serial].into_iter().filter_map(Table::into_block).collect()
}

fn subject_of(process: &Process) -> Subject {
    Subject::Process { pid: process.pid, start: process.start }
}

fn wall_time(wall_s: Option<f64>) -> Phrase {
    match wall_s {
        Some(seconds) => Figure::seconds(seconds).give_or_take(WALL_TIME_DOUBT_S).into(),
        None => "running".into(),
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    /// Each step starts at once, and has a name, a wall time in milliseconds and a CPU time.
    fn stage_among(steps: &[(&str, i64, f64)]) -> Option<String> {
        let step = |&(name, wall_ms, cpu_s): &(&str, i64, f64)| Step {
            name: name.into(),
            command: None,
            pid: 2,
            start: Timestamp::UNIX_EPOCH,
            end: Timestamp::from_millisecond(wall_ms).ok(),
            cpu_s,
            cpu_complete: true,
            waiting_s: None,
            peak_rss_bytes: None,
            peak_rss_complete: true,
        };
        slowest_stage(&steps.iter().map(step).collect::<Vec<_>>()).map(|it| it.sentence())
    }

    #[test]
    fn an_idle_pipeline_is_held_up_by_the_stage_that_ends_first() {
        let text = stage_among(&[("gzip", 1060, 0.05), ("wc", 1060, 0.0), ("sleep", 1000, 0.0)]);
        assert!(text.as_ref().unwrap().contains("together is sleep"), "{text:?}");
        let text = stage_among(&[("cat", 1001, 0.0), ("sleep", 1000, 0.0)]).unwrap();
        assert!(!text.contains("cat") && !text.contains("sleep"), "{text}");
        assert_eq!(stage_among(&[("curl", 3000, 0.0), ("sleep", 1000, 0.0)]), None);
    }

    #[test]
    fn what_a_serial_job_waited_is_saved_by_a_quieter_machine() {
        let job = Parallelism {
            knows_waiting: true,
            duration_s: 2.0,
            serial_s: 2.0,
            shortest_s: 1.0,
            stretches: Vec::new(),
        };
        let text = more_cores(&job).unwrap().sentence();
        assert!(text.contains("next to nothing") && text.contains("quieter machine"), "{text}");
    }
}

//! What the `process` lines of a target say, in bounded memory: its costliest commands, and the
//! stretches in which a parallel job was not parallel.

use jiff::Timestamp;

use super::costliest::Costliest;
use crate::record::{Process, Reading, window_start};

/// Up to this many cores is one core, and the noise of a reading.
const ONE_CORE: f64 = 1.25;
/// A job is parallel if it uses more than `ONE_CORE` for this part of its time.
const PARALLEL_SHARE: f64 = 0.1;
/// A stretch is worth telling if it lasts this long, and for this part of the whole.
const SHORTEST_STRETCH_S: f64 = 0.3;
const SMALLEST_STRETCH_SHARE: f64 = 0.05;
const MOST_STRETCHES: usize = 3;
/// Below this many cores, a job is waiting and not working.
const IDLE_CORES: f64 = 0.2;
/// With fewer processes at work than this, one of them may be what the others are waiting for.
const SEVERAL_AT_ONCE: f64 = 2.5;

#[derive(Clone, Debug, Default)]
pub struct Commands {
    count: u64,
    costliest: Costliest,
    /// The longest of the stretches that have ended, longest first.
    stretches: Vec<Stretch>,
    open_stretch: Option<Stretch>,
    start: Option<Timestamp>,
    latest: Timestamp,
    duration_s: f64,
    parallel_s: f64,
}

/// Consecutive readings of one core or less.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// Seconds from the start of the first reading.
    pub start_s: f64,
    pub duration_s: f64,
    pub cpu_s: f64,
    start: Timestamp,
    /// The process with the most CPU time in the stretch, and that time.
    busiest: Option<(f64, Process)>,
    /// The process whose life is most like the stretch, and a measure of that.
    best_fit: Option<(f64, Process)>,
    /// The CPU time of its known processes, and that sum with each weighted by the cores it used.
    known_cpu_s: f64,
    weighted_cpu_s: f64,
}

impl Commands {
    pub fn add_reading(&mut self, reading: &Reading) {
        let window_start = window_start(reading.time, reading.window_s);
        let start = *self.start.get_or_insert(window_start);
        let follows_gap = seconds_between(self.latest, window_start) > reading.window_s;
        let is_parallel = reading.cpu_s > ONE_CORE * reading.window_s;
        self.latest = reading.time;
        self.duration_s += reading.window_s;
        if follows_gap || is_parallel {
            self.close_stretch();
        }
        if is_parallel {
            self.parallel_s += reading.window_s;
            return;
        }
        let stretch = self.open_stretch.get_or_insert(Stretch {
            start_s: seconds_between(start, window_start),
            duration_s: 0.0,
            cpu_s: 0.0,
            start: window_start,
            busiest: None,
            best_fit: None,
            known_cpu_s: 0.0,
            weighted_cpu_s: 0.0,
        });
        stretch.duration_s += reading.window_s;
        stretch.cpu_s += reading.cpu_s;
    }

    fn close_stretch(&mut self) {
        if let Some(stretch) = self.open_stretch.take() {
            let place = self.stretches.partition_point(|it| it.duration_s >= stretch.duration_s);
            self.stretches.insert(place, stretch);
            self.stretches.truncate(MOST_STRETCHES);
        }
    }

    /// A process comes after the readings of its life, so its stretches are known by now.
    pub fn add_process(&mut self, process: &Process) {
        self.count += 1;
        self.costliest.add(process);
        // Its CPU time is that within the recording, so its life is cut to the recording too.
        let start = process.start.max(self.start.unwrap_or(process.start));
        let end = process.end.unwrap_or(self.latest);
        for stretch in self.stretches.iter_mut().chain(&mut self.open_stretch) {
            stretch.consider(process, start, end);
        }
    }

    /// How many `process` lines there were.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Says that any further processes are those of another run of the same command.
    pub fn end_run(&mut self) {
        self.costliest.end_run();
    }

    /// Adds the commands of one whole run.
    pub fn add_run(&mut self, run: &Commands) {
        run.costliest().iter().for_each(|process| self.costliest.add(process));
        self.end_run();
    }

    /// The largest, in order. Of repeated runs, each command is there once, with its mean.
    pub fn costliest(&self) -> Vec<Process> {
        self.costliest.list()
    }

    /// The longest stretches on one core or none, longest first. There are none unless the job
    /// was parallel at other times, its processes are known, and it ran once.
    pub fn serial_stretches(&self) -> Vec<&Stretch> {
        let is_parallel = self.parallel_s >= PARALLEL_SHARE * self.duration_s;
        if self.count == 0 || !is_parallel || self.costliest.is_repeated() {
            return Vec::new();
        }
        let shortest_s = SHORTEST_STRETCH_S.max(SMALLEST_STRETCH_SHARE * self.duration_s);
        let all = self.stretches.iter().chain(&self.open_stretch);
        let mut longest: Vec<&Stretch> = all.filter(|it| it.duration_s >= shortest_s).collect();
        longest.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
        longest.truncate(MOST_STRETCHES);
        longest
    }
}

impl Stretch {
    pub fn cores(&self) -> f64 {
        self.cpu_s / self.duration_s
    }

    /// The process that did most of the work. If none did, it is the one that the job was waiting
    /// for: a `sleep`, a download, or a script of many brief steps.
    pub fn running(&self) -> Option<&Process> {
        if self.is_shared() {
            return None;
        }
        self.main_worker().or(self.best_fit.as_ref().map(|(_, process)| process))
    }

    fn main_worker(&self) -> Option<&Process> {
        let (cpu_s, process) = self.busiest.as_ref()?;
        if *cpu_s > 0.4 * self.cpu_s && self.cores() > IDLE_CORES { Some(process) } else { None }
    }

    /// Whether several processes worked at once, each on a small part of a core. The job was then
    /// parallel but held back, as by other work on the machine, and no one command is to blame.
    pub fn is_shared(&self) -> bool {
        if self.cores() <= IDLE_CORES || self.known_cpu_s < 0.5 * self.cpu_s {
            return false;
        }
        let cores_of_each = self.weighted_cpu_s / self.known_cpu_s;
        self.main_worker().is_none() && self.cores() > SEVERAL_AT_ONCE * cores_of_each
    }

    fn consider(&mut self, process: &Process, start: Timestamp, end: Timestamp) {
        let from_s = seconds_between(self.start, start);
        let to_s = seconds_between(self.start, end);
        let overlap_s = to_s.min(self.duration_s) - from_s.max(0.0);
        if overlap_s <= 0.0 {
            return;
        }
        let part_of_life = overlap_s / (to_s - from_s);
        let cpu_s = process.own_s * part_of_life;
        self.known_cpu_s += cpu_s;
        self.weighted_cpu_s += cpu_s * (cpu_s / overlap_s);
        keep_higher(&mut self.busiest, cpu_s, process);
        // This is highest for a process that fills the stretch and lives no longer than it.
        keep_higher(&mut self.best_fit, overlap_s * part_of_life, process);
    }
}

fn keep_higher(best: &mut Option<(f64, Process)>, score: f64, process: &Process) {
    if best.as_ref().is_none_or(|(best_score, _)| score > *best_score) {
        *best = Some((score, process.clone()));
    }
}

fn seconds_between(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Readings of one second each, with every process after the reading in which it ends.
    fn job(cores: &[f64], processes: &[(&str, i64, i64, f64)]) -> Commands {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut commands = Commands::default();
        for (second, &cores) in (1..).zip(cores) {
            commands.add_reading(&Reading::new(at(second), "make", 1.0, cores));
            for &(name, start, end, own_s) in processes.iter().filter(|it| it.2 == second) {
                let (start, end) = (at(start), Some(at(end)));
                let name = name.into();
                commands.add_process(&Process { name, start, end, own_s, ..Process::default() });
            }
        }
        commands
    }

    #[test]
    fn a_stretch_names_what_worked_or_what_was_waited_for() {
        let cores = [0.0, 0.0, 4.0, 4.0, 1.0, 1.0, 1.0];
        let processes =
            [("curl", 0, 2, 0.0), ("cc", 2, 4, 2.0), ("ld", 4, 7, 2.9), ("make", 0, 7, 0.1)];
        let commands = job(&cores, &processes);
        let stretches = commands.serial_stretches();
        let told =
            stretches.iter().map(|it| (it.start_s, it.duration_s, &*it.running().unwrap().name));
        assert_eq!(told.collect::<Vec<_>>(), [(4.0, 3.0, "ld"), (0.0, 2.0, "curl")]);
        assert!(job(&[1.0; 7], &processes).serial_stretches().is_empty());
    }

    #[test]
    fn no_command_is_blamed_where_many_shared_a_core() {
        let cores = [4.0, 1.0, 1.0, 1.0, 1.0];
        let blamed = |processes: &[_]| {
            let commands = job(&cores, processes);
            let stretch = commands.serial_stretches()[0];
            (stretch.is_shared(), stretch.running().map(|it| it.name.clone()))
        };
        assert_eq!(blamed(&[("cc", 1, 5, 0.5); 8]), (true, None));
        let mut in_turns: Vec<_> = (1..5).map(|start| ("cc", start, start + 1, 1.0)).collect();
        in_turns.push(("script", 1, 5, 0.0));
        assert_eq!(blamed(&in_turns), (false, Some("script".into())));
    }

    #[test]
    fn only_the_costliest_of_many_are_kept() {
        let processes: Vec<_> = (0..100_000).map(|n| ("cc", 0, 1, f64::from(n % 50_000))).collect();
        let commands = job(&[1.0], &processes);
        assert_eq!(
            (commands.count(), commands.costliest().len()),
            (100_000, crate::record::MAX_ROWS)
        );
        assert_eq!(commands.costliest()[2].own_s, 49_998.0);
    }
}

//! A running `watch`, read line by line.

use serde_json::Value;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use workload::{Load, Report};

use super::{Outcome, Truth, check_total};

/// A running `watch --format json`. It is killed when dropped.
pub struct Watch {
    child: Child,
    output: BufReader<ChildStdout>,
    pub start: Value,
    pub events: Vec<Value>,
}

impl Watch {
    /// Returns once the baseline has been taken.
    pub fn start(command: &mut Command) -> Watch {
        command.args(["--format", "json"]);
        // So that it ends by itself whatever becomes of the test.
        if !command.get_args().any(|argument| argument == "--duration") {
            command.args(["--duration", "2m"]);
        }
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut watch = Watch { child, output, start: Value::Null, events: Vec::new() };
        watch.start = watch.line();
        assert_eq!(watch.start["type"], "start");
        watch
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn line(&mut self) -> Value {
        let mut line = String::new();
        if self.output.read_line(&mut line).unwrap() == 0 {
            panic!("the watch ended early: {:?}", self.finish());
        }
        serde_json::from_str(&line).expect(&line)
    }

    pub fn reading(&mut self) -> Value {
        loop {
            match self.line() {
                line if line["type"] == "reading" => return line,
                line => self.events.push(line),
            }
        }
    }

    /// The readings so far, up to one whose whole window comes after this call.
    pub fn catch_up(&mut self) -> Vec<Value> {
        let now = jiff::Timestamp::now();
        let is_later = |reading: &Value| {
            reading["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > now
        };
        let mut readings = vec![self.reading()];
        while !readings.last().is_some_and(is_later) {
            readings.push(self.reading());
        }
        readings.push(self.reading());
        readings
    }

    /// Waits for the end, and returns what has not been read.
    pub fn finish(&mut self) -> Outcome {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.output.read_to_string(&mut stdout).unwrap();
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        Outcome { status: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// A watch of a load, whose readings come with the truth about it and the children it waited for.
pub struct Watched {
    pub watch: Watch,
    around_baseline: [Report; 2],
}

impl Watched {
    pub fn start(load: &mut Load, command: &mut Command) -> Watched {
        let before = load.report();
        let watch = Watch::start(command);
        Watched { watch, around_baseline: [before, load.report()] }
    }

    pub fn catch_up(&mut self, load: &mut Load) -> (Vec<Value>, Truth) {
        let before = load.report();
        let readings = self.watch.catch_up();
        let around = [before, load.report()];
        let time = |report: Report| report.cpu + report.children.unwrap_or_default();
        let [earliest, latest] = std::mem::replace(&mut self.around_baseline, around).map(time);
        (readings, Truth { least: time(around[0]) - latest, most: time(around[1]) - earliest })
    }

    /// Has the load take `steps`, and checks the readings up to their end.
    #[track_caller]
    pub fn check(&mut self, load: &mut Load, steps: &str) -> Vec<Value> {
        load.run(steps);
        let (readings, truth) = self.catch_up(load);
        check_total(&readings, truth);
        readings
    }
}

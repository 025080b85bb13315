//! Running `wait` and `serve`, and asking a server on loopback.
#![allow(dead_code, reason = "each test file uses a part")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use workload::{Load, Program};

pub const CPUSCOPE: &str = env!("CARGO_BIN_EXE_cpuscope");
pub const PATIENCE: Duration = Duration::from_secs(60);

/// cpuscope with these words as its arguments.
pub fn cpuscope(words: &str) -> Command {
    let mut command = workload::command_for(CPUSCOPE);
    command.args(words.split_whitespace()).stdin(Stdio::null());
    command
}

/// The exit status, stdout and stderr.
pub fn outcome(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "never saw {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub fn unique_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("app-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A program with a name that nothing else on the host has.
pub struct App {
    pub name: String,
    pub program: Program,
    pub folder: tempfile::TempDir,
}

impl App {
    pub fn new() -> App {
        let (name, folder) = (unique_name(), tempfile::tempdir().unwrap());
        App { program: Program::named(folder.path(), &name), name, folder }
    }

    pub fn start(&self) -> Load {
        Load::spawn(self.program.command("obey"))
    }
}

/// A process in the background, which is killed when this is dropped.
pub struct Background {
    pub child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Background {
    pub fn start(command: &mut Command) -> Background {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        Background { stderr: BufReader::new(child.stderr.take().unwrap()), child }
    }

    /// Waits for a message with `words` in it, and returns what follows them.
    pub fn says(&mut self, words: &str) -> String {
        let mut said = String::new();
        while !said.contains(words) {
            assert!(self.stderr.read_line(&mut said).unwrap() > 0, "no {words:?} in {said:?}");
        }
        said.split_once(words).unwrap().1.trim().to_owned()
    }

    /// The exit status, and what it said that has not been read yet.
    pub fn end(&mut self) -> (Option<i32>, String) {
        let status = eventually("it exit", || self.child.try_wait().unwrap());
        let mut said = String::new();
        self.stderr.read_to_string(&mut said).unwrap();
        (status.code(), said)
    }

    #[cfg(unix)]
    #[allow(unsafe_code)]
    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` touches no memory, and the PID is that of our unreaped child.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Serve {
    pub process: Background,
    pub address: SocketAddr,
}

impl Serve {
    pub fn start(words: &str) -> Serve {
        Serve::spawn(&mut cpuscope(&format!("serve --listen 0 --interval 50ms {words}")))
    }

    pub fn spawn(command: &mut Command) -> Serve {
        let mut process = Background::start(command);
        let address: SocketAddr =
            process.says("serving http://").trim_end_matches("/metrics").parse().unwrap();
        assert!(address.ip().is_loopback());
        Serve { process, address }
    }

    pub fn scrape(&self) -> Page {
        let response = get(self.address, "/metrics");
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        Page(body(&response).to_owned())
    }

    pub fn until(&self, what: &str, holds: impl Fn(&Page) -> bool) -> Page {
        eventually(what, || Some(self.scrape()).filter(&holds))
    }
}

pub fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// All that comes back. A server that refuses a request may hang up before it is all sent.
pub fn exchange(address: SocketAddr, request: &[u8]) -> String {
    let (mut stream, mut response) = (connect(address), Vec::new());
    _ = stream.write_all(request);
    _ = stream.read_to_end(&mut response);
    String::from_utf8(response).unwrap()
}

pub fn get(address: SocketAddr, path: &str) -> String {
    exchange(address, format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())
}

pub fn body(response: &str) -> &str {
    response.split_once("\r\n\r\n").unwrap().1
}

#[derive(Debug)]
pub struct Page(pub String);

impl Page {
    /// The sum of the series that start with `cpuscope_` and `start`, if there are any.
    pub fn sum(&self, start: &str) -> Option<f64> {
        let start = format!("cpuscope_{start}");
        let lines = self.0.lines().filter(|line| line.starts_with(&start));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).reduce(|a, b| a + b)
    }

    pub fn cpu(&self) -> f64 {
        self.sum("cpu_seconds_total").unwrap()
    }

    pub fn up(&self) -> Option<f64> {
        self.sum("target_up")
    }
}

/// A cgroup of our own with CPU controls, removed when this is dropped. Needs root.
#[cfg(target_os = "linux")]
pub struct Cgroup(pub std::path::PathBuf);

#[cfg(target_os = "linux")]
impl Cgroup {
    pub fn new() -> Cgroup {
        let tops = ["/sys/fs/cgroup/cpu", "/sys/fs/cgroup"].map(std::path::Path::new);
        let top = tops.iter().find(|top| top.join("cgroup.procs").exists()).unwrap();
        let cgroup = Cgroup(top.join(format!("cpuscope-test-{}", unique_name())));
        std::fs::create_dir(&cgroup.0).unwrap();
        cgroup
    }

    pub fn add(&self, load: &Load) {
        std::fs::write(self.0.join("cgroup.procs"), load.pid().to_string()).unwrap();
    }

    pub fn allow_a_tenth_of_a_cpu(&self) {
        let v2 = self.0.join("cpu.max").exists();
        let file = if v2 { "cpu.max" } else { "cpu.cfs_quota_us" };
        std::fs::write(self.0.join(file), "10000").unwrap();
    }
}

#[cfg(target_os = "linux")]
impl Drop for Cgroup {
    fn drop(&mut self) {
        _ = std::fs::remove_dir(&self.0);
    }
}

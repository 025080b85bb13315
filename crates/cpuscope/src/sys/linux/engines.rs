//! The names of containers, which no cgroup holds. No engine's client is run for them.
//!
//! Podman gives the name to the monitor that it starts for each container, and every user can read
//! that process's arguments. Docker tells names only over its daemon's socket.

use super::{cgroup, proc};
use crate::decode::engines::{docker_names, monitored_container};
use crate::error::{Error, ErrorKind, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};
use std::collections::HashMap;
use std::env;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Docker has this long to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// Docker usually answers within this time. A reading waits no longer, and a later one collects
/// the answer.
pub(super) const MOMENT: Duration = Duration::from_millis(30);

/// Docker is asked again after the first time about a container that its answer lacked. It is asked
/// about the others after the second, since they may have been renamed.
const LIFE_OF_NO_NAME: Duration = Duration::from_secs(1);
const LIFE_OF_A_NAME: Duration = Duration::from_secs(10);

/// This is room for several thousand containers.
const LONGEST_ANSWER_BYTES: usize = 16 << 20;

/// Docker makes a container's cgroup before it lists the container as running, so we ask for all.
/// In HTTP/1.0 the answer is not cut into chunks, and ends with the connection.
const REQUEST: &[u8] = b"GET /containers/json?all=1 HTTP/1.0\r\n\r\n";

/// Whether the cgroup in `directory` is named as Docker names that of the container `id`.
pub(super) fn may_be_dockers(id: &str, directory: &Path) -> bool {
    directory.ends_with(id) || directory.ends_with(format!("docker-{id}.scope"))
}

pub(super) struct ContainerNames {
    socket: PathBuf,
    /// Docker's name for each id, as of its last answer.
    names: HashMap<String, String>,
    /// Why the last question got no answer.
    failure: Option<io::Error>,
    settled_at: Option<Instant>,
    question: Option<Question>,
}

impl Default for ContainerNames {
    fn default() -> ContainerNames {
        ContainerNames::new(docker_socket())
    }
}

impl ContainerNames {
    pub fn new(socket: PathBuf) -> ContainerNames {
        let names = HashMap::new();
        ContainerNames { socket, names, failure: None, settled_at: None, question: None }
    }

    /// The name of the container `id`, whose cgroup is in `directory`. If Docker has to be asked,
    /// this waits for it up to `wait`. `None` means that there is no name, or no answer yet.
    pub fn name(&mut self, id: &str, directory: &Path, wait: Duration) -> Result<Option<String>> {
        if !may_be_dockers(id, directory) {
            return Ok(name_from_monitor(id, directory));
        }
        self.ask_docker(id, wait);
        match (self.names.get(id), &self.failure) {
            (Some(name), _) => Ok(Some(name.clone())),
            // Kubernetes names cgroups by a bare id too, on machines that have no Docker.
            (None, Some(cause))
                if cause.kind() != io::ErrorKind::NotFound
                    || directory.to_string_lossy().contains("docker") =>
            {
                Err(self.explain(cause))
            }
            (None, _) => Ok(None),
        }
    }

    fn ask_docker(&mut self, id: &str, wait: Duration) {
        let is_known = self.names.contains_key(id);
        let life = if is_known { LIFE_OF_A_NAME } else { LIFE_OF_NO_NAME };
        let answer = match self.question.take() {
            Some(question) => self.listen(question, Duration::ZERO),
            None if self.settled_at.is_some_and(|at| at.elapsed() < life) => return,
            None => Question::send(&self.socket).and_then(|question| {
                self.listen(question, if is_known { Duration::ZERO } else { wait })
            }),
        };
        match answer {
            Ok(None) => return,
            Ok(Some(names)) => (self.names, self.failure) = (names, None),
            Err(cause) => self.failure = Some(cause),
        }
        self.settled_at = Some(Instant::now());
    }

    /// `None` if the answer is not whole yet. The question is then kept for the next call.
    fn listen(
        &mut self,
        mut question: Question,
        wait: Duration,
    ) -> io::Result<Option<HashMap<String, String>>> {
        if question.receive(wait)? {
            return docker_names(&question.answer).map(Some).map_err(io::Error::other);
        }
        if question.sent_at.elapsed() >= PATIENCE {
            return Err(io::Error::other(format!("it did not answer within {PATIENCE:?}")));
        }
        self.question = Some(question);
        Ok(None)
    }

    fn explain(&self, cause: &io::Error) -> Error {
        let (kind, or_join) = match cause.kind() {
            io::ErrorKind::PermissionDenied => {
                (ErrorKind::PermissionDenied, ", or measure as a member of the group docker")
            }
            _ => (ErrorKind::Other, ""),
        };
        let message = format!(
            "cannot ask Docker at {} for names: {cause}; give the container's id{or_join}",
            self.socket.display()
        );
        Error::new(kind, message).with_os_code(cause.raw_os_error())
    }
}

/// The socket in `DOCKER_HOST`, or that of this user's rootless Docker, or the machine's.
fn docker_socket() -> PathBuf {
    if let Some(path) = env::var("DOCKER_HOST").unwrap_or_default().strip_prefix("unix://") {
        return path.into();
    }
    let rootless = env::var_os("XDG_RUNTIME_DIR").map(|it| Path::new(&it).join("docker.sock"));
    rootless.filter(|path| path.exists()).unwrap_or_else(|| "/var/run/docker.sock".into())
}

/// A request to Docker, on a socket that never blocks.
struct Question {
    stream: UnixStream,
    sent_at: Instant,
    answer: Vec<u8>,
}

impl Question {
    fn send(path: &Path) -> io::Result<Question> {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket =
            rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        rustix::net::connect(&socket, &SocketAddrUnix::new(path)?)?;
        rustix::net::send(&socket, REQUEST, SendFlags::NOSIGNAL)?;
        Ok(Question { stream: socket.into(), sent_at: Instant::now(), answer: Vec::new() })
    }

    /// Takes in what arrives within `wait`. Returns whether the answer has ended.
    fn receive(&mut self, wait: Duration) -> io::Result<bool> {
        let start = Instant::now();
        loop {
            let room = LONGEST_ANSWER_BYTES - self.answer.len();
            match (&self.stream).take(room as u64).read_to_end(&mut self.answer) {
                Ok(_) if self.answer.len() < LONGEST_ANSWER_BYTES => return Ok(true),
                Ok(_) => {
                    let mebibytes = LONGEST_ANSWER_BYTES >> 20;
                    return Err(io::Error::other(format!("its answer is over {mebibytes} MiB")));
                }
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
                Err(cause) => return Err(cause),
            }
            let Some(left) = wait.checked_sub(start.elapsed()) else { return Ok(false) };
            let left = Timespec::try_from(left).unwrap_or_default();
            let mut readable = [PollFd::new(&self.stream, PollFlags::IN)];
            match rustix::event::poll(&mut readable, Some(&left)) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(cause) => return Err(cause.into()),
            }
        }
    }
}

/// The monitor is the parent of the container's first process. A parent inside the container is
/// passed over, since it could claim any name.
fn name_from_monitor(id: &str, directory: &Path) -> Option<String> {
    let members = cgroup::members(directory).ok()?;
    members.iter().find_map(|&pid| {
        let stat = proc::open(&format!("/proc/{pid}/stat")).ok()?;
        let parent = proc::stat(stat, &mut [0; _]).ok()?.info(pid).parent;
        if members.contains(&parent) {
            return None;
        }
        let arguments = proc::arguments(parent)?;
        let (monitored, name) = monitored_container(&arguments)?;
        (monitored == id).then(|| name.to_owned())
    })
}

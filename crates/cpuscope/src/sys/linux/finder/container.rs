//! The cgroup of a container, by its id or its name.

use super::super::engines::{ContainerNames, MOMENT, PATIENCE, may_be_dockers};
use super::removals::Removals;
use super::{Top, all_cgroups, list, mounted_tops};
use crate::decode::cgroup_names::{SHORT_ID_LENGTH, container_id, is_hexadecimal, user_of};
use crate::error::{Error, ErrorKind, Result};
use crate::sys::CgroupFinder;
use crate::sys::fork::PerProcess;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

/// Fewer digits than this are too likely to be a name, such as `db`.
const SHORTEST_PREFIX: usize = 4;

struct Container {
    id: String,
    directory: PathBuf,
    engine: Engine,
    name: Option<String>,
}

/// A name is unique only among the containers of one engine.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Engine {
    is_docker: bool,
    /// The user that a rootless engine runs as.
    user: Option<u32>,
}

/// A name means our own container before the machine's, and that before another user's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    We,
    Machine,
    OtherUser,
}

impl Container {
    fn owner(&self) -> Owner {
        match self.engine.user {
            None => Owner::Machine,
            Some(user) if user == rustix::process::geteuid().as_raw() => Owner::We,
            Some(_) => Owner::OtherUser,
        }
    }

    fn describe(&self) -> String {
        let id = &self.id[..SHORT_ID_LENGTH];
        self.name.as_ref().map_or_else(|| id.to_owned(), |name| format!("{id} ({name})"))
    }
}

pub(in crate::sys::linux) struct ContainerFinder {
    pub(super) tops: Vec<Top>,
    pub(super) names: Arc<Mutex<ContainerNames>>,
    /// A name, or the start of an id. The latter is made whole once it has been found.
    wanted: String,
    /// The engine that has known it as a name. No other container stands in while that one is down.
    engine: Option<Engine>,
    has_looked: bool,
    /// Where it was last found. A container that is started again gets the same directory.
    last_directory: Option<PathBuf>,
    removals: Removals,
    has_missed_a_run: bool,
}

impl ContainerFinder {
    pub fn new(wanted: &str) -> ContainerFinder {
        // All targets share one answer from Docker, and so one wait if it hangs.
        static NAMES: PerProcess<Arc<Mutex<ContainerNames>>> = PerProcess::new();
        // Kubernetes writes an id as `containerd://ID`.
        let wanted = wanted.split_once("://").map_or(wanted, |(_, id)| id);
        ContainerFinder {
            tops: mounted_tops(),
            names: Arc::clone(NAMES.get_or_init(Arc::default)),
            wanted: wanted.to_owned(),
            engine: None,
            has_looked: false,
            last_directory: None,
            removals: Removals::default(),
            has_missed_a_run: false,
        }
    }

    fn running(&self) -> Vec<Container> {
        let mut running: Vec<Container> = Vec::new();
        for (path, directory) in all_cgroups(&self.tops) {
            let Some(id) = container_id(&path) else { continue };
            let engine = Engine { is_docker: may_be_dockers(id, &directory), user: user_of(&path) };
            // An engine inside a container can repeat its path below it. The first is the whole.
            let is_repeated = running.iter().any(|other| other.id == id);
            if !is_repeated && self.engine.is_none_or(|wanted| wanted == engine) {
                running.push(Container { id: id.to_owned(), directory, engine, name: None });
            }
        }
        running
    }

    /// Returns why a name could not be had, if one could not.
    fn add_names(&self, running: &mut [Container]) -> Option<Error> {
        // Only the first look comes before the readings, which a wait would hold up.
        let wait = if self.has_looked { MOMENT } else { PATIENCE };
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        let mut failure = None;
        for container in running {
            match names.name(&container.id, &container.directory, wait) {
                Ok(name) => container.name = name,
                Err(error) => failure = Some(error),
            }
        }
        failure
    }

    /// A name comes before the start of an id, as it does for Docker.
    fn choose<'a>(&mut self, running: &'a mut [Container]) -> Result<&'a Container> {
        let may_be_id = self.engine.is_none()
            && is_hexadecimal(&self.wanted)
            && self.wanted.len() >= SHORTEST_PREFIX;
        let is_id = may_be_id && self.wanted.len() >= SHORT_ID_LENGTH;
        let failure = if is_id { None } else { self.add_names(running) };

        let mut meant: Vec<&Container> =
            running.iter().filter(|it| it.name.as_ref() == Some(&self.wanted)).collect();
        let owner = meant.iter().map(|it| it.owner()).min();
        // The container that has the better claim may be the one whose name is unknown.
        let is_doubtful = failure.is_some() && owner == Some(Owner::OtherUser);
        meant.retain(|it| Some(it.owner()) == owner && !is_doubtful);
        if owner.is_none() && may_be_id {
            let prefix = self.wanted.to_ascii_lowercase();
            meant.extend(running.iter().filter(|it| it.id.starts_with(&prefix)));
        }
        match meant[..] {
            [] => Err(self.unknown(running, failure)),
            [container] => {
                match owner {
                    Some(_) => self.engine = Some(container.engine),
                    None => self.wanted.clone_from(&container.id),
                }
                Ok(container)
            }
            ref several => Err(Error::invalid(format!(
                "{} can mean several containers; give one of {}",
                self.wanted,
                list(several.iter().map(|it| it.describe()))
            ))),
        }
    }

    /// A container whose name is unknown may be the wanted one, so a `failure` is not `NotFound`.
    fn unknown(&self, running: &[Container], failure: Option<Error>) -> Error {
        let wanted = &self.wanted;
        let candidates = match list(running.iter().map(Container::describe)) {
            list if list.is_empty() => "no cgroup that is visible here is a container's".to_owned(),
            list => format!("those running are {list}"),
        };
        match failure {
            Some(failure) => {
                let message = format!("container {wanted}: {failure}; {candidates}");
                Error::new(failure.kind(), message).with_os_code(failure.raw_os_error())
            }
            None => {
                let is_any_unnamed = running.iter().any(|it| it.name.is_none());
                let advice = if is_any_unnamed && !is_hexadecimal(wanted) {
                    "; only Docker and Podman tell names, so give an id for any other"
                } else {
                    ""
                };
                let message = format!("no container {wanted} is running; {candidates}{advice}");
                Error::new(ErrorKind::NotFound, message)
            }
        }
    }
}

impl CgroupFinder for ContainerFinder {
    fn find(&mut self) -> Result<PathBuf> {
        let mut running = self.running();
        let found = self.choose(&mut running).map(|container| container.directory.clone());
        self.has_looked = true;
        let last = self.last_directory.as_deref();
        let is_ours = |removed: &str| last.and_then(Path::file_name) == Some(removed.as_ref());
        self.has_missed_a_run = self.removals.take_any(is_ours);
        if let Ok(directory) = &found {
            self.last_directory = Some(directory.clone());
            self.removals = Removals::default();
        } else if let Some(parent) = last.and_then(Path::parent) {
            self.removals.watch_below(parent);
        }
        found
    }

    fn has_missed_a_run(&self) -> bool {
        self.has_missed_a_run
    }
}

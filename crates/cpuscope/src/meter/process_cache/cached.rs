//! One process in the cache, with the names and the command line that it can be found by.

use crate::model::process::{Names, ProcessInfo};
use crate::sys::Table;
use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

/// A program sets its title once it has started up, which nothing but its arguments may show. So
/// those are read again whenever a process of up to this age has run.
const TITLE_SET_WITHIN: Duration = Duration::from_secs(300);

/// Bounds the memory of a process that renames itself all the time.
const MOST_FORMER_NAMES: usize = 12;

pub(in crate::meter) struct CachedProcess {
    pub info: ProcessInfo,
    /// The generations at which it was first found, and at which it was last found to have run.
    pub born: u64,
    pub changed: u64,
    /// These are read when a target first asks for them.
    names: OnceCell<Names>,
    comparable_names: OnceCell<Vec<String>>,
    command_line: OnceCell<Option<Arc<str>>>,
    /// The names that its present program had before it renamed itself.
    former_names: Vec<String>,
}

impl CachedProcess {
    pub(super) fn new(
        info: ProcessInfo,
        parent: Option<&CachedProcess>,
        born: u64,
    ) -> CachedProcess {
        // A worker that is forked after its master has set a title answers to the same names.
        let former_names = match parent {
            Some(parent) if info.is_fork => parent.former_names.clone(),
            _ => Vec::new(),
        };
        CachedProcess {
            info,
            born,
            changed: born,
            names: OnceCell::new(),
            comparable_names: OnceCell::new(),
            command_line: OnceCell::new(),
            former_names,
        }
    }

    /// Takes in a newer look at the process. Returns whether it has run, and so may have changed its
    /// name, its arguments or its user.
    pub(super) fn update(&mut self, now: ProcessInfo, table: &mut dyn Table) -> bool {
        let is_renamed = self.update_names(&now, table);
        let has_run = is_renamed || now.own.total != self.info.own.total;
        if has_run {
            self.command_line.take();
        }
        self.info = now;
        has_run
    }

    /// All the names that it answers to, in the form in which the OS compares them.
    pub fn comparable_names(&self, table: &mut dyn Table) -> &[String] {
        self.comparable_names.get_or_init(|| {
            let names = self.names.get_or_init(|| table.names(&self.info));
            let others = names.aliases.iter().chain(&self.former_names).map(String::as_str);
            others.chain([&*names.shown]).map(|name| table.comparable_name(name)).collect()
        })
    }

    /// Its arguments joined by spaces, or its name if it has none, as a kernel thread does.
    pub fn command_line(&self, table: &mut dyn Table) -> Option<Arc<str>> {
        let read = || match table.arguments(self.info.id.pid)?.join(" ") {
            // A process loses its arguments as it exits, which must not look like a change.
            line if line.is_empty() && self.info.is_exiting => None,
            line if line.is_empty() => Some(Arc::clone(&self.info.comm)),
            line => Some(line.into()),
        };
        self.command_line.get_or_init(read).clone()
    }

    /// Returns whether its names may have changed.
    fn update_names(&mut self, now: &ProcessInfo, table: &mut dyn Table) -> bool {
        if now.is_exiting && now.comm == self.info.comm {
            return false;
        }
        let is_renamed = now.has_another_program_than(&self.info) || self.has_new_names(now, table);
        if !is_renamed {
            return false;
        }
        self.comparable_names.take();
        let names = self.names.take().into_iter();
        for name in names.flat_map(|it| it.aliases.into_iter().chain([it.shown.to_string()])) {
            if self.former_names.len() < MOST_FORMER_NAMES && !self.former_names.contains(&name) {
                self.former_names.push(name);
            }
        }
        if !self.former_names.is_empty() && self.has_called_exec(now, table) {
            self.former_names.clear();
        }
        true
    }

    /// Whether its arguments show a title or a program that the process table does not.
    fn has_new_names(&self, now: &ProcessInfo, table: &mut dyn Table) -> bool {
        let Some(names) = self.names.get() else { return false };
        if !cfg!(unix) || now.own.total == self.info.own.total {
            return false;
        }
        let may_differ = now.may_hide_an_exec(self.info.faults)
            || self.info.is_loading
            || table.age(now).is_some_and(|age| age < TITLE_SET_WITHIN);
        may_differ && table.names(now) != *names
    }

    /// Tells an `exec` from a change of name.
    fn has_called_exec(&self, now: &ProcessInfo, table: &mut dyn Table) -> bool {
        if now.is_fork {
            return false;
        }
        if now.image != 0 && self.info.image != 0 {
            return now.image != self.info.image;
        }
        // The image of another user's process cannot be seen.
        self.info.is_fork || !table.has_title(now.id.pid)
    }
}

//! The arguments that say what a counter measures.

use crate::convert::{self, invalid};
use cpuscope::Target;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use regex::Regex;
use std::path::PathBuf;

/// Exactly one of these must be given.
pub struct TargetArguments<'py> {
    pub pid_or_name: Option<Bound<'py, PyAny>>,
    pub pid_file: Option<PathBuf>,
    pub cgroup: Option<PathBuf>,
    pub unit: Option<String>,
    pub container: Option<String>,
    pub user: Option<Bound<'py, PyAny>>,
    pub pattern: Option<String>,
    pub every_process: bool,
}

pub struct Chosen {
    pub target: Target,
    /// What the command line calls the same target.
    pub label: String,
    /// Only if the target is a PID.
    pub pid: Option<u32>,
}

impl TargetArguments<'_> {
    pub fn choose(self) -> PyResult<Chosen> {
        let user = self.user.as_ref().map(name_or_uid).transpose()?;
        let machine =
            Chosen { target: Target::every_process(), label: "machine".into(), pid: None };
        let given = [
            self.pid_or_name.as_ref().map(pid_or_name),
            self.pid_file.map(|path| labelled("pidfile", Target::pid_file(path))),
            self.cgroup.map(|path| labelled("cgroup", Target::cgroup(path))),
            self.unit.map(|name| labelled("unit", Target::unit(name))),
            self.container.map(|name| labelled("container", Target::container(name))),
            user.map(|name| labelled("user", Target::user(name))),
            self.pattern.map(matching),
            self.every_process.then_some(Ok(machine)),
        ];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(chosen), None) => chosen,
            _ => Err(PyTypeError::new_err(
                "give exactly one target: a PID or a name, or pid_file, cgroup, unit, container, \
                 user, match or every_process",
            )),
        }
    }
}

fn pid_or_name(object: &Bound<'_, PyAny>) -> PyResult<Chosen> {
    if !object.is_instance_of::<PyString>() {
        let pid = convert::pid(object)?;
        return Ok(Chosen { target: Target::pid(pid), label: pid.to_string(), pid: Some(pid) });
    }
    let name: String = object.extract()?;
    // Text from a file or from `sys.argv` would otherwise be looked for as a program's name.
    if is_number(name.trim()) {
        return Err(PyTypeError::new_err(format!("{name:?} is text; give a PID as an int")));
    }
    labelled("name", Target::name(name))
}

fn name_or_uid(object: &Bound<'_, PyAny>) -> PyResult<String> {
    if object.is_instance_of::<PyString>() {
        return object.extract();
    }
    Ok(object.extract::<i64>()?.to_string())
}

fn matching(pattern: String) -> PyResult<Chosen> {
    let regex = Regex::new(&pattern)
        .map_err(|error| invalid(format!("{pattern:?} is not a regular expression: {error}")))?;
    labelled("match", Target::command_line(pattern, move |line| regex.is_match(line)))
}

fn labelled(kind: &str, target: Target) -> PyResult<Chosen> {
    let mut label = target.to_string();
    if label.is_empty() {
        return Err(invalid(format!("a target's {kind} cannot be empty")));
    }
    // Whoever reads the label would take a uid, or an id that has no letter, for a PID.
    if is_number(&label) {
        label = format!("{kind}:{label}");
    }
    Ok(Chosen { target, label, pid: None })
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

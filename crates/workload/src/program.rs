//! The command line that starts a load.

use crate::{FLAG, step};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The executable of a load: the calling one, perhaps under another name.
#[derive(Clone, Debug)]
pub struct Program {
    /// What comes before the steps.
    prefix: Vec<OsString>,
}

impl Program {
    pub fn new() -> Program {
        Program::at(&env::current_exe().expect("the path of this executable"))
    }

    /// The load as a program called `name` (plus `.exe` on Windows), which is put in `directory`.
    pub fn named(directory: &Path, name: impl AsRef<OsStr>) -> Program {
        let mut program = Program::new();
        let mut file_name = name.as_ref().to_owned();
        file_name.push(env::consts::EXE_SUFFIX);
        let original = on_path(&program.prefix[0]);
        let path = directory.join(file_name);
        // A fresh copy could be "busy" on Linux, if another thread forked while it was written.
        #[cfg(unix)]
        std::os::unix::fs::symlink(original, &path).expect("a link to the load");
        #[cfg(windows)]
        std::fs::copy(original, &path).expect("a copy of the load");
        program.prefix[0] = path.into();
        program
    }

    /// The load in `executable`, which is a copy of the calling one.
    pub fn at(executable: &Path) -> Program {
        let mut prefix = runner();
        prefix.extend([executable.into(), FLAG.into()]);
        Program { prefix }
    }

    /// The program and its arguments, say to follow `cpuscope run --`.
    pub fn args(&self, steps: &str) -> Vec<OsString> {
        [self.prefix.clone(), step::split(steps)].concat()
    }

    pub fn command(&self, steps: &str) -> Command {
        command(self.args(steps))
    }

    /// A command that takes `steps`, such as `refuse perf user 65534`, and then becomes
    /// `executable`, which was built for the same target as the caller.
    pub fn wrap(&self, steps: &str, executable: impl AsRef<OsStr>) -> Command {
        let mut command = self.command(steps);
        command.arg("exec").args(runner()).arg(executable);
        command
    }
}

impl Default for Program {
    fn default() -> Program {
        Program::new()
    }
}

/// Like `Command::new`, for an executable that was built for the same target as the caller and so
/// may need the same emulator.
pub fn command_for(executable: impl AsRef<OsStr>) -> Command {
    command([runner(), vec![executable.as_ref().into()]].concat())
}

fn command(words: Vec<OsString>) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// The emulator that cargo was told to run this executable with. A program under Wine starts
/// others without one.
fn runner() -> Vec<OsString> {
    if !cfg!(target_os = "linux") {
        return Vec::new();
    }
    let architecture = env::consts::ARCH.to_uppercase();
    let variable = format!("CARGO_TARGET_{architecture}_UNKNOWN_LINUX_GNU_RUNNER");
    step::split(&env::var(variable).unwrap_or_default())
}

fn on_path(program: &OsStr) -> PathBuf {
    let directories = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&directories).map(|directory| directory.join(program));
    candidates.find(|path| path.is_file()).unwrap_or_else(|| program.into())
}

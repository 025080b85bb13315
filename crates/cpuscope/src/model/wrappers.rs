//! Programs whose names tell nothing of the work that they start.

/// A shell that runs a script goes by the script's name, so these are bare shells.
const SHELLS: [&str; 10] =
    ["sh", "ash", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "fish", "cmd"];
/// Programs that only run the command in their arguments.
const LAUNCHERS: [&str; 14] = [
    "env", "nice", "ionice", "chrt", "taskset", "time", "timeout", "nohup", "setsid", "stdbuf",
    "sudo", "setpriv", "flock", "xargs",
];

/// Whether a program is a bare shell, or a launcher such as `timeout`.
#[must_use]
pub fn is_wrapper(program: &str) -> bool {
    // The name of a login shell starts with a dash.
    let name = program.trim_start_matches('-').trim_end_matches(".exe");
    SHELLS.contains(&name) || LAUNCHERS.contains(&name)
}

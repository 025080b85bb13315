//! Names that say how a program was started, and nothing of which program it is.
//!
//! The kernel names a process after the last part of the path that was executed. That gives `exe`
//! for `/proc/self/exe`, `3` for `/dev/fd/3`, and the loader's name for a program that is run
//! through `ld.so`.

use super::base_name;

/// The options of glibc's and musl's loaders that take the next argument as their value.
const VALUED_LOADER_OPTIONS: [&str; 7] = [
    "--argv0",
    "--audit",
    "--glibc-hwcaps-mask",
    "--glibc-hwcaps-prepend",
    "--inhibit-rpath",
    "--library-path",
    "--preload",
];

/// A process as it would look had its program been started directly.
pub(super) struct Program {
    pub name: String,
    pub arguments: Vec<String>,
}

/// Whether `path` leads to a file through a process that has it open, and not by the file's name.
pub(super) fn is_link_to_open_file(path: &str) -> bool {
    path.starts_with("/proc/") || path.starts_with("/dev/fd/") || path == "/dev/stdin"
}

/// The program behind `comm`, if that is a stand-in and the program can be told.
pub(super) fn see_through(
    comm: &str,
    executable: Option<&str>,
    arguments: &[String],
) -> Option<Program> {
    let first = arguments.first().map_or("", String::as_str);
    let invoked = base_name(first);
    let arguments = if is_loader(invoked) && invoked.starts_with(comm) {
        after_loader_options(&arguments[1..]).to_vec()
    } else if is_named_after_link(comm, executable, arguments) {
        let mut arguments = arguments.to_vec();
        if first.is_empty() || is_link_to_open_file(first) {
            arguments.splice(..arguments.len().min(1), [executable?.to_owned()]);
        }
        arguments
    } else {
        return None;
    };
    // A title or joined arguments can follow the name.
    let program = arguments.first()?;
    let name = match executable {
        Some(executable) if base_name(program) == executable => executable,
        _ => base_name(program.split(' ').next()?).trim_end_matches(':'),
    };
    Some(Program { name: name.to_owned(), arguments })
}

fn is_loader(name: &str) -> bool {
    ["ld-", "ld.", "ld64."].iter().any(|start| name.starts_with(start)) && name.contains(".so")
}

fn after_loader_options(mut arguments: &[String]) -> &[String] {
    while let Some(option) = arguments.first().filter(|word| word.starts_with("--")) {
        let length = if VALUED_LOADER_OPTIONS.contains(&option.as_str()) { 2 } else { 1 };
        arguments = arguments.get(length..).unwrap_or_default();
    }
    arguments
}

/// A program or script can really be called `exe` or `2048`, and then its own path says so.
fn is_named_after_link(comm: &str, executable: Option<&str>, arguments: &[String]) -> bool {
    let is_descriptor = comm.parse::<u32>().is_ok();
    let is_own_path = |word: &String| base_name(word) == comm && !is_link_to_open_file(word);
    (comm == "exe" || is_descriptor)
        && executable != Some(comm)
        && !arguments.iter().take(3).any(is_own_path)
}

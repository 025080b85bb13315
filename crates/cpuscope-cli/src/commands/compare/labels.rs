//! What the two commands are called. Arguments can hold secrets, so a label has none unless asked.

use std::ffi::OsStr;
use std::path::Path;

use crate::commands::run::job::cut_label;
use crate::failure::Failure;

const SIDES: [&str; 2] = ["base", "new"];

/// The labels always differ, since the runs of a side are known by them.
pub fn of(
    lines: [&OsStr; 2],
    names: &[String],
    has_arguments: bool,
) -> Result<[String; 2], Failure> {
    match names {
        [base, new] if base != new => return Ok([base.clone(), new.clone()]),
        [] => {}
        _ => return Err(Failure::usage("give --name twice, with a different label each time")),
    }
    let label = |line: &OsStr| {
        let line = line.to_string_lossy();
        if has_arguments { Some(cut_label(line.trim())) } else { program(&line).map(cut_label) }
    };
    Ok(match lines.map(label) {
        [Some(base), Some(new)] if base != new => [base, new],
        _ => SIDES.map(String::from),
    })
}

/// The name of the program that a shell's line starts with. A first word that is not a plain path
/// may be an assignment or a part of a quoted secret, and `cd` says nothing of the command.
fn program(line: &str) -> Option<&str> {
    let word = line.split_whitespace().next()?;
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/\\._-+~".contains(c));
    if !is_plain || word == "cd" {
        return None;
    }
    Path::new(word).file_name()?.to_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(base: &str, new: &str, has_arguments: bool) -> [String; 2] {
        of([base, new].map(OsStr::new), &[], has_arguments).unwrap()
    }

    #[test]
    fn a_label_is_the_program_if_that_tells_the_sides_apart() {
        assert_eq!(labels("/bin/gzip -9 secret", " xz secret", false), ["gzip", "xz"]);
        assert_eq!(labels("gzip -1", "gzip -9", true), ["gzip -1", "gzip -9"]);
        for base in ["gzip -1", "TOKEN=a/secret xz", "'my secret' x", "cd old && xz"] {
            assert_eq!(labels(base, "gzip -9", false), SIDES);
        }
        assert_eq!(labels("gzip", "gzip", true), SIDES);
    }
}

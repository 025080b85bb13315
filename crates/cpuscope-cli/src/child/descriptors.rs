//! The input that a repeated command inherits besides standard input, as from `3<file` or
//! `<(cat file)`. As there, a file is rewound for each run and a pipe is refused.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, SeekFrom};

use crate::failure::{Failure, OURS_FAILED};

/// Each inherited file, with the offset at which we found it.
#[derive(Debug, Default)]
pub struct Descriptors(Vec<(File, u64)>);

impl Descriptors {
    /// `words` are those of the commands. A pipe that they do not name is left alone, since it may
    /// be anything, such as the jobserver of `make`.
    #[cfg(unix)]
    pub fn repeated(words: &[OsString]) -> Result<Descriptors, Failure> {
        let mut files = Vec::new();
        for entry in std::fs::read_dir("/dev/fd").into_iter().flatten().flatten() {
            let Ok(number) = entry.file_name().to_string_lossy().parse() else { continue };
            let Some(mut file) = copy_of_inherited_input(number) else { continue };
            let Ok(about) = file.metadata() else { continue };
            if super::input::is_pipe(about.file_type()) && is_named(number, words) {
                return Err(Failure::usage(format!(
                    "/dev/fd/{number} is a pipe, which only one run could read: save it, and give \
                     the command that file"
                )));
            }
            if about.is_file()
                && let Ok(start) = file.stream_position()
            {
                files.push((file, start));
            }
        }
        Ok(Descriptors(files))
    }

    #[cfg(windows)]
    #[allow(clippy::unnecessary_wraps, reason = "it can fail on Unix")]
    pub fn repeated(_: &[OsString]) -> Result<Descriptors, Failure> {
        Ok(Descriptors::default())
    }

    /// Call it before each run. The command's descriptors share their offsets with our copies.
    pub fn rewind(&self) -> Result<(), Failure> {
        for (file, start) in &self.0 {
            let mut file: &File = file;
            file.seek(SeekFrom::Start(*start)).map_err(|cause| {
                Failure::new(OURS_FAILED, format!("cannot rewind an inherited file: {cause}"))
            })?;
        }
        Ok(())
    }
}

/// Whether a word has `/dev/fd/N`, `/proc/self/fd/N` or a shell's `<&N` in it.
#[cfg(unix)]
fn is_named(number: i32, words: &[OsString]) -> bool {
    words.iter().any(|word| {
        let word = word.to_string_lossy();
        let mut rests = word.split("/fd/").skip(1).chain(word.split("<&").skip(1));
        rests.any(|rest| {
            let digits: String = rest.chars().take_while(char::is_ascii_digit).collect();
            digits.parse() == Ok(number)
        })
    })
}

/// `None` unless a command inherits the descriptor and can only read it. Rewinding one that is
/// written to would lose what earlier runs wrote.
#[cfg(unix)]
#[allow(unsafe_code, reason = "calls to the C library")]
fn copy_of_inherited_input(number: i32) -> Option<File> {
    use std::os::fd::BorrowedFd;

    // SAFETY: these calls only read flags, and return -1 for a descriptor that is not open.
    let (flags, status) =
        unsafe { (libc::fcntl(number, libc::F_GETFD), libc::fcntl(number, libc::F_GETFL)) };
    let is_inherited = number > 2 && flags >= 0 && flags & libc::FD_CLOEXEC == 0;
    if !is_inherited || status & libc::O_ACCMODE != libc::O_RDONLY {
        return None;
    }
    // SAFETY: it is open, and nothing in this program closes a descriptor that it inherited.
    let inherited = unsafe { BorrowedFd::borrow_raw(number) };
    inherited.try_clone_to_owned().ok().map(File::from)
}

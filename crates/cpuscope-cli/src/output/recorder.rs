//! The sink behind `--record FILE`.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;

use anyhow::Context;

use super::Sink;
use super::json::JsonSink;
use crate::args::RecordTo;
use crate::failure::Failure;
use crate::record::{Line, Start};
use crate::text::printable;

/// Hands each line to the OS in one write, so being killed loses at most the line being written.
#[derive(Debug)]
pub struct Recorder {
    sink: JsonSink<File>,
    name: String,
    is_private: bool,
    /// Whether the file still has old contents. They are kept until a first line replaces them.
    must_empty: bool,
    /// After a failed write nothing more is written: it would bury a torn line in the middle.
    failed: Option<(io::ErrorKind, String)>,
}

impl Recorder {
    /// Opens the file of `--record`, if there is one. Call it before measuring, so that a bad
    /// path costs nothing.
    pub fn open(options: &RecordTo, is_private: bool) -> anyhow::Result<Option<Recorder>> {
        let create = |path| Recorder::create(path, options.force, is_private);
        options.record.as_deref().map(create).transpose()
    }

    fn create(path: &Path, force: bool, is_private: bool) -> anyhow::Result<Recorder> {
        let name = printable(&path.to_string_lossy()).into_owned();
        let cannot = || format!("cannot record to {name}");
        let file = open_for_writing(path, is_private).with_context(cannot)?;
        // Windows has no metadata for some devices, such as NUL.
        let length = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        // Not on Windows, where a lock would also keep `report` from reading the file.
        if cfg!(unix)
            && length.is_some()
            && matches!(file.try_lock(), Err(TryLockError::WouldBlock))
        {
            return Err(Failure::usage(format!(
                "{name} is being recorded to already: choose another file"
            ))
            .into());
        }
        let must_empty = length.is_some_and(|length| length > 0);
        if must_empty && !force {
            let message =
                format!("{name} is not empty: choose another file, or add --force to overwrite it");
            return Err(Failure::usage(message).into());
        }
        Ok(Recorder { sink: JsonSink::new(file), name, is_private, must_empty, failed: None })
    }

    fn write(&mut self, line: &Line) -> io::Result<()> {
        if std::mem::take(&mut self.must_empty) {
            self.sink.get_ref().set_len(0)?;
        }
        match line {
            Line::Start(start) if self.is_private => {
                self.sink.line(&Line::Start(Start { private: true, ..start.clone() }))
            }
            _ => self.sink.line(line),
        }
    }
}

/// Opens or creates a file, and leaves its contents. Arguments and patterns can hold secrets, so on
/// Unix a file with those `is_private`: it is made readable by its owner alone.
pub fn open_for_writing(path: &Path, is_private: bool) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(false);
    if is_private { open_private(options, path) } else { options.open(path) }
}

#[cfg(unix)]
fn open_private(mut options: OpenOptions, path: &Path) -> io::Result<File> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

    let file = options.mode(0o600).open(path)?;
    // A file that was already there has its old mode. A device, such as /dev/null, must keep it.
    if file.metadata()?.is_file() {
        file.set_permissions(std::fs::Permissions::from_mode(0o600))?;
    }
    Ok(file)
}

#[cfg(not(unix))]
fn open_private(options: OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

impl Sink for Recorder {
    fn line(&mut self, line: &Line) -> io::Result<()> {
        if self.failed.is_none()
            && let Err(error) = self.write(line)
        {
            // A closed stdout is a normal end, but a lost recording must not pass for one.
            let kind = match error.kind() {
                io::ErrorKind::BrokenPipe => io::ErrorKind::Other,
                kind => kind,
            };
            let message = format!(
                "cannot record to {}: {error}; the lines written so far are kept",
                self.name
            );
            self.failed = Some((kind, message));
        }
        match &self.failed {
            Some((kind, message)) => Err(io::Error::new(*kind, message.clone())),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::status_of;
    use crate::record::Reading;

    fn line() -> Line {
        Line::Reading(Reading::new(jiff::Timestamp::UNIX_EPOCH, "t", 1.0, 0.5))
    }

    #[test]
    fn old_contents_go_only_with_force_and_a_first_line() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("r.jsonl");
        let old = "old\n".repeat(1000);
        std::fs::write(&path, &old).unwrap();
        let refusal = Recorder::create(&path, false, false).unwrap_err();
        assert_eq!(status_of(&refusal), 2);
        assert!(refusal.to_string().contains("--force"));
        let mut recorder = Recorder::create(&path, true, false).unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), old);
        recorder.line(&line()).unwrap();
        assert_eq!(serde_json::from_slice::<Line>(&std::fs::read(&path).unwrap()).unwrap(), line());
    }

    #[cfg(unix)]
    #[test]
    fn two_recorders_cannot_share_a_file() {
        let dir = tempfile::tempdir().unwrap();
        let _first = Recorder::create(&dir.path().join("r"), false, false).unwrap();
        let refusal = Recorder::create(&dir.path().join("r"), true, false).unwrap_err();
        assert!(refusal.to_string().contains("being recorded"));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_full_disk_names_the_file() {
        let error = Recorder::create(Path::new("/dev/full"), false, false)
            .unwrap()
            .line(&line())
            .unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
        assert!(error.to_string().starts_with("cannot record to /dev/full: "));
    }
}

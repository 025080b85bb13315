//! The files that `-o` names.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::chart::Chart;
use super::reader::Reader;
use super::track::Track;
use super::{html, svg, trace};
use crate::args::{Rows, Scale};
use crate::failure::Failure;
use crate::output::recorder::open_for_writing;
use crate::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Html,
    Svg,
    Png,
    Trace,
}

impl Kind {
    fn of(path: &Path) -> Option<Kind> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "html" | "htm" => Some(Kind::Html),
            "svg" => Some(Kind::Svg),
            "png" => Some(Kind::Png),
            "json" => Some(Kind::Trace),
            _ => None,
        }
    }

    pub fn render(self, tracks: &[Track], scale: Scale, rows: Rows) -> Result<Vec<u8>> {
        if tracks.iter().all(|track| track.timeline.steps.is_empty()) {
            bail!("there are summaries but no readings to draw: record with --record FILE");
        }
        let still = || svg::render(&Chart::new(tracks, scale, Some(svg::STEPS_ACROSS)));
        let zoomable = || Chart::new(tracks, scale, None);
        match self {
            Kind::Html => Ok(html::render(tracks, &zoomable(), rows)?.into_bytes()),
            Kind::Trace => trace::render(tracks, &zoomable()),
            Kind::Svg => Ok(still().into_bytes()),
            #[cfg(feature = "png")]
            Kind::Png => super::png::render(&still()),
            #[cfg(not(feature = "png"))]
            Kind::Png => bail!(png_left_out()),
        }
    }
}

/// A path that is known to take a picture. What it holds is untouched until the picture is ready.
#[derive(Debug)]
pub struct Picture {
    path: PathBuf,
    kind: Kind,
}

impl Picture {
    /// Tries the path, so that a bad one fails before a long read.
    pub fn prepare(path: &Path, inputs: &[PathBuf]) -> Result<Picture> {
        let name = name_of(path);
        let Some(kind) = Kind::of(path) else {
            bail!(Failure::usage(format!(
                "cannot tell what to draw in {name}: end it in .html, .svg or .png, or .json for a trace, or use --format for data"
            )));
        };
        if kind == Kind::Png && !cfg!(feature = "png") {
            bail!(png_left_out());
        }
        if let Ok(real) = path.canonicalize()
            && inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real))
        {
            bail!(Failure::usage(format!(
                "{name} is one of the recordings: choose another file for -o"
            )));
        }
        // Recordings are often named `.json` too, and unlike a picture cannot be made again.
        if kind == Kind::Trace && holds_a_recording(path) {
            bail!(Failure::usage(format!("{name} holds a recording: choose another file for -o")));
        }
        try_writing(path).with_context(|| format!("cannot write {name}"))?;
        Ok(Picture { path: path.to_owned(), kind })
    }

    pub fn write(&self, tracks: &[Track], scale: Scale, rows: Rows) -> Result<()> {
        let cannot = || format!("cannot write {}", name_of(&self.path));
        let bytes = self.kind.render(tracks, scale, rows).with_context(cannot)?;
        let is_private = tracks.iter().any(|track| track.is_private);
        replace(&self.path, &bytes, is_private).with_context(cannot)
    }
}

fn replace(path: &Path, bytes: &[u8], is_private: bool) -> io::Result<()> {
    let mut file = open_for_writing(path, is_private)?;
    // A pipe or a device cannot be emptied.
    if path.is_file() {
        file.set_len(0)?;
    }
    file.write_all(bytes)
}

fn holds_a_recording(path: &Path) -> bool {
    // Opening a pipe would block.
    if !path.is_file() {
        return false;
    }
    File::open(path).is_ok_and(|file| matches!(Reader::new(file).next_line(), Ok(Some(_))))
}

fn png_left_out() -> Failure {
    Failure::left_out("PNG (.svg and .html work)", "png")
}

/// Opens the path for writing, and leaves it as it was.
fn try_writing(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        // `create` is for a symbolic link to a file that is not there yet.
        File::options().append(true).create(true).open(path)?;
        return Ok(());
    }
    File::create_new(path)?;
    fs::remove_file(path)
}

fn name_of(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

//! `cpuscope report`: summarise, plot and compare recordings.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::failure::Failure;
use crate::output::Sink;
use crate::output::csv::CsvSink;
use crate::output::json::JsonSink;
use crate::record::Line;
use crate::report::collect::{Collector, Track};
use crate::report::picture::Picture;
use crate::report::progress::Progress;
use crate::report::reader::Reader;
use crate::scale::Scale;
use crate::{report, text};

const EXAMPLES: &str = "\
Examples:
  cpuscope report build.jsonl                   summarise a recording
  cpuscope report build.jsonl -o build.html     and draw it as a page to explore
  cpuscope report old.jsonl new.jsonl -o a.png  compare two
  cpuscope report build.jsonl --format csv      its readings, for a spreadsheet";

/// Summarise, plot and compare recordings
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Recordings made with --record or `watch --format json`; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Draw FILE.html, FILE.svg or FILE.png; may be repeated
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,

    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,

    /// What is 100% on the graph
    #[arg(long, value_enum, default_value_t = Scale::Core)]
    scale: Scale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Summaries, and a table of differences if there are several
    Text,
    /// One summary line for each target of each file
    Json,
    /// Every reading
    Csv,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.files.iter().filter(|path| is_stdin(path)).count() > 1 {
        bail!(Failure::usage("standard input can be read only once: give `-` once"));
    }
    let prepare = |path: &PathBuf| Picture::prepare(path, &args.files);
    let pictures: Vec<Picture> = args.output.iter().map(prepare).collect::<Result<_>>()?;

    let mut csv = (args.format == Format::Csv).then(|| CsvSink::new(io::stdout()));
    let mut collector = if !pictures.is_empty() {
        Some(Collector::new(Some(args.scale)))
    } else if csv.is_none() {
        Some(Collector::new(None))
    } else {
        None
    };
    // Progress would be mixed up with readings on the same screen.
    let show_progress =
        io::stderr().is_terminal() && !(csv.is_some() && io::stdout().is_terminal());
    for path in &args.files {
        read_file(path, show_progress, &mut csv, &mut collector)?;
    }
    if let Some(csv) = &mut csv {
        is_still_read(csv.flush())?;
    }

    let tracks = collector.map(Collector::into_tracks).unwrap_or_default();
    for picture in &pictures {
        picture.write(&tracks, args.scale)?;
    }
    is_still_read(print_summaries(&tracks, args.format))?;
    Ok(ExitCode::SUCCESS)
}

/// Feeds one file to whichever of `csv` and `collector` exist. A closed pipe ends the CSV only.
fn read_file(
    path: &Path,
    show_progress: bool,
    csv: &mut Option<CsvSink<io::Stdout>>,
    collector: &mut Option<Collector>,
) -> Result<()> {
    let name = if is_stdin(path) {
        "standard input".to_owned()
    } else {
        text::printable(&path.to_string_lossy()).into_owned()
    };
    let cannot = || format!("cannot report on {name}");
    let mut reader = Reader::new(open(path, show_progress).with_context(cannot)?);
    let mut is_empty = true;
    while let Some(line) = reader.next_line().with_context(cannot)? {
        is_empty = false;
        if let Some(sink) = csv
            && !is_still_read(sink.buffer(&line))?
        {
            *csv = None;
        }
        match collector {
            Some(collector) => collector.add(line).with_context(cannot)?,
            None if csv.is_none() => break,
            None => {}
        }
    }
    let warnings = reader.warnings();
    // Dropping the reader wipes the progress line.
    drop(reader);
    for warning in warnings {
        let _ = writeln!(io::stderr(), "cpuscope: warning: {name}: {warning}");
    }
    if is_empty {
        bail!("{}: it is empty", cannot());
    }
    if let Some(collector) = collector {
        collector.end_file(&name).with_context(cannot)?;
    }
    Ok(())
}

fn open(path: &Path, show_progress: bool) -> Result<Box<dyn Read>> {
    let (source, size): (Box<dyn Read>, _) = if is_stdin(path) {
        (Box::new(io::stdin().lock()), None)
    } else {
        if path.is_dir() {
            bail!(Failure::usage("it is a directory: name the recordings in it"));
        }
        let file = File::open(path)?;
        let size = file.metadata().ok().map(|about| about.len());
        (Box::new(file), size)
    };
    Ok(if show_progress { Box::new(Progress::new(source, size, io::stderr())) } else { source })
}

fn print_summaries(tracks: &[Track], format: Format) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match format {
        Format::Text => out.write_all(report::text::render(tracks, text::unicode_ok()).as_bytes()),
        Format::Json => {
            let mut sink = JsonSink::new(out);
            tracks.iter().try_for_each(|track| sink.line(&Line::Summary(track.summary.clone())))
        }
        Format::Csv => Ok(()),
    }
}

/// Takes the result of a write to standard output. Returns false if that is a pipe that was
/// closed, which is a normal end.
fn is_still_read(written: io::Result<()>) -> Result<bool> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

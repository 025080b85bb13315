//! `cpuscope report`: summarise, plot and compare recordings.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::args::{Rows, Verbose, values};
use crate::doc::{self, Block, Style};
use crate::failure::{FAILED, Failure, TIMED_OUT};
use crate::messages::say;
use crate::output::Sink;
use crate::output::csv::CsvSink;
use crate::output::json::JsonSink;
use crate::record::Line;
use crate::report::collect::Collector;
use crate::report::compare::gate::{self, Outcome, Verdict};
use crate::report::part::{Moment, Part};
use crate::report::picture::Picture;
use crate::report::progress::Progress;
use crate::report::reader::Reader;
use crate::report::sizing::{self, Advice};
use crate::report::top_lists::TopLists;
use crate::report::track::{Track, split_runs};
use crate::report::{CUT_SHORT, blocks};
use crate::scale::Scale;
use crate::statistics::Method;
use crate::summary::statistics_of;
use crate::text;

const EXAMPLES: &str = "\
Examples:
  cpuscope report build.jsonl                   summarise a recording
  cpuscope report build.jsonl -o build.html     and draw it as a page to explore
  cpuscope report old.jsonl new.jsonl -o a.png  compare two
  cpuscope report old.jsonl new.jsonl --max-increase 5%
                                                fail if new is shown to cost more
  cpuscope report load.jsonl --size             CPU and memory settings for a container
  cpuscope report load.jsonl --quota 0.5        how often half a core would have throttled it
  cpuscope report day.jsonl --from 03:10 --to 03:20
                                                look closer at a spike
  cpuscope report build.jsonl --format csv      its readings, for a spreadsheet";

/// Summarise, plot and compare recordings
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("rows", |rows| rows.help_heading(None::<&str>)))]
#[command(mut_arg("verbose", |verbose| verbose.help_heading(None::<&str>)))]
pub struct Args {
    /// Recordings made with --record or `watch --format json`; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Draw FILE.html, FILE.svg or FILE.png, or write the trace FILE.json; may be repeated
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,

    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,

    /// What is 100% on the graph
    #[arg(long, value_enum, default_value_t = Scale::Core)]
    scale: Scale,

    /// Leave out what is before T: a duration from the start, or a time in UTC
    #[arg(long, value_name = "T", value_parser = Moment::parse, allow_hyphen_values = true)]
    from: Option<Moment>,

    /// Leave out what is after T
    #[arg(long, value_name = "T", value_parser = Moment::parse, allow_hyphen_values = true)]
    to: Option<Moment>,

    /// Of two recordings of `run --repeat`: exit with 124 if the second is shown to use more CPU
    /// time than the first by over PERCENT, and with 1 if that cannot be judged
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, allow_hyphen_values = true, conflicts_with_all = ["from", "to"])]
    max_increase: Option<f64>,

    /// Advise CPU and memory settings for a container
    #[arg(long, conflicts_with = "max_increase")]
    size: bool,

    /// Tell what a CPU quota would have done, such as 0.5 or 500m
    #[arg(long, value_name = "CORES", value_parser = values::cores, allow_hyphen_values = true, conflicts_with = "max_increase")]
    quota: Option<f64>,

    #[command(flatten)]
    rows: Rows,
    #[command(flatten)]
    verbose: Verbose,
}

impl Args {
    fn wants_sizing(&self) -> bool {
        self.size || self.quota.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A summary, or the verdict and the differences if there are several
    Text,
    /// The same, for a pull request or the summary of a CI job
    Markdown,
    /// One summary line for each target of each file
    Json,
    /// Every reading
    Csv,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.files.iter().filter(|path| is_stdin(path)).count() > 1 {
        bail!(Failure::usage("standard input can be read only once: give `-` once"));
    }
    if args.max_increase.is_some() && args.files.len() != 2 {
        bail!(Failure::usage(
            "--max-increase compares two recordings: give the base, then the new one"
        ));
    }
    if args.wants_sizing() && args.format == Format::Csv {
        bail!(Failure::usage("--size and --quota have no CSV: use --format json"));
    }
    let prepare = |path: &PathBuf| Picture::prepare(path, &args.files);
    let pictures: Vec<Picture> = args.output.iter().map(prepare).collect::<Result<_>>()?;

    let mut consumers = Consumers::new(&args);
    for path in &args.files {
        read_file(path, &args, &mut consumers)?;
    }
    if let Some(csv) = &mut consumers.csv {
        is_still_read(csv.flush())?;
    }

    let tracks = consumers.collector.map(Collector::into_tracks).unwrap_or_default();
    let tracks = split_runs(tracks);
    for picture in &pictures {
        picture.write(&tracks, args.scale, args.rows)?;
    }
    if args.wants_sizing() {
        let advice: Vec<Advice> = tracks.iter().map(advice_on).collect::<Result<_>>()?;
        is_still_read(print_sizing(&args, &tracks, &advice))?;
        return Ok(ExitCode::SUCCESS);
    }
    let verdict = args.max_increase.map(|limit| gate::judge(&tracks, limit));
    is_still_read(print(&args, &tracks, verdict.as_ref()))?;

    let Some(verdict) = verdict else { return Ok(ExitCode::SUCCESS) };
    say(verdict.sentence.sentence());
    Ok(match verdict.outcome {
        Outcome::Passed => ExitCode::SUCCESS,
        Outcome::Exceeded => ExitCode::from(TIMED_OUT),
        Outcome::CannotJudge => ExitCode::from(FAILED),
    })
}

/// What takes the lines. A closed pipe ends the CSV only.
struct Consumers {
    csv: Option<CsvSink<io::Stdout>>,
    collector: Option<Collector>,
}

impl Consumers {
    fn new(args: &Args) -> Consumers {
        let has_pictures = !args.output.is_empty();
        let mut consumers = Consumers { csv: None, collector: None };
        if args.format == Format::Csv {
            consumers.csv = Some(CsvSink::new(io::stdout()));
        }
        if has_pictures || args.format != Format::Csv || args.max_increase.is_some() {
            let mut collector = Collector::new(has_pictures.then_some(args.scale));
            if has_pictures || args.files.len() > 1 {
                collector.keep_processes();
            }
            if args.wants_sizing() {
                collector.size(args.quota);
            }
            consumers.collector = Some(collector);
        }
        consumers
    }
}

fn read_file(path: &Path, args: &Args, consumers: &mut Consumers) -> Result<()> {
    let name = if is_stdin(path) {
        "standard input".to_owned()
    } else {
        text::printable(&path.to_string_lossy()).into_owned()
    };
    let cannot = || format!("cannot report on {name}");
    // Progress would be mixed up with readings on the same screen.
    let show_progress =
        io::stderr().is_terminal() && !(consumers.csv.is_some() && io::stdout().is_terminal());
    let mut reader = Reader::new(open(path, show_progress).with_context(cannot)?);
    let mut part = Part::new(args.from, args.to);
    let mut top_lists = TopLists::default();
    let mut is_empty = true;
    while let Some(line) = reader.next_line().with_context(cannot)? {
        is_empty = false;
        if let Some(part) = &mut part
            && !part.admits(&line)
        {
            continue;
        }
        if let Some(csv) = &mut consumers.csv
            && !is_still_read(csv.buffer(&line))?
        {
            consumers.csv = None;
        }
        let Some(collector) = &mut consumers.collector else {
            if consumers.csv.is_none() {
                break;
            }
            continue;
        };
        if let Some(part) = &part {
            collector.set_part_of(part.recording_start());
        }
        for line in top_lists.add(line) {
            collector.add(line).with_context(cannot)?;
        }
    }
    let mut warnings = reader.warnings();
    let cut_short =
        if part.as_ref().is_some_and(Part::ends_early) { Vec::new() } else { reader.cut_short() };
    // The other formats say so themselves, but each reading of the CSV is complete.
    if !cut_short.is_empty() && args.format == Format::Csv {
        warnings.push(CUT_SHORT.to_owned());
    }
    // Dropping the reader wipes the progress line.
    drop(reader);
    for warning in warnings {
        let _ = writeln!(io::stderr(), "cpuscope: warning: {name}: {warning}");
    }
    if is_empty {
        bail!("{}: it is empty", cannot());
    }
    if let Some(complaint) = part.and_then(|part| part.complaint()) {
        bail!("{}: {complaint}", cannot());
    }
    if let Some(collector) = &mut consumers.collector {
        for line in top_lists.end_list() {
            collector.add(line).with_context(cannot)?;
        }
        cut_short.iter().for_each(|label| collector.mark_cut_short(label));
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

fn print(args: &Args, tracks: &[Track], verdict: Option<&Verdict>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let style = Style::for_terminal(args.rows, args.verbose);
    match args.format {
        Format::Text => {
            out.write_all(doc::text::write(&blocks::of_report(tracks, style)).as_bytes())
        }
        Format::Markdown => {
            // Markdown is read elsewhere, apart from the verdict on stderr.
            let mut all = Vec::from_iter(verdict.map(|it| Block::Answer(it.sentence.clone())));
            all.extend(blocks::of_report(tracks, Style { unicode: true, ..style }));
            out.write_all(doc::markdown::write(&all).as_bytes())
        }
        Format::Json => {
            let mut sink = JsonSink::new(out);
            for track in tracks {
                let summaries = if track.is_bare() {
                    &track.runs
                } else {
                    std::slice::from_ref(&track.summary)
                };
                summaries
                    .iter()
                    .try_for_each(|summary| sink.line(&Line::Summary(summary.clone())))?;
            }
            if verdict.is_some() {
                for track in tracks.iter().filter(|track| track.is_repeated()) {
                    sink.line(&Line::Statistics(statistics_of(&track.runs)))?;
                }
                sink.write(&gate::line(tracks, args.max_increase, Method::APART))?;
            }
            Ok(())
        }
        Format::Csv => Ok(()),
    }
}

fn advice_on(track: &Track) -> Result<Advice> {
    let advice = track.sizer.as_ref().and_then(|sizer| sizer.advise(&track.summary));
    advice.with_context(|| {
        format!("cannot size from {}: it has no readings; make it with --record", track.file)
    })
}

fn print_sizing(args: &Args, tracks: &[Track], advice: &[Advice]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if args.format == Format::Json {
        let mut sink = JsonSink::new(out);
        return advice.iter().try_for_each(|advice| sink.write(&advice.line()));
    }
    let mut all = Vec::new();
    for (track, advice) in tracks.iter().zip(advice) {
        if args.files.len() > 1 {
            all.push(Block::Heading(doc::Phrase::name(&track.file)));
        }
        all.extend(sizing::blocks(&track.title(), advice, args.size));
    }
    let write = if args.format == Format::Text { doc::text::write } else { doc::markdown::write };
    out.write_all(write(&all).as_bytes())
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

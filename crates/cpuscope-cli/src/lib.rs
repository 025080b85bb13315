//! The inside of the `cpuscope` command.
//!
//! This library has no stable API: it exists for the binary, its tests and its fuzz targets.
//! Programs should use the `cpuscope` crate.
//!
//! Each module imports only from those above it in this table, and no two files or folders
//! import from each other. The tests in `layering` hold them to that.
//!
//! | module | job |
//! | --- | --- |
//! | `failure` | exit statuses, and errors that carry one |
//! | `record` | the lines of a recording, and the table of the quantities in them |
//! | `statistics` | the typical cost of repeated runs, its change, and when to stop running |
//! | `scale` | what 100% means |
//! | `text` | untrusted names and commands as text |
//! | `messages` | what is said on stderr |
//! | `summary` | many readings of a target as one summary |
//! | `facts` | figures and their marks, thread states and peaks, decided once for every output |
//! | `args` | the options that several commands share |
//! | `doc` | texts for people, and their writers: plain text, Markdown and HTML |
//! | `privilege` | the debug privilege of Windows |
//! | `child` | starting a command for the user |
//! | `output` | the formats that a stream of lines is printed in |
//! | `sampling` | opening targets, and the sampling loop |
//! | `report` | reading recordings, and comparing and drawing them |
//! | `serve` | the Prometheus endpoint |
//! | `tui` | the full-screen views |
//! | `commands` | the subcommands, which join the modules above |
//! | `cli` | parsing the command line, and the exit status |
#![doc(hidden)]

mod args;
mod child;
pub mod cli;
mod commands;
mod doc;
mod facts;
mod failure;
mod messages;
mod output;
mod privilege;
mod record;
mod report;
mod sampling;
mod scale;
#[cfg(feature = "serve")]
mod serve;
mod statistics;
mod summary;
mod text;
mod tui;

/// What the fuzz targets and the tests that run the binary need.
pub mod for_tests {
    pub use crate::args::values;
    pub use crate::report::reader::Reader;
    pub use crate::tui::Screen;

    /// The text of `cpuscope report -v` for a recording, or `None` if it is refused.
    pub fn report_text(recording: &[u8]) -> Option<String> {
        use crate::{doc, report, scale};

        let mut reader = Reader::new(recording);
        let mut collector = report::collect::Collector::new(Some(scale::Scale::Core));
        while let Some(line) = reader.next_line().ok()? {
            collector.add(line).ok()?;
        }
        collector.end_file("recording").ok()?;
        let style = doc::Style { is_verbose: true, ..doc::Style::default() };
        Some(doc::text::write(&report::blocks::of_report(&collector.into_tracks(), style)))
    }
}

#[cfg(test)]
mod agreement;
#[cfg(test)]
mod layering;
#[cfg(test)]
mod testing;

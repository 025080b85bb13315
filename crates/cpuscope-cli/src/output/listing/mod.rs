//! The lists of `top` on a pipe, busiest first, and its recording of the machine.

pub mod entries;
mod machine;
mod readings;
mod table;

pub use entries::Grouping;
pub use machine::{MACHINE, MachineRecording};

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use cpuscope::Usage;

use super::Sink;
use crate::args::{Format, Output};
use crate::output::csv::CsvSink;
use crate::output::json::JsonSink;
use crate::output::raw::RawSink;
use table::Table;

/// A buffer that a sink shares with the listing. It ignores flushes, so a list is one write.
#[derive(Clone, Debug, Default)]
struct Batch(Rc<RefCell<Vec<u8>>>);

impl Write for Batch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Form {
    Text(Table),
    Readings(Box<dyn Sink>),
}

pub struct Listing {
    form: Form,
    grouping: Grouping,
    batch: Batch,
}

impl Listing {
    /// `most_rows` is for text.
    pub fn new(output: Output, grouping: Grouping, most_rows: usize) -> Listing {
        let batch = Batch::default();
        let form = match output.format.unwrap_or_default() {
            Format::Text => Form::Text(Table::new(grouping, most_rows)),
            Format::Raw => Form::Readings(Box::new(RawSink::new(batch.clone(), output.scale))),
            Format::Csv => Form::Readings(Box::new(CsvSink::new(batch.clone()))),
            Format::Json => Form::Readings(Box::new(JsonSink::new(batch.clone()))),
        };
        Listing { form, grouping, batch }
    }

    pub fn print(&mut self, everyone: &Usage, out: &mut impl Write) -> io::Result<()> {
        self.batch.0.borrow_mut().clear();
        match &mut self.form {
            Form::Text(table) => table.write(everyone, &mut self.batch.0.borrow_mut())?,
            Form::Readings(sink) => readings::write(everyone, self.grouping, sink.as_mut())?,
        }
        out.write_all(&self.batch.0.borrow())?;
        out.flush()
    }
}

//! The lists of `top` on a pipe, and its recording of the machine.

mod allowance;
mod readings;
mod recording;
pub mod style;
mod table;

pub use readings::ReadingLists;
pub use recording::{MACHINE, MachineRecording};
pub use table::TextLists;

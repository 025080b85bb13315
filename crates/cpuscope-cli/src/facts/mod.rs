//! What is true of a measurement, decided once for every output.
//!
//! The text, the screen and the pictures all ask this module how a figure is rounded and marked,
//! which state a thread's time belongs to, and whether a peak can be shown. So they agree.

mod figure;
pub mod machine;
mod memory;
mod rates;
mod recent;
mod rows;
mod states;
mod title;

pub use figure::{Figure, Mark, Unit};
pub use memory::{Memory, MemoryKind};
pub use rates::{
    Rates, capped, is_limit_far, peak_to_show, rate_of_reading, rate_of_row, wall_time,
};
pub use recent::{NOTHING_STANDS_OUT, RecentEvidence, Verdict};
pub use rows::{Breakdown, Folded, Smallest, main_wait, row_name, row_time};
pub use states::{ThreadState, ThreadStates};
pub use title::Title;

//! Texts for people, as blocks that can be written as plain text, Markdown or HTML.
//!
//! A builder decides what is said, and returns [`Block`]s with the answer first. A writer decides
//! nothing: it only lays them out and escapes them. So a new text is one builder, and a new format
//! is one writer. The builders are `reading`, `measured` and `tables`, and `report::blocks`.

mod blocks;
pub mod html;
mod job;
pub mod markdown;
mod measured;
pub mod reading;
pub mod runs;
mod style;
pub mod tables;
pub mod text;
mod why;

pub use blocks::{Block, Phrase, Subject, Table, Tone};
pub use measured::Measured;
pub use style::Style;

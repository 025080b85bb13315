//! Texts for people, as blocks that can be written as plain text, Markdown or HTML.
//!
//! A builder decides what is said, and returns [`Block`]s. A writer decides nothing: it only lays
//! them out and escapes them. So a new text is one builder, and a new format is one writer.

mod blocks;
pub mod html;
pub mod markdown;
pub mod text;

pub use blocks::{Block, Column, Phrase, Span, Subject, Table, TableRow, Tone};

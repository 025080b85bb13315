//! Reading recordings, and turning them into summaries and pictures.
//!
//! `lines` and `reader` turn bytes into lines, which `audit` checks against their summaries;
//! `collect` reduces them to one bounded track per target;
//! `text`, `html` and `svg` show the tracks, the last two by way of `chart`.

mod audit;
mod axis;
mod chart;
pub mod collect;
mod compare;
mod html;
mod lines;
pub mod picture;
mod png;
pub mod progress;
pub mod reader;
mod svg;
pub mod text;
pub mod timeline;

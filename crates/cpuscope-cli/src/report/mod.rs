//! Reading recordings, and turning them into summaries and pictures.
//!
//! `lines` and `reader` turn bytes into lines; `collect` boils those down to one bounded track per
//! target; `text`, `html` and `svg` show the tracks, the last two by way of `chart`.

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

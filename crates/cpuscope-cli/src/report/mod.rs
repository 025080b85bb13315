//! Reading recordings, and turning them into summaries, comparisons and pictures.
//!
//! `lines` and `reader` turn bytes into lines, which `audit` checks against their summaries.
//! `part` and `top_lists` choose and combine lines, and `collect` reduces them to one `track` for
//! each target, with its `timeline` and `spikes`. `compare` finds the differences between tracks.
//! `text` prints all that, and `html`, `svg` and `trace` show it by way of `chart`.

mod audit;
mod axis;
mod chart;
pub mod collect;
pub mod compare;
mod html;
mod lines;
mod marks;
pub mod part;
pub mod picture;
#[cfg(feature = "png")]
mod png;
pub mod progress;
mod ranking;
pub mod reader;
pub mod spikes;
mod svg;
mod table;
pub mod text;
pub mod timeline;
pub mod top_lists;
mod trace;
pub mod track;

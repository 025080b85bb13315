//! Reading recordings, and turning them into summaries, comparisons and pictures.
//!
//! `lines` and `reader` turn bytes into lines, which `audit` checks against their summaries.
//! `part` and `top_lists` choose and combine lines, and `collect` reduces them to one `track` for
//! each target, with its `timeline` and `spikes`. `compare` finds the differences between tracks.
//! `sizing` works out the settings of a container.
//! `blocks` says all that in words, and `html`, `svg` and `trace` draw it by way of `chart`.

mod audit;
mod axis;
pub mod blocks;
mod chart;
pub mod collect;
pub mod compare;
mod html;
mod lines;
mod names;
pub mod part;
pub mod picture;
#[cfg(feature = "png")]
mod png;
pub mod progress;
mod ranking;
pub mod reader;
pub mod sizing;
mod spike_finder;
mod spikes;
mod svg;
pub mod timeline;
pub mod top_lists;
mod trace;
pub mod track;

pub use audit::CUT_SHORT;

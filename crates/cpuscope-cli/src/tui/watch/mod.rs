//! The live view of `watch`.

mod axes;
mod band;
mod figures;
mod graph;
mod history;
mod layout;
mod live;
mod model;
mod page;
mod remarks;
mod settings;
mod tables;
mod targets;
#[cfg(test)]
mod tests;

pub use live::LiveView;
pub use settings::{Mode, Settings};
pub use targets::ViewTargets;
#[cfg(test)]
pub use tests::picture_of;

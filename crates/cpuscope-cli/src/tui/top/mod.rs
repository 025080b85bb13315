//! The live list of `top`.

mod list;
mod live;
mod model;
mod table;
#[cfg(test)]
mod tests;

pub use live::{TopOptions, TopView};
pub use model::TopModel;

//! What Linux and macOS share.

pub(super) mod child;
mod signals;
pub(super) mod stop;

//! What a container should get, going by a recording of what it is to hold.

mod advice;
mod cpu;
mod memory;
mod replay;
mod words;

pub use advice::{Advice, Sizer};
pub use words::blocks;

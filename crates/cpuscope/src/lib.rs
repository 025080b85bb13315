//! How much CPU is this process using?
#![allow(dead_code, unused_imports)]

mod decode;
mod doctor;
mod error;
mod model;
mod options;
mod sys;
#[cfg(test)]
mod testing;

pub use doctor::{Check, cpu_count, diagnose};
pub use error::{Error, ErrorKind};
pub use model::rows::Row;
pub use options::{By, Source};

//! The Prometheus endpoint. The sampling thread posts updates to a [`Board`], which keeps a
//! [`Tally`] of each target. The [`Server`], on a thread of its own, answers from the board.

mod board;
mod connections;
mod exposition;
mod http;
mod peak;
mod tally;

pub use board::Board;
pub use http::{Limits, Server};
pub use tally::Tally;

//! The full-screen views of `watch` and `top`.
//!
//! A [`worker`] thread samples into a model, which a view draws on the [`Screen`]. Only the
//! main thread writes to the terminal, and a worker never waits for it.

mod events;
mod parts;
mod screen;
mod theme;
pub mod top;
mod view;
pub mod watch;
pub mod worker;

pub use events::Events;
pub use screen::Screen;

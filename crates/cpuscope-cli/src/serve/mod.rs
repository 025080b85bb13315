//! The Prometheus endpoint. The sampling thread adds each round to the [`Metrics`], which hold the
//! [`TargetMetrics`] of each target. The [`Server`], on a thread of its own, answers from them.

mod connections;
mod exposition;
mod http;
mod metrics;
mod peak;
mod signals;
mod target;

pub use http::{ClientLimits, Server};
pub use metrics::Metrics;
pub use signals::exit_on_signals;
pub use target::TargetMetrics;

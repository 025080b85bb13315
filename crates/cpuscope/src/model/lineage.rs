//! placeholder
use std::{sync::Arc, time::Duration};
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TraceEvent {}

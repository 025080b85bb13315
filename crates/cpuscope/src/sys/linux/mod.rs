//! Linux.
pub(super) use super::unsupported::Unsupported as Linux;

//! The public types on the fake backend.

//! The scripted backend for tests.

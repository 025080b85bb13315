//! Bounded test loads that report their own CPU time.

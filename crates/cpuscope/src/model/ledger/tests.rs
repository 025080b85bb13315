//! The ledger against random histories.

//! The ledger of a tree.

//! A short stand-in for a row of a breakdown.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::record::Row;

/// Stands for a row's identity, so that steps hold no names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowId(u64);

impl RowId {
    pub fn of(row: &Row) -> RowId {
        let mut hasher = DefaultHasher::new();
        (row.kind(), &row.name, row.pid, row.tid).hash(&mut hasher);
        RowId(hasher.finish())
    }
}

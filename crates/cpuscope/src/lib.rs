//! How much CPU is this process using?

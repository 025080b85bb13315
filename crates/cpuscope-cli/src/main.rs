//! The `cpuscope` command.

fn main() {}

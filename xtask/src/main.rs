//! Generates the type table.
fn main() {}

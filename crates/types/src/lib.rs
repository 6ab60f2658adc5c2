//! Structs for the built-in kinds, generated from the type table.

//! The type table and custom resource schemas, as one type.

//! JSON, YAML and protobuf, to and from untyped values. Protobuf is driven by a schema; nothing here knows a kind.

mod error;
pub mod json;
mod limits;
mod locate;
pub mod protobuf;
mod tree;
pub mod yaml;

pub use error::{DecodeError, EncodeError};
pub use limits::{MAX_DEPTH, is_too_deep};
pub use tree::Parsed;

//! The verbs of the API: get, list and watch, and one write path for every kind.
//!
//! It knows no single kind, no admission plugin and no HTTP.

mod admission;
mod api;
mod connect_options;
mod draft;
mod read;
mod verbs;
mod write;

pub use admission::{Admission, Charges, Operation, Proposal};
pub use connect_options::ConnectOptions;
pub use draft::{Allowance, Drafter, StatusMetadata, prune};
pub use read::{Event, List, Watch};
pub use verbs::{Settings, Verbs};
pub use write::check_delete_preconditions;

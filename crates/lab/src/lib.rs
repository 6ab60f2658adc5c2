//! A test cluster's fault rules, its recording, and the reports that are made from that. It knows nothing of HTTP.
//!
//! Recording keeps the stored bytes and a few words for each request, and parses nothing. A report does the work.

pub mod fault;
pub mod record;
pub mod report;
mod resource_name;
pub mod secrets;

pub use resource_name::find_resource;

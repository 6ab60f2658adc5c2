//! Cluster IPs and node ports.
//!
//! The claims are records in the store, the same that Kubernetes keeps: an IPAddress for each address, and one bitmap
//! for the ports. They follow from a Service before and after a write, and commit with it, so none can leak.
//! On etcd, `leaks` cleans up after other servers.

mod addresses;
mod allocator;
mod leaks;
mod node_ports;
mod pool;
mod ranges;

pub use addresses::ClaimRepair;
pub use allocator::Allocator;
pub use leaks::{LeakRepair, ROUNDS_OF_GRACE};
pub use ranges::{PortRange, ServiceRanges};

//! What kelson itself reads and changes on the machine.

pub(crate) mod facts;
pub(crate) mod files;
mod footprint;
mod layout;
pub(crate) mod mounts;
pub(crate) mod network;
mod volumes;

pub(crate) use footprint::Footprint;
pub use layout::Layout;
pub(crate) use layout::{KUBELET_FOLDER, RUN_FOLDER};
pub use volumes::Volumes;

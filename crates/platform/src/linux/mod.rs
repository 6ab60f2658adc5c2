//! Linux.

mod default_route;
mod procfs;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::SocketAddr;
use std::path::PathBuf;

use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit, Signal};
use socket2::SockRef;
use tokio::net::unix::pipe;

pub use self::default_route::default_route_address;
pub use self::procfs::{cpu_time, own_usage};
pub(crate) use self::procfs::{listening_ports, processes_with_parents};

/// Whether a kubelet runs on this system.
pub const CAN_BE_NODE: bool = true;

/// It stays the same process even if the ID is used again.
pub struct ProcessHandle(OwnedFd);

impl ProcessHandle {
    pub fn open(id: Pid) -> io::Result<Self> {
        Ok(Self(process::pidfd_open(id, PidfdFlags::empty())?))
    }

    /// A process that has ended is no error.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        match process::pidfd_send_signal(&self.0, signal) {
            Err(Errno::SRCH) => Ok(()),
            sent => Ok(sent?),
        }
    }

    pub async fn ended(self) -> io::Result<()> {
        // The handle turns readable then. It is no pipe, but tokio has no other safe way to wait for a descriptor.
        pipe::Receiver::from_owned_fd_unchecked(self.0)?.readable().await
    }
}

/// From now on, a descendant that loses its parent becomes a child of this process.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// It is the running program even after its file was replaced.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Takes blocks for a file without making it longer. A file system that cannot do so is no error.
pub fn preallocate(file: &File, offset: u64, bytes: u64) -> io::Result<()> {
    match fallocate(file, FallocateFlags::KEEP_SIZE, offset, bytes) {
        Err(Errno::OPNOTSUPP) => Ok(()),
        outcome => Ok(outcome?),
    }
}

/// Bounds what the kernel holds unsent for a TCP socket.
pub fn limit_unsent(socket: &impl AsFd, bytes: u32) -> io::Result<()> {
    SockRef::from(socket).set_tcp_notsent_lowat(bytes)
}

/// Raises the soft limit as far as it goes.
pub fn raise_open_files() -> io::Result<()> {
    let files = process::getrlimit(Resource::Nofile);
    Ok(process::setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?)
}

/// A path, or `@` and a name in the abstract namespace.
pub fn unix_address(name: &OsStr) -> io::Result<SocketAddr> {
    match name.as_bytes() {
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
        _ => SocketAddr::from_pathname(name),
    }
}

//! What differs between Linux and macOS. Each has a module with the same names, and no other crate asks which it is on.

#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod system;
#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod system;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("kelson runs on Linux and macOS. On Windows, use WSL");

use std::collections::BTreeSet;

use rustix::process::Pid;

pub use self::system::{
    CAN_BE_NODE, ProcessHandle, adopt_orphans, cpu_time, default_route_address, limit_unsent, own_program, own_usage,
    preallocate, raise_open_files, unix_address,
};

/// What this process uses, as far as the system tells.
#[derive(Debug, Default)]
pub struct Usage {
    pub cpu_seconds: Option<f64>,
    pub resident_bytes: Option<f64>,
    pub virtual_bytes: Option<f64>,
    pub open_files: Option<f64>,
    pub max_open_files: Option<f64>,
    /// Since the epoch.
    pub start_seconds: Option<f64>,
}

/// One that ends meanwhile is left out.
pub fn descendants(ancestor: Pid) -> Vec<Pid> {
    let mut others = system::processes_with_parents();
    let (mut family, mut next) = (vec![ancestor], 0);
    while let Some(&member) = family.get(next) {
        family.extend(others.extract_if(.., |(_, parent)| *parent == member).map(|(child, _)| child));
        next += 1;
    }
    family.split_off(1)
}

/// The TCP ports on which the descendants listen.
pub fn listening_ports(ancestor: Pid) -> BTreeSet<u16> {
    system::listening_ports(&descendants(ancestor))
}

/// These hold on either system.
#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::process::Command;

    use rustix::process::{Signal, getpid};

    use super::*;

    #[tokio::test]
    async fn a_child_is_found_and_stopped() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let id = Pid::from_child(&child);
        assert!(descendants(getpid()).contains(&id));
        let handle = ProcessHandle::open(id).unwrap();
        handle.signal(Signal::TERM).unwrap();
        assert!(!child.wait().unwrap().success());
        handle.ended().await.unwrap();
        assert!(!descendants(getpid()).contains(&id));
    }

    #[test]
    fn a_port_is_found_while_it_listens() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        assert!(system::listening_ports(&[getpid()]).contains(&port));
        assert!(system::listening_ports(&[]).is_empty());
    }

    #[test]
    fn the_process_knows_its_use_of_the_processor() {
        assert!(own_usage().cpu_seconds.is_some());
    }
}

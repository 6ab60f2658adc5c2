//! macOS. `linux/mod.rs` says what each function is for, and docs/platforms.md what users notice.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rustix::io::Errno;
use rustix::process::{self, Pid, Resource, Rlimit, Signal};

use crate::Usage;

pub const CAN_BE_NODE: bool = false;
const END_POLL: Duration = Duration::from_millis(10);
/// `OPEN_MAX`. setrlimit(2) refuses a soft limit above it, though the hard one is infinite.
const MOST_OPEN_FILES: u64 = 10_240;

pub struct ProcessHandle(Pid);

impl ProcessHandle {
    pub fn open(id: Pid) -> io::Result<Self> {
        process::test_kill_process(id)?;
        Ok(Self(id))
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        match process::kill_process(self.0, signal) {
            Err(Errno::SRCH) => Ok(()),
            sent => Ok(sent?),
        }
    }

    pub async fn ended(self) -> io::Result<()> {
        while process::test_kill_process(self.0).is_ok() {
            kelson_clock::real::sleep(END_POLL).await;
        }
        Ok(())
    }
}

/// Orphans always go to launchd.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// APFS writes every change to new blocks, so those that a file holds would be of no use on a full disk.
pub fn preallocate(_: &File, _: u64, _: u64) -> io::Result<()> {
    Ok(())
}

/// socket2 has the option only for Linux. The socket's buffer is then the bound.
pub fn limit_unsent(_: &impl AsFd, _: u32) -> io::Result<()> {
    Ok(())
}

pub fn raise_open_files() -> io::Result<()> {
    let files = process::getrlimit(Resource::Nofile);
    let most = files.maximum.unwrap_or(u64::MAX).min(MOST_OPEN_FILES);
    Ok(process::setrlimit(Resource::Nofile, Rlimit { current: files.current.map(|now| now.max(most)), ..files })?)
}

pub fn unix_address(name: &OsStr) -> io::Result<SocketAddr> {
    SocketAddr::from_pathname(name)
}

/// Connecting a UDP socket picks a route and sends nothing. These addresses are for documentation, so only the default
/// route leads to them.
pub fn default_route_address(prefer_ipv6: bool) -> Option<IpAddr> {
    [prefer_ipv6, !prefer_ipv6].into_iter().find_map(|ipv6| {
        let (any, far): (IpAddr, IpAddr) = match ipv6 {
            true => (Ipv6Addr::UNSPECIFIED.into(), Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1).into()),
            false => (Ipv4Addr::UNSPECIFIED.into(), Ipv4Addr::new(203, 0, 113, 1).into()),
        };
        let socket = UdpSocket::bind((any, 0)).ok()?;
        socket.connect((far, 9)).ok()?;
        Some(socket.local_addr().ok()?.ip()).filter(|address| match address {
            IpAddr::V4(address) => !address.is_link_local(),
            IpAddr::V6(address) => !address.is_unicast_link_local(),
        })
    })
}

pub fn cpu_time() -> Duration {
    [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].into_iter().filter_map(cpu_time_of).sum()
}

pub fn own_usage() -> Usage {
    Usage {
        cpu_seconds: cpu_time_of(UsageWho::RUSAGE_SELF).map(|time| time.as_secs_f64()),
        max_open_files: process::getrlimit(Resource::Nofile).current.map(|files| files as f64),
        ..Usage::default()
    }
}

fn cpu_time_of(who: UsageWho) -> Option<Duration> {
    let usage = getrusage(who).ok()?;
    Some(Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().try_into().ok()?))
}

pub(crate) fn processes_with_parents() -> Vec<(Pid, Pid)> {
    let with_parent = |line: &str| {
        let mut ids = line.split_whitespace().map(|id| Pid::from_raw(id.parse().ok()?));
        Some((ids.next()??, ids.next()??))
    };
    output("/bin/ps", &["-A", "-o", "pid=", "-o", "ppid="]).lines().filter_map(with_parent).collect()
}

pub(crate) fn listening_ports(processes: &[Pid]) -> BTreeSet<u16> {
    if processes.is_empty() {
        return BTreeSet::new();
    }
    let ids: Vec<_> = processes.iter().map(Pid::to_string).collect();
    // Each socket is a line such as `n127.0.0.1:8080`.
    let listed = output("/usr/sbin/lsof", &["-nP", "-a", "-p", &ids.join(","), "-iTCP", "-sTCP:LISTEN", "-Fn"]);
    listed.lines().filter_map(|line| line.strip_prefix('n')?.rsplit(':').next()?.parse().ok()).collect()
}

fn output(program: &str, arguments: &[&str]) -> String {
    let printed = Command::new(program).args(arguments).output().map(|done| done.stdout).unwrap_or_default();
    String::from_utf8_lossy(&printed).into_owned()
}

//! What kind of machine this is.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::Path;

use anyhow::{Context, Result};

pub const RESOLV_CONF: &str = "/etc/resolv.conf";
const CAP_SYS_RESOURCE: u32 = 24;

/// Then systemd owns the cgroups, and the kubelet and the runtime must ask it for theirs.
pub fn runs_systemd() -> bool {
    Path::new("/run/systemd/system").exists()
}

/// The controllers that the kubelet needs, and does not have.
pub fn missing_cgroups() -> Vec<&'static str> {
    match fs::read_to_string("/sys/fs/cgroup/cgroup.controllers") {
        Ok(present) => {
            let needed = ["cpu", "cpuset", "memory", "pids"].into_iter();
            needed.filter(|name| !present.split_whitespace().any(|it| it == *name)).collect()
        }
        Err(_) => {
            let needed = ["cpu", "cpuacct", "cpuset", "memory", "pids"].into_iter();
            needed.filter(|name| !Path::new("/sys/fs/cgroup").join(name).join("cgroup.procs").exists()).collect()
        }
    }
}

pub fn has_apparmor() -> bool {
    fs::read_to_string("/sys/module/apparmor/parameters/enabled").is_ok_and(|text| text.starts_with('Y'))
}

/// Root in a container often may not.
pub fn may_lower_oom_scores() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let effective = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    effective.is_some_and(|capabilities| capabilities >> CAP_SYS_RESOURCE & 1 == 1)
}

pub fn host_name() -> Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/hostname").context("cannot read the host name")?.trim().to_lowercase())
}

/// For pods that use the machine's name servers. They cannot reach systemd's stub on its loopback address.
pub fn resolv_conf_for_pods() -> &'static str {
    const BEHIND_STUB: &str = "/run/systemd/resolve/resolv.conf";
    let Ok(text) = fs::read_to_string(RESOLV_CONF) else { return "" };
    let has_stub = kelson_dns::name_servers(&text).iter().any(|server| server.is_loopback());
    if has_stub && Path::new(BEHIND_STUB).exists() { BEHIND_STUB } else { RESOLV_CONF }
}

/// Each IPv4 address, with the name of its interface.
pub fn addresses() -> Result<Vec<(Ipv4Addr, String)>> {
    let interfaces = if_addrs::get_if_addrs().context("cannot list the machine's addresses")?;
    let with_name = |interface: if_addrs::Interface| match interface.addr {
        if_addrs::IfAddr::V4(address) => Some((address.ip, interface.name)),
        if_addrs::IfAddr::V6(_) => None,
    };
    Ok(interfaces.into_iter().filter_map(with_name).collect())
}

/// The machine's own address on the way to a server. No packet is sent.
pub async fn address_toward(url: &str) -> Option<Ipv4Addr> {
    let url: http::Uri = url.parse().ok()?;
    let server =
        tokio::net::lookup_host((url.host()?, url.port_u16().unwrap_or(443))).await.ok()?.find(SocketAddr::is_ipv4)?;
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
    let SocketAddr::V4(own) = socket.connect(server).and_then(|()| socket.local_addr()).ok()? else { return None };
    Some(*own.ip()).filter(|address| !address.is_loopback())
}

/// Of the interface that has this address.
pub fn mtu(address: Ipv4Addr) -> Result<u32> {
    let found = addresses()?.into_iter().find(|(own, _)| *own == address);
    let (_, label) = found.with_context(|| format!("{address} is no longer this machine's address"))?;
    let path = format!("/sys/class/net/{}/mtu", label.split(':').next().unwrap_or_default());
    Ok(fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?.trim().parse()?)
}

//! The pod network's share of the machine: kernel settings, firewall rules and routes. The CNI plugins do the rest.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result, bail};
use ipnet::Ipv4Net;
use kelson_controllers::real_nodes::agent::Routes;
use kelson_controllers::real_nodes::{DNS_PORT, KUBELET_PORT};
use serde_json::{Value, json};

use super::RUN_FOLDER;
use crate::cluster::{BuiltIn, Settings};
use crate::programs::{find, run, run_with_input};

pub const BRIDGE: &str = "kelson0";
/// The name of the CNI network, of the nftables table, and in the comments of iptables rules.
pub const NAME: &str = "kelson";
/// The file that configures the CNI plugins, and where runtimes look for it.
pub const FILE: &str = "10-kelson.conflist";
pub const USUAL_FOLDER: &str = "/etc/cni/net.d";
/// Marks kelson's routes. No routing daemon has registered it.
const PROTOCOL: &str = "107";
const BRIDGE_FILTER: &str = "/proc/sys/net/bridge/bridge-nf-call-iptables";
const FORWARDING: &str = "/proc/sys/net/ipv4/ip_forward";
const HOST_PORT_CHAINS: &str = "CNI-HOSTPORT-";

pub async fn set_up(settings: &Settings, address: Ipv4Addr) -> Result<()> {
    run_with_input("nft", &["-f", "-"], &ruleset(settings, address)).await?;
    if !settings.has(BuiltIn::PodNetwork) {
        return remove_pod_network().await;
    }
    // Without it, a Service's answer from a pod on the same bridge would keep the pod's address.
    if !Path::new(BRIDGE_FILTER).exists() {
        run("modprobe", &["br_netfilter"]).await.context("the kernel lacks the module br_netfilter")?;
    }
    for setting in [BRIDGE_FILTER, FORWARDING] {
        if !std::fs::read_to_string(setting).is_ok_and(|value| value.trim() == "1") {
            std::fs::write(setting, "1").with_context(|| format!("cannot set {setting}"))?;
        }
    }
    allow_forwarding(Some(settings.pod_range)).await
}

/// A firewall that is reloaded may flush every table.
pub async fn repair(settings: &Settings, address: Ipv4Addr) -> Result<()> {
    match run("nft", &["list", "table", "ip", NAME]).await {
        Ok(_) => Ok(()),
        Err(_) => set_up(settings, address).await,
    }
}

/// One transaction, so that no packet meets half of it.
fn ruleset(settings: &Settings, address: Ipv4Addr) -> String {
    let (pods, server, api_port) = (settings.pod_range, settings.api.ip(), settings.api.port());
    // The first translation of a connection is final. So no Service or host port can take these ports, which a node
    // needs in order to hear that the mistake has been put right.
    let keep_own_ports = format!(
        "ip daddr {{ {address}, {server} }} meta l4proto {{ tcp, udp }} \
         th dport {{ {api_port}, {KUBELET_PORT}, {DNS_PORT} }} dnat to ip daddr"
    );
    let mut chains = vec![
        ("own-ports-in", "nat hook prerouting priority -110", keep_own_ports.clone()),
        ("own-ports-out", "nat hook output priority -110", keep_own_ports),
        // The portmap plugin lets pods' packets be routed to loopback addresses, where programs expect no strangers.
        (
            "loopback",
            "filter hook input priority 0",
            "iif != lo ip daddr 127.0.0.0/8 ct state != { established, related } ct status & dnat == 0 drop".into(),
        ),
    ];
    if settings.has(BuiltIn::PodNetwork) {
        let rule = format!("ip saddr {pods} ip daddr != {pods} ip daddr != 224.0.0.0/4 masquerade fully-random");
        chains.push(("outward", "nat hook postrouting priority 110", rule));
    }
    let chains = chains.iter().map(|(name, hook, rule)| format!("chain {name} {{\ntype {hook};\n{rule}\n}}\n"));
    format!("{}table ip {NAME} {{\n{}}}\n", deletion("ip", NAME), chains.collect::<String>())
}

/// Adding it first makes this succeed whether or not the table exists.
fn deletion(family: &str, table: &str) -> String {
    format!("add table {family} {table}\ndelete table {family} {table}\n")
}

pub fn cni_config(own: Ipv4Net, mtu: u32) -> Value {
    let addresses = json!({"type": "host-local", "ranges": [[{"subnet": own.to_string()}]], "dataDir": format!("{RUN_FOLDER}/addresses")});
    json!({"cniVersion": "1.0.0", "name": NAME, "plugins": [
        {"type": "bridge", "bridge": BRIDGE, "mtu": mtu, "isDefaultGateway": true, "forceAddress": true,
         "hairpinMode": true, "ipam": addresses},
        {"type": "portmap", "capabilities": {"portMappings": true}},
    ]})
}

/// Makes kelson's routes these. One that cannot be made does not hold up the others.
pub async fn set_routes(wanted: &Routes) -> Result<()> {
    let listed: Vec<Value> = serde_json::from_str(&run("ip", &["-json", "route", "show", "table", "all"]).await?)?;
    let is_ours = |route: &&Value| route["protocol"] == PROTOCOL;
    let parse = |route: &Value| Some((route["dst"].as_str()?.parse().ok()?, route["gateway"].as_str()?.parse().ok()?));
    let present: Routes = listed.iter().filter(is_ours).filter_map(parse).collect();
    for (range, _) in present.iter().filter(|(range, gateway)| wanted.get(range) != Some(gateway)) {
        run("ip", &["route", "delete", &range.to_string(), "proto", PROTOCOL]).await?;
    }
    let mut failures = Vec::new();
    for (range, gateway) in wanted.iter().filter(|(range, gateway)| present.get(range) != Some(gateway)) {
        let added =
            run("ip", &["route", "add", &range.to_string(), "via", &gateway.to_string(), "proto", PROTOCOL]).await;
        failures.extend(added.err().map(|why| format!("{range} by {gateway} ({why})")));
    }
    if !failures.is_empty() {
        bail!("cannot route {}: the nodes must all be on one network", failures.join(", "));
    }
    Ok(())
}

/// Docker and some firewalls make iptables drop what is forwarded, which no rule in another table can undo.
async fn allow_forwarding(pods: Option<Ipv4Net>) -> Result<()> {
    let rule = |side| pods.map(|pods| format!("-A FORWARD {side} {pods} -m comment --comment {NAME} -j ACCEPT"));
    let wanted: Vec<_> = ["-s", "-d"].into_iter().filter_map(rule).collect();
    let listed = run("iptables", &["-w", "-S", "FORWARD"]).await?;
    let present: Vec<_> = listed.lines().filter(|line| line.contains(&format!("--comment {NAME} "))).collect();
    for stale in present.iter().filter(|rule| !wanted.iter().any(|it| it == *rule)) {
        iptables("filter", &stale.replacen("-A", "-D", 1)).await?;
    }
    for missing in wanted.iter().filter(|rule| !present.contains(&rule.as_str())) {
        iptables("filter", missing).await?;
    }
    Ok(())
}

async fn iptables(table: &str, line: &str) -> Result<()> {
    let words = shlex::split(line).with_context(|| format!("cannot read the iptables rule {line:?}"))?;
    let arguments: Vec<_> = ["-w", "-t", table].into_iter().chain(words.iter().map(String::as_str)).collect();
    run("iptables", &arguments).await.map(drop)
}

/// The rules that the portmap plugin shares among all its users.
async fn host_port_rules() -> Result<Vec<String>> {
    if find("iptables").is_none() {
        return Ok(Vec::new());
    }
    let listed = run("iptables", &["-w", "-t", "nat", "-S"]).await?;
    Ok(listed.lines().filter(|line| line.contains(HOST_PORT_CHAINS)).map(str::to_owned).collect())
}

pub async fn has_host_port_rules() -> Result<bool> {
    Ok(!host_port_rules().await?.is_empty())
}

/// Unless another program's containers use them now.
pub async fn remove_host_port_rules() -> Result<()> {
    let rules = host_port_rules().await?;
    if !rules.iter().any(|rule| rule.contains("-j CNI-DN-")) {
        // The chains are listed first, and can go only once nothing leads to them.
        for rule in rules.iter().rev() {
            let undoing = if rule.starts_with("-N") { "-X" } else { "-D" };
            iptables("nat", &format!("{undoing}{}", rule.get(2..).unwrap_or_default())).await?;
        }
    }
    Ok(())
}

/// Those of pods that outlive the pod network, and so are never handed back to the portmap plugin.
async fn remove_own_host_ports() -> Result<()> {
    let mark = format!(r#"dnat name: \"{NAME}\""#);
    for rule in host_port_rules().await?.iter().filter(|rule| rule.contains(&mark)) {
        iptables("nat", &rule.replacen("-A", "-D", 1)).await?;
        let chain = rule.rsplit(' ').next().unwrap_or_default();
        // A rule for another protocol may still lead there, and then the chain goes with that rule.
        iptables("nat", &format!("-F {chain}")).await?;
        let _ = iptables("nat", &format!("-X {chain}")).await;
    }
    Ok(())
}

async fn remove_pod_network() -> Result<()> {
    set_routes(&Routes::new()).await?;
    if find("iptables").is_some() {
        allow_forwarding(None).await?;
        remove_own_host_ports().await?;
    }
    if Path::new("/sys/class/net").join(BRIDGE).exists() {
        run("ip", &["link", "delete", BRIDGE]).await?;
    }
    Ok(())
}

pub async fn remove_proxy_rules() -> Result<()> {
    run_with_input("nft", &["-f", "-"], &(deletion("ip", "kube-proxy") + &deletion("ip6", "kube-proxy")))
        .await
        .map(drop)
}

pub async fn tear_down() -> Result<()> {
    remove_pod_network().await?;
    remove_proxy_rules().await?;
    run_with_input("nft", &["-f", "-"], &deletion("ip", NAME)).await.map(drop)
}

//! The check before the start. It changes nothing, and names all that is wrong at once.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kelson_controllers::real_nodes::{DNS_PORT, KUBELET_PORT};

use super::command::{find, is_program, run};
use super::runtime::Runtime;
use crate::cluster::BuiltIn;
use crate::machine::{Footprint, KUBELET_FOLDER, Layout, Volumes, facts, files, network};
use crate::{NodeOptions, Plans, Settings};

const CNI_FOLDERS: [&str; 4] = ["/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni", "/usr/local/lib/cni"];
const CNI_PLUGINS: [&str; 4] = ["bridge", "host-local", "loopback", "portmap"];
/// By Kubernetes' policy, a kubelet and kube-proxy may be this many minor versions behind the server.
const SKEW: u32 = 3;
const PROXY_PORTS: [u16; 2] = [10249, 10256];

/// The command that installs packages, for each package manager. A [`Packages`] follows this order.
const INSTALLERS: [&str; 4] = ["apt-get install", "dnf install", "pacman -S", "apk add"];
type Packages = [&'static str; 4];
const CNI_PACKAGES: Packages =
    ["containernetworking-plugins", "containernetworking-plugins", "cni-plugins", "cni-plugins"];

struct Tool {
    name: &'static str,
    /// The oldest version that will do.
    since: Option<[u32; 3]>,
    packages: Packages,
}

const fn tool(name: &'static str, since: Option<[u32; 3]>, package: &'static str) -> Tool {
    Tool { name, since, packages: [package; 4] }
}

pub(crate) struct Needs<'a> {
    pub options: &'a NodeOptions,
    pub layout: &'a Layout,
    pub plans: &'a Plans,
    pub address: Option<Ipv4Addr>,
}

pub(crate) struct Found {
    /// The folder of the CNI plugins.
    pub plugins: PathBuf,
    pub address: Ipv4Addr,
    /// Those of Kubernetes' own programs.
    versions: Vec<(&'static str, [u32; 3])>,
}

impl Found {
    pub fn check_skew(&self, settings: &Settings) -> Result<()> {
        let (mut problems, mut commands) = (Vec::new(), Vec::new());
        for (name, found) in &self.versions {
            let Some(problem) = skew_problem(name, *found, settings.minor) else { continue };
            problems.push(problem);
            commands.push(download_command(name, &settings.release));
        }
        report(&problems, &commands)
    }
}

pub(crate) async fn check(needs: &Needs<'_>) -> Result<Found> {
    let (tools, mut problems, mut packages) = (needs.tools(), Vec::new(), Vec::new());
    let proxy = needs.plans.has(BuiltIn::KubeProxy).then_some("kube-proxy");
    let (of_tools, of_kubernetes) = futures::join!(
        futures::future::join_all(tools.iter().map(Tool::problem)),
        futures::future::join_all(["kubelet"].into_iter().chain(proxy).map(async |name| (name, version(name).await))),
    );
    for (tool, problem) in tools.iter().zip(of_tools) {
        packages.extend(problem.is_some().then_some(tool.packages));
        problems.extend(problem);
    }
    let plugins = needs.plugin_folder().unwrap_or_else(|problem| {
        packages.push(CNI_PACKAGES);
        problems.push(problem);
        PathBuf::new()
    });
    let mut commands = Vec::from_iter(install_command(&packages));
    let mut versions = Vec::new();
    for (name, found) in of_kubernetes {
        versions.extend(found.iter().map(|found| (name, *found)));
        let Some(problem) = found.map_or_else(Some, |found| skew_problem(name, found, needs.plans.minor?)) else {
            continue;
        };
        commands.push(download_command(name, &needs.plans.release));
        problems.push(problem);
    }
    if !rustix::process::geteuid().is_root() {
        problems.insert(0, "a node needs root: run this with sudo".into());
    } else {
        problems.extend(needs.machine_problems().await?);
    }
    report(&problems, &commands)?;
    Ok(Found { plugins, versions, address: needs.address.context("the node has no address")? })
}

fn report(problems: &[String], commands: &[String]) -> Result<()> {
    let remedy =
        if commands.is_empty() { String::new() } else { format!("\nTo install them:\n  {}", commands.join("\n  ")) };
    ensure!(problems.is_empty(), "this machine cannot be a node yet:\n  - {}{remedy}", problems.join("\n  - "));
    Ok(())
}

impl Needs<'_> {
    fn tools(&self) -> Vec<Tool> {
        let (runs_runtime, has_network) =
            (self.options.container_runtime_endpoint.is_none(), self.plans.has(BuiltIn::PodNetwork));
        let ctr =
            Tool { name: "ctr", since: None, packages: ["containerd", "containerd", "containerd", "containerd-ctr"] };
        let tools = [
            (runs_runtime, tool("containerd", Some([1, 6, 0]), "containerd")),
            (runs_runtime, tool("containerd-shim-runc-v2", None, "containerd")),
            (runs_runtime, tool("runc", Some([1, 1, 0]), "runc")),
            (runs_runtime && facts::has_apparmor(), tool("apparmor_parser", None, "apparmor")),
            (!self.options.image_archive.is_empty(), ctr),
            (true, tool("nft", Some([1, 0, 1]), "nftables")),
            (has_network, tool("iptables", None, "iptables")),
            (true, Tool { name: "ip", since: None, packages: ["iproute2", "iproute", "iproute2", "iproute2"] }),
            (true, Tool { name: "mount", since: None, packages: ["mount", "util-linux", "util-linux", "util-linux"] }),
        ];
        tools.into_iter().filter_map(|(is_needed, tool)| is_needed.then_some(tool)).collect()
    }

    /// With another pod network, its installer puts the plugins where they usually are.
    fn plugin_folder(&self) -> Result<PathBuf, String> {
        let folders =
            self.options.cni_bin_dir.clone().map_or_else(|| CNI_FOLDERS.map(PathBuf::from).into(), |it| vec![it]);
        let is_complete = |folder: &&PathBuf| CNI_PLUGINS.iter().all(|plugin| is_program(&folder.join(plugin)));
        let found = folders.iter().find(|folder| !self.plans.has(BuiltIn::PodNetwork) || is_complete(folder));
        found.and_then(|folder| std::path::absolute(folder).ok()).ok_or_else(|| {
            let folders: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
            format!(
                "the CNI plugins {} are not in {}; --cni-bin-dir names their folder",
                CNI_PLUGINS.join(", "),
                folders.join(" or ")
            )
        })
    }

    async fn machine_problems(&self) -> Result<Vec<String>> {
        let mut problems = self.address_problems()?;
        if let missing @ [_, ..] = &facts::missing_cgroups()[..] {
            problems.push(format!(
                "the cgroup controllers {} are off: turn them on in the kernel's command line",
                missing.join(", ")
            ));
        }
        if let Some(socket) = &self.options.container_runtime_endpoint {
            problems.extend(Runtime::connect(socket).await.err().map(|why| format!("{why:#}")));
        }
        let unreadable =
            |file: &PathBuf| Some(format!("cannot read {}: {}", file.display(), std::fs::File::open(file).err()?));
        problems.extend(self.options.image_archive.iter().filter_map(unreadable));
        match Footprint::load(self.layout)?.filter(|_| self.layout.has_run()) {
            Some(earlier) if earlier.runtime != self.options.container_runtime_endpoint => problems.push(format!(
                "this node's pods are in the runtime at {}: to change the runtime, run `kelson node reset` first",
                earlier.runtime_socket().display()
            )),
            Some(_) => {}
            None => problems.extend(self.occupants()?),
        }
        Ok(problems)
    }

    fn address_problems(&self) -> Result<Vec<String>> {
        let addresses = facts::addresses()?;
        let mut problems = Vec::new();
        match self.address.filter(|address| !address.is_loopback()) {
            Some(address) if addresses.iter().any(|(own, _)| *own == address) => {}
            Some(address) => problems.push(format!("{address} is not this machine's: pass its own as --node-ip")),
            None => problems.push("it needs an IPv4 address other than loopback: pass one as --node-ip".into()),
        }
        for (address, interface) in addresses.iter().filter(|(_, interface)| interface != network::BRIDGE) {
            let Some(ranges) = self.plans.ranges.filter(|_| self.plans.has(BuiltIn::PodNetwork)) else { break };
            let clashes = [(ranges.pods, "--cluster-cidr"), (ranges.services, "--service-cluster-ip-range")];
            for (range, flag) in clashes.into_iter().filter(|(range, _)| range.contains(address)) {
                problems.push(format!("{interface} has the address {address}, in the cluster's range {range}: give the server another {flag}"));
            }
        }
        Ok(problems)
    }

    /// What shows that something else uses what a new node would take.
    fn occupants(&self) -> Result<Vec<String>> {
        let has_more = |folder: &Path, allowed: &[&str]| {
            let is_foreign =
                |name: &String| !name.starts_with('.') && name != "lost+found" && !allowed.contains(&name.as_str());
            anyhow::Ok(files::list(folder)?.iter().flatten().any(is_foreign))
        };
        let mut problems = Vec::new();
        if !self.layout.has_node()
            && has_more(&self.layout.folder, &[Volumes::FOLDERS[0], Volumes::FOLDERS[1], "kelson.lock"])?
        {
            problems
                .push(format!("{} holds other files: pass a new or empty --node-dir", self.layout.folder.display()));
        }
        if has_more(Path::new(KUBELET_FOLDER), &[])? {
            problems.push(format!(
                "{KUBELET_FOLDER} holds another kubelet's data: remove that node first, or if it is kelson's, pass its --node-dir"
            ));
        }
        if self.options.container_runtime_endpoint.is_some() && self.plans.has(BuiltIn::PodNetwork) {
            let folder = self.options.cni_conf_dir.as_deref().unwrap_or(network::USUAL_FOLDER.as_ref());
            let is_config = |name: &str| [".conf", ".conflist", ".json"].iter().any(|suffix| name.ends_with(suffix));
            // A runtime takes the first by name.
            let earlier =
                files::list(folder)?.into_iter().flatten().filter(|it| is_config(it) && **it < *network::FILE);
            problems.extend(earlier.map(|name| {
                format!("the runtime would use the network in {}: move that file away", folder.join(name).display())
            }));
        }
        let proxy_ports = PROXY_PORTS.into_iter().filter(|_| self.plans.has(BuiltIn::KubeProxy));
        let ports =
            [KUBELET_PORT].into_iter().chain(proxy_ports).chain(self.plans.has(BuiltIn::Dns).then_some(DNS_PORT));
        let taken = ports.filter(|port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).is_err());
        problems.extend(taken.map(|port| format!("port {port} is in use: stop what listens there")));
        Ok(problems)
    }
}

impl Tool {
    async fn problem(&self) -> Option<String> {
        let Some(since) = self.since else {
            return find(self.name).is_none().then(|| format!("{} is missing", self.name));
        };
        let too_old =
            |found| format!("{} is version {}, and must be {} or later", self.name, dotted(found), dotted(since));
        version(self.name).await.map_or_else(Some, |found| (found < since).then(|| too_old(found)))
    }
}

async fn version(name: &str) -> Result<[u32; 3], String> {
    find(name).ok_or_else(|| format!("{name} is missing"))?;
    let printed = run(name, &["--version"]).await.map_err(|why| format!("{why:#}"))?;
    version_in(&printed).ok_or_else(|| format!("{name} --version prints no version, but {:?}", printed.trim()))
}

fn version_in(text: &str) -> Option<[u32; 3]> {
    text.split_whitespace().find_map(|word| {
        let mut numbers = word.trim_start_matches('v').split(|it: char| !it.is_ascii_digit()).map(|it| it.parse().ok());
        Some([numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)])
    })
}

fn dotted([major, minor, patch]: [u32; 3]) -> String {
    format!("{major}.{minor}.{patch}")
}

fn skew_problem(name: &str, found: [u32; 3], server: u32) -> Option<String> {
    let oldest = server.saturating_sub(SKEW);
    let is_supported = found[0] == 1 && (oldest..=server).contains(&found[1]);
    (!is_supported).then(|| {
        format!("{name} is version {}, and a cluster of 1.{server} takes 1.{oldest} to 1.{server}", dotted(found))
    })
}

fn install_command(packages: &[Packages]) -> Option<String> {
    let is_here = |installer: &&str| installer.split(' ').next().and_then(find).is_some();
    let manager = INSTALLERS.iter().position(is_here).unwrap_or(0);
    let mut names: Vec<_> = packages.iter().map(|names| names[manager]).collect();
    names.dedup();
    (!names.is_empty()).then(|| format!("sudo {} {}", INSTALLERS[manager], names.join(" ")))
}

fn download_command(name: &str, release: &str) -> String {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    format!(
        "curl -fLO https://dl.k8s.io/release/v{release}/bin/linux/{architecture}/{name} && sudo install {name} /usr/local/bin/"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_programs_way_of_printing_its_version_is_read() {
        let cases = [
            ("Kubernetes v1.34.3\n", Some([1, 34, 3])),
            ("Kubernetes v1.38.0-rc.0", Some([1, 38, 0])),
            ("containerd github.com/containerd/containerd 1.6.20~ds1 1.6.20~ds1-1", Some([1, 6, 20])),
            ("containerd github.com/containerd/containerd/v2 v2.1.4 75cb2b7", Some([2, 1, 4])),
            ("runc version 1.1.5+ds1\nspec: 1.0.2-dev", Some([1, 1, 5])),
            ("nftables v1.0.6 (Lester Gooch #5)", Some([1, 0, 6])),
            ("unknown", None),
        ];
        for (printed, expected) in cases {
            assert_eq!(version_in(printed), expected, "{printed}");
        }
    }

    #[test]
    fn a_kubelet_may_be_three_versions_behind_and_none_ahead() {
        for (minor, is_supported) in [(33, false), (34, true), (37, true), (38, false)] {
            assert_eq!(skew_problem("kubelet", [1, minor, 0], 37).is_none(), is_supported, "{minor}");
        }
    }
}

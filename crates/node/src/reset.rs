//! Removes from the machine what kelson and its programs made there.
//!
//! Each step can be taken twice, and the footprint goes last, so a reset that fails can be run again.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use kelson_clock::real;
use serde_json::json;

use crate::machine::{Footprint, KUBELET_FOLDER, RUN_FOLDER, facts, files, mounts, network};
use crate::programs::runtime::Runtime;
use crate::programs::{run, stop_leftover};
use crate::session::{Session, containerd_config, run_containerd};
use crate::{Layout, Volumes};

const RUNTIME_PATIENCE: Duration = Duration::from_secs(60);
const CNI_RESULTS: &str = "/var/lib/cni/results";
const CGROUPS: &str = "/sys/fs/cgroup";

/// Also deletes these volumes, and tells whether there was a node. The caller holds the lock of the node's folder.
pub async fn reset(layout: &Layout, volumes: &[String]) -> Result<bool> {
    let footprint = Footprint::load(layout)?;
    if let Some(footprint) = &footprint {
        futures::future::try_join_all(Session::PROGRAMS.map(stop_leftover)).await?;
        if layout.has_run() {
            remove_pods(layout, footprint).await.context("cannot remove the pods")?;
            network::tear_down().await.context("cannot remove the network")?;
            if !footprint.had_host_port_rules {
                network::remove_host_port_rules().await?;
            }
            remove_cgroups().await;
            remove_outside_files(footprint).await?;
        }
        unmount_within(&layout.containerd()).await?;
        let own = [layout.containerd(), layout.config(), layout.credentials(), layout.logs(), layout.footprint()];
        own.iter().try_for_each(|path| files::remove(path))?;
    }
    volumes.iter().try_for_each(|name| Volumes::new(layout).discard(name))?;
    Volumes::FOLDERS.iter().for_each(|name| remove_if_empty(&layout.folder.join(name)));
    Ok(footprint.is_some())
}

async fn remove_pods(layout: &Layout, footprint: &Footprint) -> Result<()> {
    if let Some(socket) = &footprint.runtime {
        let own = files::list(&Path::new(KUBELET_FOLDER).join("pods"))?.unwrap_or_default();
        return Runtime::connect(socket).await?.remove_pods(|uid| own.iter().any(|it| it == uid)).await;
    }
    if !containerd_config(layout).exists() {
        return Ok(());
    }
    let mut removed = remove_own_pods(layout).await;
    if removed.is_err() {
        // containerd ends no pod without the consent of a network, which may be gone or may need the cluster.
        replace_network(layout)?;
        removed = remove_own_pods(layout).await;
    }
    // A kubelet that never ran has no pods, and a containerd that cannot start must not stand in the way of a reset.
    removed.or_else(|error| if Path::new(KUBELET_FOLDER).join("pods").exists() { Err(error) } else { Ok(()) })
}

async fn remove_own_pods(layout: &Layout) -> Result<()> {
    let (containerd, socket) = (run_containerd(layout)?, Layout::runtime_socket());
    let removed = tokio::select! {
        runtime = real::timeout(RUNTIME_PATIENCE, Runtime::wait_for(&socket)) => match runtime {
            Ok(runtime) => runtime.remove_pods(|_| true).await,
            Err(_) => Runtime::connect(&socket).await.map(drop),
        },
        failure = containerd.failure() => Err(failure),
    };
    containerd.stop().await;
    removed
}

/// Gives containerd a network that has nothing to undo. A pod's links go with its namespace.
fn replace_network(layout: &Layout) -> Result<()> {
    let (folder, path) = (layout.config().join("no-network"), containerd_config(layout));
    let nothing = json!({"cniVersion": "1.0.0", "name": "none", "plugins": [{"type": "loopback"}]});
    files::write(&folder.join(network::FILE), &nothing.to_string())?;
    let (config, setting) =
        (files::read(&path)?.unwrap_or_default(), format!("conf_dir = {}", serde_json::to_string(&folder)?));
    let lines = config.lines().map(|line| if line.starts_with("conf_dir = ") { &setting } else { line });
    files::write(&path, &Vec::from_iter(lines).join("\n"))
}

async fn remove_outside_files(footprint: &Footprint) -> Result<()> {
    let is_ours = |name: &String| name.starts_with(&format!("{}-", network::NAME));
    let results = files::list(Path::new(CNI_RESULTS))?.into_iter().flatten().filter(is_ours);
    let mut paths = footprint.additions()?;
    paths.extend(
        results
            .map(|name| Path::new(CNI_RESULTS).join(name))
            .chain([RUN_FOLDER.into()])
            .chain(footprint.network_file.clone()),
    );
    for path in paths {
        // A pod's volumes are mounted here, and their data is not kelson's to delete.
        unmount_within(&path).await?;
        files::remove(&path)?;
    }
    // The kubelet mounts its folder on itself, if that is needed to share mounts with containers.
    if footprint.absent().iter().any(|folder| folder == Path::new(KUBELET_FOLDER))
        && mounts::is_on_itself(Path::new(KUBELET_FOLDER))?
    {
        run("umount", &[KUBELET_FOLDER]).await?;
    }
    footprint.absent().iter().for_each(|folder| remove_if_empty(folder));
    Ok(())
}

/// Unmounting one may take others along, so the table is read again each time.
async fn unmount_within(folder: &Path) -> Result<()> {
    if folder.is_symlink() {
        return Ok(());
    }
    for _ in 0..mounts::within(folder)?.len() {
        let Some(latest) = mounts::within(folder)?.into_iter().next() else { break };
        run("umount", &[OsStr::new("--"), latest.as_os_str()]).await?;
    }
    Ok(())
}

/// The kernel removes no cgroup that has a process.
async fn remove_cgroups() {
    if facts::runs_systemd() {
        // It fails if there is no such slice.
        let _ = run("systemctl", &["stop", "kubepods.slice"]).await;
    }
    let hierarchies = files::list(Path::new(CGROUPS)).ok().flatten().unwrap_or_default();
    for hierarchy in hierarchies.iter().map(|name| Path::new(CGROUPS).join(name)).chain([CGROUPS.into()]) {
        for root in ["kubepods", "kubepods.slice"] {
            let tree = walkdir::WalkDir::new(hierarchy.join(root)).contents_first(true).into_iter().flatten();
            tree.filter(|entry| entry.file_type().is_dir()).for_each(|cgroup| remove_if_empty(cgroup.path()));
        }
    }
}

fn remove_if_empty(folder: &Path) {
    let _ = std::fs::remove_dir(folder);
}

//! `kelson envtest`: a folder of the programs that controller-runtime's envtest starts.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::process::shell_word;
use crate::private_file;

#[derive(clap::Args)]
pub(super) struct Envtest {
    /// Print shell exports, for `eval`; they win even over a Makefile that sets KUBEBUILDER_ASSETS
    #[arg(long)]
    env: bool,

    /// The folder to fill [default: one in the user's cache folder]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

impl Envtest {
    pub(super) fn run(self) -> Result<ExitCode> {
        let kelson = std::env::current_exe().context("cannot find kelson's own file")?;
        let folder = std::path::absolute(self.dir.map_or_else(|| default_folder(&kelson), Ok)?)?;
        private_file::create_folder(&folder)?;

        let mut exports = vec![("KUBEBUILDER_ASSETS", folder.clone())];
        exports.push(("TEST_ASSET_KUBE_APISERVER", link(&folder, "kube-apiserver", &kelson)?));
        exports.push(("TEST_ASSET_ETCD", link(&folder, "etcd", &kelson)?));
        if let Some(kubectl) = find_kubectl(&folder) {
            exports.push(("TEST_ASSET_KUBECTL", link(&folder, "kubectl", &kubectl)?));
        }

        let mut out = std::io::stdout();
        if self.env {
            for (name, path) in exports {
                writeln!(out, "export {name}={}", shell_word(&path)?)?;
            }
        } else {
            writeln!(out, "{}", folder.display())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Each copy of kelson has its own folder, so that one never replaces another under a running suite.
fn default_folder(kelson: &Path) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("this user has no home folder: pass --dir")?;
    let mut hasher = DefaultHasher::new();
    kelson.hash(&mut hasher);
    Ok(cache.join(format!("kelson/envtest/{:016x}", hasher.finish())))
}

fn link(folder: &Path, name: &str, target: &Path) -> Result<PathBuf> {
    let path = folder.join(name);
    ensure!(path.is_symlink() || !path.exists(), "{} is in the way: remove it, or pass another --dir", path.display());
    if path.read_link().ok().as_deref() != Some(target) {
        // Suites that start at the same moment must each find a whole link.
        let link = tempfile::Builder::new().make_in(folder, |link| symlink(target, link));
        link.and_then(|link| Ok(link.persist(&path)?)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(path)
}

/// The first kubectl on the PATH, other than the link in `folder` itself.
fn find_kubectl(folder: &Path) -> Option<PathBuf> {
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let own = folder.canonicalize().ok();
    std::env::split_paths(&std::env::var_os("PATH")?)
        .filter_map(|entry| entry.canonicalize().ok().filter(|entry| Some(entry) != own.as_ref()))
        .map(|entry| entry.join("kubectl"))
        .find(is_program)
}

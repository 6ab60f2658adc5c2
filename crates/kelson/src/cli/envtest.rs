//! `kelson envtest`: a folder of the programs that controller-runtime's envtest starts.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use kelson_table::Version;

use super::logging::announce;
use super::process::shell_word;
use crate::options::{AskedVersion, VersionFlag};
use crate::private_file;

/// Beside the links, it names the version that they start.
const VERSION_FILE: &str = "kelson-kubernetes-version";
/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(clap::Args)]
#[command(mut_arg("kubernetes_version", |flag| flag.help(
    "The version of Kubernetes that the folder starts [default: $KELSON_KUBERNETES_VERSION, or the default one]"
)))]
pub(super) struct Envtest {
    /// Print shell exports, for `eval`; they win even over a Makefile that sets KUBEBUILDER_ASSETS
    #[arg(long)]
    env: bool,

    /// The folder to fill [default: one in the user's cache folder]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,

    #[command(flatten)]
    version: VersionFlag,
}

impl Envtest {
    pub(super) fn run(self) -> Result<ExitCode> {
        let kelson = std::env::current_exe().context("cannot find kelson's own file")?;
        let asked = self.version.asked()?;
        asked.as_ref().and_then(AskedVersion::notice).inspect(|notice| announce(tracing::Level::WARN, notice));
        let version = asked.map(|asked| asked.version);
        let folder = std::path::absolute(self.dir.map_or_else(|| default_folder(&kelson, version), Ok)?)?;
        private_file::create_folder(&folder)?;

        let mut exports = vec![("KUBEBUILDER_ASSETS", folder.clone())];
        exports.push(("TEST_ASSET_KUBE_APISERVER", link(&folder, "kube-apiserver", &kelson)?));
        exports.push(("TEST_ASSET_ETCD", link(&folder, "etcd", &kelson)?));
        if let Some(kubectl) = find_program("kubectl".as_ref(), Some(&folder)) {
            exports.push(("TEST_ASSET_KUBECTL", link(&folder, "kubectl", &kubectl)?));
        }

        pin(&folder.join(VERSION_FILE), version)?;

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

/// Each copy of kelson has its own folder for each version, so that one never replaces another under a running suite.
fn default_folder(kelson: &Path, version: Option<Version>) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("this user has no home folder: pass --dir")?;
    let mut hasher = DefaultHasher::new();
    kelson.hash(&mut hasher);
    let suffix = version.map(|version| format!("-{version}")).unwrap_or_default();
    Ok(cache.join(format!("kelson/envtest/{:016x}{suffix}", hasher.finish())))
}

fn pin(file: &Path, version: Option<Version>) -> Result<()> {
    match version {
        Some(version) => private_file::write_unsynced(file, &format!("{version}\n")),
        None => match std::fs::remove_file(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", file.display())),
        },
    }
}

/// The version of the folder that `program` is in, or that its links lead through. It is this process's first argument.
pub(super) fn pinned_version(program: &Path) -> Result<Option<AskedVersion>> {
    let is_bare_name = program.parent() == Some(Path::new(""));
    let start = if is_bare_name { find_program(program, None) } else { Some(program.to_owned()) };
    let links = std::iter::successors(start, |link| Some(link.parent()?.join(link.read_link().ok()?)));
    let mut files = links.take(MAX_LINKS).map(|link| link.with_file_name(VERSION_FILE));
    let read = |file: &Path| anyhow::Ok(std::fs::read_to_string(file)?.parse()?);
    let found = files.find(|file| file.exists());
    found.map(|file| read(&file).with_context(|| format!("cannot use {}", file.display()))).transpose()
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

/// The first program of this name on the PATH, other than in the folder `except`.
fn find_program(name: &Path, except: Option<&Path>) -> Option<PathBuf> {
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let except = except.and_then(|folder| folder.canonicalize().ok());
    std::env::split_paths(&std::env::var_os("PATH")?)
        .filter_map(|entry| entry.canonicalize().ok().filter(|entry| Some(entry) != except.as_ref()))
        .map(|entry| entry.join(name))
        .find(is_program)
}

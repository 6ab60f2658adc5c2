//! Files and folders that only their owner may read.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result};
use kelson_store::Draft;

/// Creates `folder` and its missing parents. One that exists keeps its permissions.
pub(crate) fn create_folder(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create the folder {}", folder.display()))
}

/// The file's text, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Replaces the file in one step, so that neither a reader nor a crash finds half of it.
///
/// A power cut may still undo the step, until [`sync_folder`].
pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    replace(path, stage(path, text).and_then(synced))
}

/// Like [`write`], but a power cut may leave the file blank. For what can be made again.
pub(crate) fn write_unsynced(path: &Path, text: &str) -> Result<()> {
    replace(path, stage(path, text))
}

/// Replaces files of `folder` in the order given, permanently. They wait for the disk together, not in turn.
pub(crate) fn write_all(folder: &Path, files: &[(String, String)]) -> Result<()> {
    std::thread::scope(|scope| {
        let mut syncing = Vec::new();
        for (name, text) in files {
            let path = folder.join(name);
            let staged = stage(&path, text);
            syncing.push((path, std::thread::Builder::new().spawn_scoped(scope, || staged.and_then(synced))));
        }
        syncing.into_iter().try_for_each(|(path, thread)| {
            replace(&path, thread.and_then(|thread| thread.join().unwrap_or(Err(io::ErrorKind::Other.into()))))
        })
    })?;
    sync_folder(folder)
}

/// Under sudo, a file in one of the user's own folders becomes that user's, who could otherwise not read it.
pub(crate) fn hand_to_sudo_user(path: &Path) -> Result<()> {
    let id = |name| std::env::var(name).ok()?.parse::<u32>().ok();
    let Some(user) = id("SUDO_UID").filter(|_| rustix::process::geteuid().is_root()) else { return Ok(()) };
    let folder = std::path::absolute(path)?.parent().and_then(|folder| folder.metadata().ok());
    if folder.is_some_and(|folder| folder.uid() == user) {
        let handed = std::os::unix::fs::lchown(path, Some(user), id("SUDO_GID"));
        handed.with_context(|| format!("cannot give {} to the user who ran sudo", path.display()))?;
    }
    Ok(())
}

/// A temporary file beside `path` that holds `text`.
fn stage(path: &Path, text: &str) -> io::Result<Draft> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_folder(folder).map_err(|error| io::Error::other(format!("{error:#}")))?;
    let file = Draft::new_in(folder)?;
    file.file().write_all(text.as_bytes())?;
    Ok(file)
}

fn synced(file: Draft) -> io::Result<Draft> {
    file.file().sync_all().map(|()| file)
}

fn replace(path: &Path, staged: io::Result<Draft>) -> Result<()> {
    let replaced = staged.and_then(|file| file.rename(path));
    replaced.with_context(|| format!("cannot write {}", path.display()))
}

/// Makes every earlier [`write`] in `folder` permanent.
pub(crate) fn sync_folder(folder: &Path) -> Result<()> {
    Draft::sync_folder(folder).with_context(|| format!("cannot write {}", folder.display()))
}

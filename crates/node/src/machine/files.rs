//! Reading and writing files, with errors that name them. What is made here is for root alone.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::mounts;

pub fn create_folder(folder: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .with_context(|| format!("cannot create {}", folder.display()))
}

pub fn read(path: &Path) -> Result<Option<String>> {
    unless_missing(fs::read_to_string(path)).with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces the file in one step, and permanently, unless it holds this text already.
pub fn write(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == text.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(Path::new("/"));
    create_folder(folder)?;
    let replace = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        File::open(folder)?.sync_all()
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// The names in a folder, in order, or nothing if there is no such folder.
pub fn list(folder: &Path) -> Result<Option<Vec<String>>> {
    let names = fs::read_dir(folder).and_then(|entries| {
        let mut names =
            entries.map(|it| Ok(it?.file_name().to_string_lossy().into_owned())).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    });
    unless_missing(names).with_context(|| format!("cannot list {}", folder.display()))
}

/// Removes a file, a link or a whole folder. It follows no link, and refuses a folder in which anything is mounted.
pub fn remove(path: &Path) -> Result<()> {
    let context = || format!("cannot remove {}", path.display());
    let Some(found) = unless_missing(path.symlink_metadata()).with_context(context)? else { return Ok(()) };
    if !found.is_dir() {
        return fs::remove_file(path).with_context(context);
    }
    if let Some(mount) = mounts::within(path)?.first() {
        anyhow::bail!("{}: something is mounted at {}", context(), mount.display());
    }
    fs::remove_dir_all(path).with_context(context)
}

pub fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

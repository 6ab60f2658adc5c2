//! What can be asked of an open store's files without waiting for its writer.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use super::paths::Paths;

pub(crate) struct FileHealth {
    /// Each file's name, and the device and inode that it had at the start.
    files: Vec<(PathBuf, (u64, u64))>,
    is_full: AtomicBool,
}

impl FileHealth {
    pub(super) fn of(paths: &Paths) -> io::Result<Self> {
        let files = paths.all().into_iter().map(|path| Ok((path.to_owned(), identity(path)?)));
        Ok(Self { files: files.collect::<io::Result<_>>()?, is_full: false.into() })
    }

    /// Writes to a file that has lost its name succeed, and yet the next start cannot find them.
    pub fn problem(&self) -> Option<String> {
        let (path, _) = self.files.iter().find(|(path, known)| identity(path).ok() != Some(*known))?;
        Some(format!(
            "{} was removed or replaced while kelson ran; put it back, or save a snapshot now and restore that",
            path.display()
        ))
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    pub(super) fn set_full(&self, is_full: bool) {
        match (self.is_full.swap(is_full, Ordering::Relaxed), is_full) {
            (false, true) => tracing::error!("the disk is full: reads and deletions go on, and other writes fail"),
            (true, false) => tracing::warn!("the disk has room again"),
            _ => {}
        }
    }
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

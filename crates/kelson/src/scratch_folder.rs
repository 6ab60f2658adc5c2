//! A private folder among the temporary files, which not even a kill leaves behind for good.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

const PREFIX: &str = "kelson-";
/// Made once the folder is locked. It tells these folders from a user's own.
const MARKER: &str = ".kelson-scratch";

/// The folder goes when its maker lets go or, if it is shared, when the process that shares it does.
pub(crate) struct ScratchFolder {
    path: PathBuf,
    /// The system releases it when the process ends, however it ends.
    lock: File,
    /// A killed maker may still hold its lock for a moment, so the sharer does not ask.
    is_sharer: bool,
}

impl ScratchFolder {
    pub(crate) fn new() -> io::Result<Self> {
        // There may be many temporary files to look through, and no start should wait for that.
        static SWEPT: Once = Once::new();
        SWEPT.call_once(|| drop(tokio::task::spawn_blocking(|| sweep(&std::env::temp_dir()))));
        Self::new_in(&std::env::temp_dir())
    }

    fn new_in(parent: &Path) -> io::Result<Self> {
        let owner_only = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(owner_only).tempdir_in(parent)?;
        let lock = File::open(&folder)?;
        lock.lock_shared()?;
        File::create(folder.path().join(MARKER))?;
        Ok(Self { path: folder.keep(), lock, is_sharer: false })
    }

    /// Holds a folder that another process made and still holds. Any other folder gives `None`.
    #[cfg(feature = "cli")]
    pub(crate) fn share(path: &Path) -> io::Result<Option<Self>> {
        if !path.join(MARKER).exists() {
            return Ok(None);
        }
        let lock = File::open(path)?;
        lock.lock_shared()?;
        Ok(Some(Self { path: path.to_owned(), lock, is_sharer: true }))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        if self.is_sharer || (self.lock.unlock().is_ok() && self.lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

/// This user's scratch folders in `parent`.
pub(crate) fn list(parent: &Path) -> impl Iterator<Item = PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let ours = fs::read_dir(parent).into_iter().flatten().flatten().filter(move |entry| {
        is_named_so(&entry.path())
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
            && entry.path().join(MARKER).exists()
    });
    ours.map(|entry| entry.path())
}

pub(crate) fn is_named_so(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
}

/// Removes those that no process holds.
fn sweep(parent: &Path) {
    for path in list(parent).filter(|path| File::open(path).is_ok_and(|folder| folder.try_lock().is_ok())) {
        let _ = fs::remove_dir_all(path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_are_swept_away() {
        let parent = tempfile::tempdir().unwrap();
        let in_use = ScratchFolder::new_in(parent.path()).unwrap();
        let [abandoned, unmarked] = ["a", "b"].map(|name| parent.path().join(format!("{PREFIX}{name}")));
        [&abandoned, &unmarked].into_iter().try_for_each(fs::create_dir).unwrap();
        fs::write(abandoned.join(MARKER), "").and_then(|()| fs::write(unmarked.join("kubeconfig"), "")).unwrap();
        sweep(parent.path());
        assert_eq!([in_use.path(), &abandoned, &unmarked].map(Path::exists), [true, false, true]);
    }

    #[cfg(feature = "cli")]
    #[test]
    fn a_shared_folder_lasts_until_both_let_go() {
        let parent = tempfile::tempdir().unwrap();
        assert!(ScratchFolder::share(parent.path()).unwrap().is_none());
        let first = ScratchFolder::new_in(parent.path()).unwrap();
        let second = ScratchFolder::share(first.path()).unwrap().unwrap();
        let path = first.path().to_owned();
        drop(first);
        assert!(path.exists());
        drop(second);
        assert!(!path.exists());
    }
}

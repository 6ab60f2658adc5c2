//! A private folder among the temporary files, which not even a kill leaves behind for good.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Once;

use tempfile::TempDir;

const PREFIX: &str = "kelson-";
/// Made once the folder is locked. It tells these folders from a user's own.
const MARKER: &str = ".kelson-scratch";

pub(crate) struct ScratchFolder {
    folder: TempDir,
    /// The system releases it when the process ends, however it ends.
    _lock: File,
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
        Ok(Self { folder, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes this user's folders that no process holds.
fn sweep(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_abandoned = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
            && entry.path().join(MARKER).exists()
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok());
        if is_abandoned {
            let _ = fs::remove_dir_all(entry.path());
        }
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
}

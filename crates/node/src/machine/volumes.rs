//! The folders of local volumes.
//!
//! A folder's path follows from its volume's name, and never from the volume's spec. Out of the pods' reach, a record
//! holds the UID of the volume that it was made for, and no other volume can have it deleted.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Layout, files};

#[derive(Clone)]
pub struct Volumes {
    pub folder: PathBuf,
    records: PathBuf,
}

impl Volumes {
    pub(crate) const FOLDERS: [&str; 2] = ["volumes", "volume-records"];

    pub fn new(layout: &Layout) -> Self {
        let [folder, records] = Self::FOLDERS.map(|name| layout.folder.join(name));
        Self { folder, records }
    }

    /// The names of those that kelson made.
    pub fn list(&self) -> Result<Vec<String>> {
        Ok(files::list(&self.records)?.into_iter().flatten().filter(|name| self.paths(name).is_ok()).collect())
    }

    /// A folder that exists is left as it is, and stays whose it was.
    pub(crate) fn make(&self, name: &str, uid: &str) -> Result<()> {
        let (folder, record) = self.paths(name)?;
        if files::unless_missing(folder.symlink_metadata())?.is_some() {
            return Ok(());
        }
        // The draft comes before the record, so a record with no folder at all shows that data has gone missing.
        let draft = self.folder.join(format!(".{name}"));
        let is_lost = record.exists() && !draft.exists();
        ensure!(!is_lost, "{} is missing: bring it back, or create it to go on without its data", folder.display());
        files::create_folder(&draft)?;
        // A pod may run as any user. The folder above keeps the machine's own users out.
        let opened = fs::set_permissions(&draft, Permissions::from_mode(0o777));
        let context = || format!("cannot create {}", folder.display());
        opened.and_then(|()| File::open(&self.folder)?.sync_all()).with_context(context)?;
        files::write(&record, uid)?;
        fs::rename(&draft, &folder).with_context(context)
    }

    pub(crate) fn delete(&self, name: &str, uid: &str) -> Result<()> {
        let (folder, record) = self.paths(name)?;
        let is_own = files::read(&record)?.map_or_else(|| !folder.exists(), |owner| owner == uid);
        ensure!(is_own, "{} was not made for this volume, so it stays", folder.display());
        self.discard(name)
    }

    /// Whichever volume it was made for.
    pub(crate) fn discard(&self, name: &str) -> Result<()> {
        let (folder, record) = self.paths(name)?;
        files::remove(&folder).and_then(|()| files::remove(&record))
    }

    fn paths(&self, name: &str) -> Result<(PathBuf, PathBuf)> {
        let is_plain =
            name.starts_with("pvc-") && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        ensure!(is_plain, "{name:?} is not the name of a volume that kelson made");
        Ok((self.folder.join(name), self.records.join(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn volumes() -> (tempfile::TempDir, Volumes) {
        let scratch = tempfile::tempdir().unwrap();
        let volumes = Volumes::new(&Layout::new(scratch.path().into()));
        (scratch, volumes)
    }

    #[test]
    fn only_the_volume_that_a_folder_was_made_for_deletes_it() {
        let (_scratch, volumes) = volumes();
        let (folder, foreign) = (volumes.folder.join("pvc-1"), volumes.folder.join("pvc-2"));
        volumes.make("pvc-1", "real").unwrap();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o777);
        fs::create_dir(&foreign).unwrap();
        for name in ["pvc-1", "pvc-2"] {
            volumes.make(name, "forged").unwrap();
            assert!(volumes.delete(name, "forged").is_err(), "{name}");
        }
        assert!(folder.exists());
        for _ in 0..2 {
            volumes.delete("pvc-1", "real").unwrap();
        }
        assert!(!folder.exists() && foreign.exists() && volumes.list().unwrap().is_empty());
    }

    #[test]
    fn a_lost_folder_is_not_replaced_by_an_empty_one() {
        let (_scratch, volumes) = volumes();
        volumes.make("pvc-1", "a").unwrap();
        fs::rename(volumes.folder.join("pvc-1"), volumes.folder.join(".pvc-1")).unwrap();
        volumes.make("pvc-1", "a").expect("a creation that was cut short is finished");
        fs::remove_dir(volumes.folder.join("pvc-1")).unwrap();
        assert!(volumes.make("pvc-1", "a").unwrap_err().to_string().contains("is missing"));
    }

    #[test]
    fn neither_a_name_nor_a_link_leads_outside() {
        let (scratch, volumes) = volumes();
        for name in ["", "..", "pvc-1/../..", "pvc-..", "/etc", "other"] {
            assert!(volumes.make(name, "a").is_err() && volumes.delete(name, "a").is_err(), "{name}");
        }
        let outside = scratch.path().join("outside/file");
        files::write(&outside, "kept").unwrap();
        volumes.make("pvc-1", "a").unwrap();
        std::os::unix::fs::symlink(outside.parent().unwrap(), volumes.folder.join("pvc-1/link")).unwrap();
        volumes.delete("pvc-1", "a").unwrap();
        assert!(outside.exists());
    }
}

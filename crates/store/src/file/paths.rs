//! The files of one store, who owns them, and the lock on them.

use std::{
    ffi::OsStr,
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
};

use rustix::{fs::OFlags, process::geteuid};

use super::fault::Fault;
use crate::Draft;

const KEPT: &str = ".replaced";

#[derive(Clone)]
pub(super) struct Paths {
    pub database: PathBuf,
    /// SQLite's write-ahead log.
    pub log: PathBuf,
    pub mark: PathBuf,
    /// Holds the reserve while the store is closed.
    pub reserve: PathBuf,
}

pub(super) struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough: a process that another thread is starting holds a copy of the file until it executes.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Paths {
    /// The files of the store at `database`. SQLite puts its log beside the file that a link leads to.
    pub fn of(database: &Path) -> io::Result<Self> {
        if database.is_symlink() { Self::named(&database.canonicalize()?) } else { Self::named(database) }
    }

    /// The names that a new store at `database` takes. It replaces a link, and not what that leads to.
    pub fn named(database: &Path) -> io::Result<Self> {
        let database = std::path::absolute(database)?;
        let beside = |suffix| sibling(&database, suffix);
        Ok(Self { log: beside("-wal"), mark: beside("-mark"), reserve: beside("-reserve"), database })
    }

    pub fn folder(&self) -> &Path {
        self.database.parent().unwrap_or(Path::new("/"))
    }

    /// The files that hold data or vouch for it.
    pub fn all(&self) -> [&Path; 3] {
        [&self.database, &self.log, &self.mark]
    }

    pub fn sync_folder(&self) -> io::Result<()> {
        Draft::sync_folder(self.folder())
    }

    /// Keeps a second server out. The system releases the lock when the process ends, however it ends. If the lock's
    /// file is removed, SQLite's own lock on the database still holds.
    pub fn lock(&self) -> Result<Lock, Fault> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.folder())?;
        let file = self.create(&sibling(&self.database, ".lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Lock(file)),
            Err(TryLockError::WouldBlock) => Err(Fault::InUse),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Opens or creates a private file in the folder. Root must not follow the links of its owner.
    pub fn create(&self, path: &Path) -> io::Result<File> {
        let no_follow = OFlags::NOFOLLOW.bits().cast_signed();
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .custom_flags(no_follow)
            .open(path)?;
        self.give_to_owner(&file).map(|()| file)
    }

    /// A file that root makes must serve the folder's owner. SQLite gives its log the database's owner and mode.
    pub fn give_to_owner(&self, file: &File) -> io::Result<()> {
        if !geteuid().is_root() {
            return Ok(());
        }
        let (folder, found) = (fs::metadata(self.folder())?, file.metadata()?);
        if found.uid() == 0 && folder.uid() != 0 && found.nlink() == 1 {
            fchown(file, Some(folder.uid()), Some(folder.gid()))?;
        }
        Ok(())
    }

    /// The stores that a restore or a salvage has set aside.
    pub fn kept(&self) -> io::Result<Vec<Self>> {
        let first = sibling(&self.database, KEPT);
        let is_kept = |path: &PathBuf| {
            let is_number = |text: &OsStr| text.to_str().is_some_and(|text| text.parse::<u32>().is_ok());
            *path == first || (path.with_extension("") == first && path.extension().is_some_and(is_number))
        };
        let paths = fs::read_dir(self.folder())?.flatten().map(|entry| entry.path());
        paths.filter(is_kept).map(|path| Self::of(&path)).collect()
    }

    /// A name to set this store aside under, which no earlier one has.
    pub fn next_kept(&self) -> io::Result<Self> {
        let mut kept = Self::named(&sibling(&self.database, KEPT))?;
        let mut number = 1;
        while kept.all().iter().any(|path| path.exists()) {
            number += 1;
            kept = Self::named(&sibling(&self.database, &format!("{KEPT}.{number}")))?;
        }
        Ok(kept)
    }

    /// Removes the scratch files of interrupted work, which may hold copies of objects.
    pub fn sweep(&self) {
        Draft::sweep(self.folder());
        // A folder of format 1 has them under these names.
        for suffix in [".new", ".restoring", ".restoring-wal"] {
            let _ = fs::remove_file(sibling(&self.database, suffix));
        }
        for entry in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            let is_scratch = entry.file_name().to_string_lossy().starts_with("snapshot-")
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && entry.path().join("copy.lock").exists();
            if is_scratch {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}

pub(super) fn remove_if_there(path: &Path) -> io::Result<()> {
    if_there(fs::remove_file(path)).map(drop)
}

/// Turns the error for a missing file into `None`.
pub(super) fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

//! Disk space that is claimed ahead, so that deletions still work when the disk is full.
//!
//! A deletion needs room in the log, and the log can be reused only once the database has room for what it holds. So
//! both files have blocks allocated past their ends, where no other program can take them. An ordinary write is let in
//! only if it leaves that reserve whole. Pages that deletions free count as room, so writes then resume.

use std::{
    fs::{File, Metadata},
    io,
    os::unix::fs::MetadataExt,
};

use super::{
    database::Database,
    fault::Fault,
    paths::{Paths, remove_if_there},
};

/// Room for one batch that ends in an object of the largest size.
const LOG_BYTES: u64 = 3 << 20;
/// Room for what deleting adds to objects before they go, such as a deletion timestamp.
const DATABASE_BYTES: u64 = 1 << 20;
/// Claiming this much more at a time spares most writes the system call.
const STEP_BYTES: u64 = 1 << 20;

/// Closing any handle on the database releases SQLite's lock on it, so this must outlive the connection.
pub(super) struct Reserve {
    database: File,
    log: File,
    /// An estimate of [`Database::bytes_in_use`] that errs upwards, unless that is yet to be measured.
    in_use: Option<u64>,
}

impl Reserve {
    pub fn open(paths: &Paths) -> io::Result<Self> {
        let open = |path| File::options().write(true).open(path);
        Ok(Self { database: open(&paths.database)?, log: open(&paths.log)?, in_use: None })
    }

    /// Claims room for `bytes` more, on top of the reserve.
    pub fn claim(&mut self, database: &Database, bytes: u64) -> Result<(), Fault> {
        allocate(&self.log, &self.log.metadata()?, LOG_BYTES)?;
        // A checkpoint cuts the file to its length, which gives up the blocks past its end.
        let file = self.database.metadata()?;
        let needed = |in_use| in_use + bytes + DATABASE_BYTES;
        let in_use = match self.in_use.filter(|&estimate| needed(estimate) <= allocated(&file)) {
            Some(estimate) => estimate,
            None => {
                let in_use = database.bytes_in_use()?;
                if needed(in_use) > allocated(&file) {
                    allocate(&self.database, &file, needed(in_use) + STEP_BYTES)
                        .or_else(|_| allocate(&self.database, &file, needed(in_use)))?;
                }
                in_use
            }
        };
        self.in_use = Some(in_use + bytes);
        Ok(())
    }
}

/// Keeps the reserve for the next start, as far as there is room: a closed store has no log to hold it.
pub(super) fn park(paths: &Paths) -> io::Result<()> {
    let file = paths.create(&paths.reserve)?;
    [LOG_BYTES, LOG_BYTES + DATABASE_BYTES].into_iter().try_for_each(|bytes| allocate(&file, &file.metadata()?, bytes))
}

pub(super) fn unpark(paths: &Paths) -> io::Result<()> {
    remove_if_there(&paths.reserve)
}

fn allocate(file: &File, now: &Metadata, bytes: u64) -> io::Result<()> {
    if allocated(now) >= bytes {
        return Ok(());
    }
    // Where nothing can be allocated there is no reserve, and writes find out for themselves that the disk is full.
    kelson_platform::preallocate(file, now.len(), bytes - now.len())
}

fn allocated(file: &Metadata) -> u64 {
    file.len().max(file.blocks() * 512)
}

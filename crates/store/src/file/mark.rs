//! The high-water mark: the summary as of the last answered write, in a file of its own.
//!
//! SQLite takes a damaged or missing log for one that was never finished, and silently opens an earlier state. Only a
//! record outside the log can tell the two apart. It is written after the log's `fsync` and before the answer, so it is
//! never ahead of a sound log. Its own `fsync` follows a moment later, which spares every write a second wait.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
};

use super::{
    fault::Fault,
    paths::{Paths, if_there},
    summary::Summary,
};

/// There are two copies, in different sectors, because a power cut may tear one.
const SECOND_COPY: usize = 512;

pub(super) fn read(paths: &Paths) -> io::Result<Option<Summary>> {
    let bytes = if_there(fs::read(&paths.mark))?.unwrap_or_default();
    let copy = |start: usize| Summary::from_bytes(bytes.get(start..start + Summary::BYTES)?);
    Ok([copy(0), copy(SECOND_COPY)].into_iter().flatten().max_by_key(|summary| summary.revision))
}

pub(super) fn write(file: &File, summary: Summary) -> io::Result<()> {
    let mut bytes = summary.to_bytes();
    bytes.resize(SECOND_COPY, 0);
    bytes.extend_from_within(..Summary::BYTES);
    file.write_all_at(&bytes, 0)
}

pub(super) fn write_durably(file: &File, summary: Summary) -> io::Result<()> {
    write(file, summary).and_then(|()| file.sync_data())
}

/// Fails unless a database with this summary has every write that was answered.
pub(super) fn check(paths: &Paths, mark: Option<Summary>, found: Summary) -> Result<(), Fault> {
    match mark {
        Some(mark) if mark.revision > found.revision => Err(Fault::Corrupt(format!(
            "it ends at revision {}, but writes up to {} were answered, so it or its log {} has lost some",
            found.revision,
            mark.revision,
            paths.log.display()
        ))),
        None if found.is_open => Err(Fault::Corrupt(format!(
            "it was not closed, and {}, which tells whether it is whole, is missing or damaged",
            paths.mark.display()
        ))),
        _ => Ok(()),
    }
}

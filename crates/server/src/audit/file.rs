//! The audit log's file, and the older ones beside it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use kelson_clock::Clock;

/// `audit.log` is kept as `audit-TIME.log`, which is what log shippers expect of Kubernetes.
const TIME_FORMAT: &str = "%Y-%m-%dT%H-%M-%S%.3f";

#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    pub max_bytes: u64,
    pub max_backups: Option<usize>,
    pub max_age: Option<Duration>,
}

/// Each write is one whole event, which lands in one file or not at all.
pub struct AuditFile {
    path: PathBuf,
    file: File,
    rotation: Rotation,
    /// Its own, so that moving a cluster's clock deletes none of the machine's files.
    clock: Clock,
}

impl AuditFile {
    pub fn open(path: &Path, rotation: Rotation) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let log = Self { file: append_to(&path)?, path, rotation, clock: Clock::real() };
        log.prune();
        Ok(log)
    }

    fn rotate(&mut self) -> io::Result<()> {
        let (prefix, suffix) = self.backup_affixes();
        let name =
            |time: Timestamp| self.path.with_file_name(format!("{prefix}{}{suffix}", time.strftime(TIME_FORMAT)));
        let mut time = self.clock.now();
        while name(time).exists() {
            time += SignedDuration::from_millis(1);
        }
        // The file may have been moved away already, by someone else or by an attempt that got no further.
        fs::rename(&self.path, name(time))
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        self.file = append_to(&self.path)?;
        self.prune();
        Ok(())
    }

    fn backup_affixes(&self) -> (String, String) {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        (format!("{stem}-"), self.path.extension().map(|it| format!(".{}", it.to_string_lossy())).unwrap_or_default())
    }

    fn prune(&self) {
        let (Rotation { max_backups, max_age, .. }, (prefix, suffix)) = (self.rotation, self.backup_affixes());
        let dated = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let time = DateTime::strptime(TIME_FORMAT, name.strip_prefix(&prefix)?.strip_suffix(&suffix)?).ok()?;
            Some((TimeZone::UTC.to_timestamp(time).ok()?, entry.path()))
        };
        let entries = self.path.parent().and_then(|folder| fs::read_dir(folder).ok());
        let mut backups: Vec<_> = entries.into_iter().flatten().flatten().filter_map(dated).collect();
        backups.sort();
        for (newer, (time, path)) in backups.iter().rev().enumerate() {
            let age = Duration::try_from(self.clock.now().duration_since(*time)).unwrap_or_default();
            if (max_backups.is_some_and(|most| newer >= most) || max_age.is_some_and(|most| age > most))
                && let Err(error) = fs::remove_file(path)
            {
                tracing::warn!(%error, path = %path.display(), "cannot remove an old audit log");
            }
        }
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

impl Write for AuditFile {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        // Asked each time, since another program may truncate the file. A pipe or a device has no length.
        let mut length = self.file.metadata()?.len();
        if length > 0 && length.saturating_add(event.len() as u64) > self.rotation.max_bytes {
            self.rotate()?;
            length = 0;
        }
        // Half a line would spoil the next one too.
        self.file.write_all(event).inspect_err(|_| drop(self.file.set_len(length)))?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_full_file_is_set_aside_and_only_its_own_old_backups_go() {
        let day = Duration::from_secs(24 * 3600);
        let cases = [
            (None, None, "ancient 0 1 2 3 4 5 foreign 6"),
            (Some(2), None, "2 3 4 5 foreign 6"),
            (None, Some(day), "0 1 2 3 4 5 foreign 6"),
        ];
        for (max_backups, max_age, expected) in cases {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("audit-2001-01-01T00-00-00.000.log"), "ancient ").unwrap();
            fs::write(folder.path().join("audit-notes.log"), "foreign ").unwrap();
            let path = folder.path().join("audit.log");
            let mut log = AuditFile::open(&path, Rotation { max_bytes: 5, max_backups, max_age }).unwrap();
            (0..7).for_each(|event| log.write_all(format!("{event} ").as_bytes()).unwrap());

            let mut files: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
            files.sort();
            let kept: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
            assert_eq!(kept.trim(), expected);
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
}

//! Creating, locking and recognising the SQLite file.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::{OpenError, Revision};

/// The format that this version writes. It is kept in SQLite's `user_version`.
const FORMAT: i64 = 1;
/// "kels", kept in SQLite's `application_id`.
const APPLICATION_ID: i64 = 0x6b65_6c73;

/// A row's id is its revision. Puts therefore append, and no index is needed: the cache knows each key's revision.
/// The store's revision is the greater of the last row's and `last_deletion`'s.
const TABLES: &str = "
    CREATE TABLE objects (
        revision INTEGER PRIMARY KEY,
        prefix TEXT NOT NULL,
        key TEXT NOT NULL,
        api_version TEXT NOT NULL,
        expires_at INTEGER,
        checksum INTEGER NOT NULL,
        json BLOB NOT NULL
    ) STRICT;
    CREATE TABLE last_deletion (revision INTEGER NOT NULL) STRICT;";

/// Why opening failed, before the file's name is attached.
pub(super) enum Fault {
    InUse,
    NewerFormat(i64),
    Corrupt(String),
    Sealed { key: String, cause: String },
    Io(String),
}

impl Fault {
    pub fn at(self, path: &Path) -> OpenError {
        let path = path.to_owned();
        match self {
            Self::InUse => OpenError::InUse { path },
            Self::NewerFormat(found) => OpenError::NewerFormat { path, found, supported: FORMAT },
            Self::Corrupt(cause) => OpenError::Corrupt { path, cause },
            Self::Sealed { key, cause } => OpenError::Sealed { path, key, cause },
            Self::Io(cause) => OpenError::Io { path, cause },
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error.to_string())
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::InUse,
            // Without a code of its own, the fault is a missing table or a value of the wrong type.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                Self::Corrupt(error.to_string())
            }
            Some(_) => Self::Io(error.to_string()),
        }
    }
}

/// Takes the lock that keeps a second server out. The system releases it when the process ends, however it ends.
pub(super) fn lock(path: &Path) -> Result<File, Fault> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder(path))?;
    let file = create_private(&sibling(path, ".lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Fault::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Opens the file, which is created if it is missing. The caller holds the lock.
pub(super) fn connect(path: &Path) -> Result<Connection, Fault> {
    match fs::metadata(path) {
        // SQLite would take this for a new database, and discard its log.
        Ok(metadata) if metadata.len() == 0 => return Err(Fault::Corrupt("it is empty".into())),
        Ok(_) => {}
        Err(error) if error.kind() == io::ErrorKind::NotFound => create(path)?,
        Err(error) => return Err(error.into()),
    }
    let connection = open_exclusively(path)?;
    let header = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    match (header("application_id")?, header("user_version")?) {
        (APPLICATION_ID, FORMAT) => {}
        (APPLICATION_ID, found) if found > FORMAT => return Err(Fault::NewerFormat(found)),
        _ => return Err(Fault::Corrupt("it is not a kelson store".into())),
    }
    connection.execute_batch(
        "PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA cache_size = -1024;
         PRAGMA journal_size_limit = 8388608;",
    )?;
    Ok(connection)
}

/// Builds the file under another name, so that a file at `path` is always a whole store.
fn create(path: &Path) -> Result<(), Fault> {
    if sibling(path, "-wal").try_exists()? {
        return Err(Fault::Corrupt("it is missing, though its write-ahead log is there".into()));
    }
    let draft = sibling(path, ".new");
    let file = create_private(&draft)?;
    let connection = open_exclusively(&draft)?;
    connection.execute_batch(&format!(
        "PRAGMA page_size = 4096;
         PRAGMA synchronous = OFF;
         PRAGMA journal_mode = OFF;
         BEGIN;
         PRAGMA application_id = {APPLICATION_ID};
         PRAGMA user_version = {FORMAT};
         {TABLES}
         INSERT INTO last_deletion VALUES ({first});
         COMMIT;
         PRAGMA journal_mode = WAL;",
        first = Revision::FIRST,
    ))?;
    connection.close().map_err(|(_, error)| error)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    Ok(File::open(folder(path))?.sync_all()?)
}

/// An exclusive connection takes no file lock per transaction, and needs no shared-memory file.
fn open_exclusively(path: &Path) -> rusqlite::Result<Connection> {
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.execute_batch("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE;")?;
    Ok(connection)
}

/// SQLite gives its log the database's permissions.
pub(super) fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

pub(super) fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

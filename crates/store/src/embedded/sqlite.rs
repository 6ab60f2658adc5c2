//! The journal in SQLite: one row for each stored object.

use std::{collections::HashSet, fs::File, path::Path, sync::Arc};

use rusqlite::{Connection, ErrorCode, Row, params};

use super::{
    Journal,
    sqlite_file::{self, Fault},
};
use crate::{
    Body, Change, ChangeKind, Error, Key, Object, OpenError, Revision,
    cache::{ShelfId, State},
};

pub(crate) struct Sqlite {
    connection: Connection,
    /// Whether the last append failed.
    in_doubt: bool,
    /// Declared after the connection, so that it is released after it.
    _lock: File,
}

impl Sqlite {
    /// Opens or creates the file, and returns what it holds.
    pub fn open(path: &Path) -> Result<(Self, State), OpenError> {
        let open = || {
            let lock = sqlite_file::lock(path)?;
            let journal = Self { connection: sqlite_file::connect(path)?, in_doubt: false, _lock: lock };
            let state = journal.load()?;
            Ok((journal, state))
        };
        open().map_err(|fault: Fault| fault.at(path))
    }

    fn revision(&self) -> rusqlite::Result<Revision> {
        let query = "SELECT max(revision, ifnull((SELECT max(revision) FROM objects), 0)) FROM last_deletion";
        self.connection.query_one(query, [], |row| row.get(0)).map(|revision: i64| Revision(revision.cast_unsigned()))
    }

    fn load(&self) -> Result<State, Fault> {
        let mut state = State::new(self.revision()?);
        let mut api_versions = HashSet::new();
        let query = "SELECT revision, prefix, key, api_version, expires_at, checksum, json FROM objects";
        let mut statement = self.connection.prepare(query)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let id = state.id(text(row, 1)?);
            let object = Arc::new(read_object(row, &mut api_versions)?);
            if row.get::<_, u32>(5)? != checksum(&id, &object) {
                return Err(Fault::Corrupt(format!("{:?} in {:?} fails its checksum", object.key(), id.prefix)));
            }
            if let Some(twin) = state.shelf_mut(&id).objects.insert(object) {
                return Err(Fault::Corrupt(format!("{:?} in {:?} is stored twice", twin.key(), id.prefix)));
            }
        }
        Ok(state)
    }

    fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.connection.prepare_cached(sql)?.execute([]).map(drop)
    }

    /// Opens a transaction and writes the rows into it.
    fn stage(&self, changes: &[(ShelfId, Change)]) -> rusqlite::Result<()> {
        self.execute("BEGIN")?;
        let mut delete = self.connection.prepare_cached("DELETE FROM objects WHERE revision = ?")?;
        let mut insert = self.connection.prepare_cached("INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?)")?;
        for (id, change) in changes {
            if let Some(previous) = &change.previous {
                delete.execute([previous.revision().0.cast_signed()])?;
            }
            if let Some(object) = change.stored() {
                insert.execute(params![
                    object.revision().0.cast_signed(),
                    &*id.prefix,
                    object.key().as_str(),
                    object.body().api_version(),
                    object.expires_at().map(u64::cast_signed),
                    checksum(id, object),
                    object.body().json(),
                ])?;
            }
        }
        // A put's own row records the revision, which saves most commits a page.
        if let Some((_, last)) = changes.last().filter(|(_, change)| change.kind == ChangeKind::Deleted) {
            let mut record = self.connection.prepare_cached("UPDATE last_deletion SET revision = ?")?;
            record.execute([last.revision.0.cast_signed()])?;
        }
        Ok(())
    }

    /// After a failure, makes sure that the file is where the cache thinks it is.
    fn recover(&self, expected: Revision) -> Result<(), Error> {
        if !self.connection.is_autocommit() {
            self.execute("ROLLBACK").map_err(not_stored)?;
        }
        if self.revision().map_err(not_stored)? != expected {
            return Err(Error::Unavailable("a write that failed has reached the data file; restart kelson".into()));
        }
        Ok(())
    }
}

impl Journal for Sqlite {
    fn append(&mut self, changes: &[(ShelfId, Change)]) -> Result<(), Error> {
        if self.in_doubt
            && let Some((_, first)) = changes.first()
        {
            self.recover(first.revision.previous())?;
        }
        self.in_doubt = true;
        self.stage(changes).map_err(not_stored)?;
        self.execute("COMMIT").map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => not_stored(error),
            // If only the fsync failed, the log holds a whole transaction, which a restart would find.
            _ => Error::OutcomeUnknown(error.to_string()),
        })?;
        self.in_doubt = false;
        Ok(())
    }
}

fn not_stored(error: rusqlite::Error) -> Error {
    Error::Unavailable(error.to_string())
}

fn text<'a>(row: &'a Row, column: usize) -> rusqlite::Result<&'a str> {
    Ok(row.get_ref(column)?.as_str()?)
}

fn read_object(row: &Row, api_versions: &mut HashSet<Arc<str>>) -> Result<Object, Fault> {
    let key = Key::from_path(text(row, 2)?);
    let api_version = text(row, 3)?;
    let api_version = api_versions.get(api_version).cloned().unwrap_or_else(|| {
        let shared = Arc::<str>::from(api_version);
        api_versions.insert(shared.clone());
        shared
    });
    let json = row.get_ref(6)?.as_blob().map_err(rusqlite::Error::from)?;
    let body = Body::from_canonical(api_version, json).map_err(|_| Fault::Corrupt(format!("{key:?} is not JSON")))?;
    let expires_at = row.get::<_, Option<i64>>(4)?.map(i64::cast_unsigned);
    Ok(Object::expiring(key, Revision(row.get::<_, i64>(0)?.cast_unsigned()), body, expires_at))
}

/// SQLite checks the structure of its pages, but not the bytes in a row.
fn checksum(id: &ShelfId, object: &Object) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&object.revision().0.to_le_bytes());
    hasher.update(&object.expires_at().unwrap_or(0).to_le_bytes());
    for part in [&*id.prefix, object.key().as_str(), object.body().api_version()] {
        hasher.update(part.as_bytes());
    }
    hasher.update(object.body().json());
    hasher.finalize()
}

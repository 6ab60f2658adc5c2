//! The journal in SQLite: one row for each stored object.

use std::{collections::HashSet, fs::File, path::Path, sync::Arc};

use rusqlite::{Connection, ErrorCode, Statement};

use super::{
    Journal,
    rows::{INSERT, Row, each_row, record_revision, revision},
    sqlite_file::{self, Fault},
};
use crate::{
    Body, Change, ChangeKind, Cipher, Error, Key, Object, OpenError, Revision,
    cache::{ShelfId, State},
};

pub(crate) struct Sqlite {
    connection: Connection,
    cipher: Arc<dyn Cipher>,
    /// Whether the last append failed.
    in_doubt: bool,
    /// Declared after the connection, so that it is released after it.
    _lock: File,
}

impl Sqlite {
    /// Opens or creates the file, and returns what it holds.
    pub fn open(path: &Path, cipher: Arc<dyn Cipher>) -> Result<(Self, State), OpenError> {
        let open = || {
            let journal = Self::connect(path, cipher)?;
            let state = journal.load()?;
            Ok((journal, state))
        };
        open().map_err(|fault: Fault| fault.at(path))
    }

    pub(super) fn connect(path: &Path, cipher: Arc<dyn Cipher>) -> Result<Self, Fault> {
        let lock = sqlite_file::lock(path)?;
        Ok(Self { connection: sqlite_file::connect(path)?, cipher, in_doubt: false, _lock: lock })
    }

    fn load(&self) -> Result<State, Fault> {
        let mut state = State::new(revision(&self.connection)?);
        let (mut api_versions, mut stale) = (HashSet::<Arc<str>>::new(), Vec::new());
        each_row(&self.connection, |row| {
            let id = state.id(row.prefix);
            let sealed = |cause| Fault::Sealed { key: format!("{}/{}", row.prefix, row.key), cause };
            let opened = self.cipher.open(row.prefix, &path_of(row.prefix, row.key), row.value).map_err(sealed)?;
            let api_version = api_versions.get(row.api_version).cloned().unwrap_or_else(|| {
                let shared = Arc::<str>::from(row.api_version);
                api_versions.insert(shared.clone());
                shared
            });
            let body = Body::from_canonical(api_version, &opened.plain).map_err(|_| row.corrupt("is not JSON"))?;
            let object = Arc::new(Object::expiring(Key::from_path(row.key), row.revision, body, row.expires_at));
            if opened.is_stale {
                stale.push((id.clone(), object.clone()));
            }
            state.shelf_mut(&id).objects.insert(object).map_or(Ok(()), |_| Err(row.corrupt("is stored twice")))
        })?;
        if !stale.is_empty() {
            self.put_all(stale.iter().map(|(id, object)| (id, &**object)), state.revision)?;
            // Free pages and the log still hold the old bytes, which may be a Secret in the clear.
            self.connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")?;
        }
        Ok(state)
    }

    /// Stores objects under the revisions that they have, in one transaction.
    pub(super) fn put_all<'a>(
        &self,
        mut objects: impl Iterator<Item = (&'a ShelfId, &'a Object)>,
        revision: Revision,
    ) -> rusqlite::Result<()> {
        self.execute("BEGIN")?;
        let mut insert = self.connection.prepare_cached(INSERT)?;
        objects.try_for_each(|(id, object)| self.insert(&mut insert, id, object))?;
        record_revision(&self.connection, revision)?;
        self.execute("COMMIT")
    }

    fn insert(&self, statement: &mut Statement, id: &ShelfId, object: &Object) -> rusqlite::Result<()> {
        let (prefix, key, body) = (&*id.prefix, object.key().as_str(), object.body());
        let value = self.cipher.seal(prefix, &path_of(prefix, key), body.json());
        let value = &value.map_err(|why| rusqlite::Error::ToSqlConversionFailure(why.into()))?;
        let (revision, expires_at) = (object.revision(), object.expires_at());
        Row { revision, prefix, key, api_version: body.api_version(), expires_at, value }.insert(statement)
    }

    fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.connection.prepare_cached(sql)?.execute([]).map(drop)
    }

    /// Opens a transaction and writes the rows into it.
    fn stage(&self, changes: &[(ShelfId, Change)]) -> rusqlite::Result<()> {
        self.execute("BEGIN")?;
        let mut delete = self.connection.prepare_cached("DELETE FROM objects WHERE revision = ?")?;
        let mut insert = self.connection.prepare_cached(INSERT)?;
        for (id, change) in changes {
            if let Some(previous) = &change.previous {
                delete.execute([previous.revision().0.cast_signed()])?;
            }
            if let Some(object) = change.stored() {
                self.insert(&mut insert, id, object)?;
            }
        }
        // A put's own row records the revision, which saves most commits a page.
        if let Some((_, last)) = changes.last().filter(|(_, change)| change.kind == ChangeKind::Deleted) {
            record_revision(&self.connection, last.revision)?;
        }
        Ok(())
    }

    /// After a failure, makes sure that the file is where the cache thinks it is.
    fn recover(&self, expected: Revision) -> Result<(), Error> {
        if !self.connection.is_autocommit() {
            self.execute("ROLLBACK").map_err(not_stored)?;
        }
        if revision(&self.connection).map_err(not_stored)? != expected {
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
    Error::Unavailable(format!("the write was not stored: {error}"))
}

/// An encrypted value is bound to the key that it would have in etcd.
fn path_of(prefix: &str, key: &str) -> String {
    ["/registry/", prefix, "/", key].concat()
}

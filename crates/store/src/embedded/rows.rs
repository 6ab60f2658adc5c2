//! The rows of the SQLite file.

use rusqlite::{Connection, Statement, params};

use super::sqlite_file::Fault;
use crate::Revision;

pub(super) const INSERT: &str = "INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?, ?, ?, ?)";

pub(super) struct Row<'a> {
    pub revision: Revision,
    pub prefix: &'a str,
    pub key: &'a str,
    pub api_version: &'a str,
    pub expires_at: Option<u64>,
    /// JSON, which may be encrypted.
    pub value: &'a [u8],
}

impl<'a> Row<'a> {
    fn read(row: &'a rusqlite::Row) -> rusqlite::Result<Self> {
        let text = |column| -> rusqlite::Result<&str> { Ok(row.get_ref(column)?.as_str()?) };
        Ok(Self {
            revision: Revision(row.get::<_, i64>(0)?.cast_unsigned()),
            prefix: text(1)?,
            key: text(2)?,
            api_version: text(3)?,
            expires_at: row.get::<_, Option<i64>>(4)?.map(i64::cast_unsigned),
            value: row.get_ref(6)?.as_blob()?,
        })
    }

    pub fn insert(&self, statement: &mut Statement) -> rusqlite::Result<()> {
        let Self { prefix, key, api_version, value, .. } = self;
        let (revision, expires_at) = (self.revision.0.cast_signed(), self.expires_at.map(u64::cast_signed));
        statement.execute(params![revision, prefix, key, api_version, expires_at, self.checksum(), value]).map(drop)
    }

    pub fn corrupt(&self, fault: &str) -> Fault {
        Fault::Corrupt(format!("{:?} in {:?} {fault}", self.key, self.prefix))
    }

    /// SQLite checks the structure of its pages, but not the bytes in a row.
    fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.revision.0.to_le_bytes());
        hasher.update(&self.expires_at.unwrap_or(0).to_le_bytes());
        for part in [self.prefix, self.key, self.api_version] {
            hasher.update(part.as_bytes());
        }
        hasher.update(self.value);
        hasher.finalize()
    }
}

/// Visits every row, and fails at the first that is damaged.
pub(super) fn each_row(connection: &Connection, mut visit: impl FnMut(&Row) -> Result<(), Fault>) -> Result<(), Fault> {
    let query = "SELECT revision, prefix, key, api_version, expires_at, checksum, json FROM objects";
    let mut statement = connection.prepare(query)?;
    let mut rows = statement.query([])?;
    while let Some(stored) = rows.next()? {
        let row = Row::read(stored)?;
        if stored.get::<_, u32>(5)? != row.checksum() {
            return Err(row.corrupt("fails its checksum"));
        }
        visit(&row)?;
    }
    Ok(())
}

pub(super) fn revision(connection: &Connection) -> rusqlite::Result<Revision> {
    let query = "SELECT max(revision, ifnull((SELECT max(revision) FROM objects), 0)) FROM last_deletion";
    connection.query_one(query, [], |row| row.get(0)).map(|revision: i64| Revision(revision.cast_unsigned()))
}

/// Records a revision that no row has.
pub(super) fn record_revision(connection: &Connection, revision: Revision) -> rusqlite::Result<()> {
    connection.prepare_cached("UPDATE last_deletion SET revision = ?")?.execute([revision.0.cast_signed()]).map(drop)
}

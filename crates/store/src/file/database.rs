//! The SQLite database: its tables, and the check that it is whole.

use std::{fs, panic, path::Path, thread};

use rusqlite::{Connection, MAIN_DB, OpenFlags, config::DbConfig};

use super::{
    fault::Fault,
    rows::{self, Row},
    summary::{Summary, Tally},
};
use crate::{Draft, Revision};

/// The format that this version writes. It is kept in SQLite's `user_version`.
pub(super) const FORMAT: i64 = 2;
pub(super) const PAGE_BYTES: usize = 4096;
/// "kels", kept in SQLite's `application_id`.
const APPLICATION_ID: i64 = 0x6b65_6c73;

/// A row's id is its revision. Puts therefore append, and no index is needed: the cache knows each key's revision.
const OBJECTS: &str = "
    CREATE TABLE objects (
        revision INTEGER PRIMARY KEY,
        prefix TEXT NOT NULL,
        key TEXT NOT NULL,
        api_version TEXT NOT NULL,
        expires_at INTEGER,
        checksum INTEGER NOT NULL,
        json BLOB NOT NULL
    ) STRICT;";

/// The second connection has only [read](Self::verify_on_two_threads). Closing it would release the lock of the first.
pub(super) struct Database(Connection, Option<Connection>);

impl Database {
    /// Opens a store's file and locks it. Nothing is changed, not even by closing it, until something is written.
    pub fn open(path: &Path) -> Result<Self, Fault> {
        Self::open_with(path, "unix")
    }

    fn open_with(path: &Path, vfs: &str) -> Result<Self, Fault> {
        let database = Self::connect(path, vfs)?;
        // Otherwise closing a damaged store would fold a part of its log into the file, and delete the rest.
        database.0.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        database.prepare(path)
    }

    /// A draft has a lock of its own, which SQLite's would clash with on a network file system.
    pub fn open_draft(draft: &Draft) -> Result<Self, Fault> {
        Self::connect(draft.path(), "unix-none")?.prepare(draft.path())
    }

    /// Fills an empty draft with the rows that `fill` inserts. The caller syncs it.
    pub fn build(draft: &Draft, fill: impl FnOnce(&Self) -> Result<Summary, Fault>) -> Result<Summary, Fault> {
        let database = Self::connect(draft.path(), "unix-none")?;
        database.0.execute_batch(&format!(
            "PRAGMA page_size = {PAGE_BYTES};
             PRAGMA locking_mode = EXCLUSIVE;
             PRAGMA synchronous = OFF;
             PRAGMA journal_mode = OFF;
             BEGIN;
             PRAGMA application_id = {APPLICATION_ID};
             {OBJECTS}"
        ))?;
        let summary = fill(&database)?;
        database.migrate(summary)?;
        database.0.execute_batch("COMMIT; PRAGMA journal_mode = WAL;")?;
        database.0.close().map_err(|(_, error)| error)?;
        Ok(summary)
    }

    fn connect(path: &Path, vfs: &str) -> rusqlite::Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Connection::open_with_flags_and_vfs(path, flags, vfs).map(|connection| Self(connection, None))
    }

    fn prepare(self, path: &Path) -> Result<Self, Fault> {
        // SQLite would take a file of a byte or none for a new database, and discard its log.
        if fs::metadata(path)?.len() < PAGE_BYTES as u64 {
            return Err(Fault::Corrupt("it is empty or cut short".into()));
        }
        if self.0.is_readonly(MAIN_DB)? {
            return Err(Fault::Io("this user may not write to it".into()));
        }
        // An exclusive connection takes no file lock per transaction, and needs no shared-memory file.
        self.0.execute_batch("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE;")?;
        match (self.number("application_id")?, self.number("user_version")?) {
            (APPLICATION_ID, 1..=FORMAT) => {}
            (APPLICATION_ID, found) if found > FORMAT => return Err(Fault::NewerFormat(found)),
            _ => return Err(Fault::Corrupt("it is not a kelson store".into())),
        }
        self.0.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -1024;")?;
        Ok(self)
    }

    /// Both checks: of the structure, and of the rows.
    pub fn verify(&self, visit: impl FnMut(&Row) -> Result<(), Fault>) -> Result<Summary, Fault> {
        self.verify_structure()?;
        self.verify_rows(visit)
    }

    /// [`Self::verify`] for the file at `path`, which this has locked. Each check reads all of it.
    pub fn verify_on_two_threads(
        &mut self,
        path: &Path,
        visit: impl FnMut(&Row) -> Result<(), Fault>,
    ) -> Result<Summary, Fault> {
        let check = || {
            let second = Self::open_with(path, "unix-none")?;
            second.verify_structure()?;
            second.0.execute_batch("PRAGMA shrink_memory")?;
            Ok::<_, Fault>(second.0)
        };
        thread::scope(|scope| {
            let checking = thread::Builder::new().spawn_scoped(scope, check)?;
            let summary = self.verify_rows(visit);
            let checked = checking.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
            let summary = summary?;
            self.1 = Some(checked?);
            Ok(summary)
        })
    }

    /// Visits every row, and fails unless they are all the rows that the file should have.
    pub fn verify_rows(&self, mut visit: impl FnMut(&Row) -> Result<(), Fault>) -> Result<Summary, Fault> {
        let (mut found, mut last) = (Tally::default(), None);
        let mut statement = self.0.prepare(rows::SELECT)?;
        let mut rows = statement.query([])?;
        while let Some(stored) = rows.next()? {
            let row = Row::read(stored)?;
            row.verify()?;
            // A damaged tree can lead to the same page again and again.
            if last.replace(row.revision) >= Some(row.revision) {
                return Err(row.corrupt("is out of order"));
            }
            visit(&row)?;
            found.add(row.revision);
        }
        let summary = match self.number("user_version")? {
            1 => Summary { revision: self.revision_of_format_1()?, rows: found, ..Summary::default() },
            _ => self.summary()?,
        };
        if summary.rows != found {
            let (found, stored) = (found.count, summary.rows.count);
            return Err(Fault::Corrupt(format!("its {found} objects are not the {stored} that were stored")));
        }
        Ok(summary)
    }

    /// Finds the damage that no read shows, and that later writes would spread: to the header, to the order of the
    /// tree, and to the list of free pages.
    pub fn verify_structure(&self) -> Result<(), Fault> {
        let text = |pragma: &str| self.0.query_row(pragma, [], |row| row.get::<_, String>(0));
        let verdict = text("PRAGMA quick_check(1)")?;
        if verdict != "ok" {
            return Err(Fault::Corrupt(verdict.lines().last().unwrap_or_default().replace(char::is_control, " ")));
        }
        if text("PRAGMA journal_mode")? != "wal" || self.0.is_readonly(MAIN_DB)? {
            return Err(Fault::Corrupt("its header is damaged".into()));
        }
        Ok(())
    }

    pub fn summary(&self) -> Result<Summary, Fault> {
        let bytes: Vec<u8> = self.0.query_one("SELECT value FROM summary", [], |row| row.get(0))?;
        Summary::from_bytes(&bytes).ok_or_else(|| Fault::Corrupt("its summary fails its checksum".into()))
    }

    /// The newest revision that the file admits to, however damaged it is.
    pub fn revision(&self) -> Revision {
        self.summary().map(|it| it.revision).or_else(|_| self.revision_of_format_1()).unwrap_or_default()
    }

    fn revision_of_format_1(&self) -> rusqlite::Result<Revision> {
        let query = "SELECT max(revision, ifnull((SELECT max(revision) FROM objects), 0)) FROM last_deletion";
        self.0.query_one(query, [], |row| row.get(0)).map(|revision: i64| Revision(revision.cast_unsigned()))
    }

    /// Gives a file of any format this summary, in the current format, and moves that from the log into the file.
    pub fn replace_summary(&self, summary: Summary) -> Result<(), Fault> {
        self.begin()?;
        self.migrate(summary)?;
        self.commit()?;
        self.checkpoint()
    }

    /// Format 1 has the same rows, and a table `last_deletion` in place of the summary.
    fn migrate(&self, summary: Summary) -> rusqlite::Result<()> {
        self.0.execute_batch(&format!(
            "DROP TABLE IF EXISTS last_deletion;
             CREATE TABLE IF NOT EXISTS summary (value BLOB NOT NULL) STRICT;
             INSERT OR IGNORE INTO summary (rowid, value) VALUES (1, x'');
             PRAGMA user_version = {FORMAT};"
        ))?;
        self.write_summary(summary)
    }

    pub fn write_summary(&self, summary: Summary) -> rusqlite::Result<()> {
        self.0.prepare_cached("UPDATE summary SET value = ?")?.execute([summary.to_bytes()]).map(drop)
    }

    pub fn insert(&self, row: &Row) -> Result<(), Fault> {
        Ok(row.insert(&self.0)?)
    }

    pub fn delete(&self, row: Revision) -> Result<(), Fault> {
        match self.0.prepare_cached("DELETE FROM objects WHERE revision = ?")?.execute([row.0.cast_signed()])? {
            1 => Ok(()),
            _ => Err(Fault::Corrupt(format!("the data file has lost the row of revision {row}"))),
        }
    }

    pub fn begin(&self) -> Result<(), Fault> {
        self.roll_back()?;
        self.execute("BEGIN")
    }

    pub fn commit(&self) -> Result<(), Fault> {
        self.execute("COMMIT")
    }

    /// Ends the transaction that a failure may have left open.
    pub fn roll_back(&self) -> Result<(), Fault> {
        if self.0.is_autocommit() { Ok(()) } else { self.execute("ROLLBACK") }
    }

    /// Moves the log into the file, so that the next write starts at the head of the log again.
    pub fn checkpoint(&self) -> Result<(), Fault> {
        self.roll_back()?;
        Ok(self.0.query_one("PRAGMA wal_checkpoint(RESTART)", [], |_| Ok(()))?)
    }

    /// Leaves the file whole by itself, with no log.
    pub fn close(self) -> Result<(), Fault> {
        // SQLite reports no failure of the checkpoint that closing makes.
        self.checkpoint()?;
        self.0.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        Ok(self.0.close().map_err(|(_, error)| error)?)
    }

    /// The size of the file once the log is moved into it, less its free pages.
    pub fn bytes_in_use(&self) -> Result<u64, Fault> {
        let pages = self.number("page_count")? - self.number("freelist_count")?;
        Ok(pages.max(0).cast_unsigned() * PAGE_BYTES as u64)
    }

    fn number(&self, pragma: &str) -> rusqlite::Result<i64> {
        self.0.pragma_query_value(None, pragma, |row| row.get(0))
    }

    fn execute(&self, sql: &str) -> Result<(), Fault> {
        Ok(self.0.prepare_cached(sql)?.execute([]).map(drop)?)
    }
}

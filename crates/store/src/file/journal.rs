//! Keeping changes in the files of an open store.

use std::{collections::HashSet, fs::File, path::Path, sync::Arc, time::Duration};

use super::{
    database::Database,
    fault::Fault,
    health::FileHealth,
    load::{Loaded, create_if_missing, load},
    mark,
    paths::Paths,
    reseal::reseal,
    reserve::{self, Reserve},
    rows::Row,
    summary::Summary,
};
use crate::{
    Change, Cipher, ENCRYPTED, Error, OpenError,
    cache::{Cache, CollectionId, State},
    embedded::Journal,
};

/// How long the mark may wait for its `fsync`.
const SETTLE_DELAY: Duration = Duration::from_millis(100);
/// How often a full disk is tried for room.
const FULL_RETRY: Duration = Duration::from_secs(1);

/// The fields are dropped in this order, and the connection must go first.
pub(crate) struct FileJournal {
    database: Database,
    reserve: Reserve,
    mark: File,
    paths: Paths,
    cipher: Arc<dyn Cipher>,
    health: Arc<FileHealth>,
    /// What the database holds, unless `in_doubt`.
    summary: Summary,
    /// Whether the last append failed.
    in_doubt: bool,
    mark_is_synced: bool,
    /// Whether the reserve has been claimed since the start, or since the last write.
    is_settled: bool,
    /// The room that the last refused write asked for. The disk counts as full until there is that much.
    refused_bytes: u64,
    _lock: super::paths::Lock,
}

impl FileJournal {
    /// Opens or creates the files, and returns what they hold.
    pub fn open(path: &Path, cipher: Arc<dyn Cipher>) -> Result<(Self, State), OpenError> {
        let read = || {
            let paths = Paths::of(path)?;
            let lock = paths.lock()?;
            create_if_missing(&paths, &*cipher)?;
            let loaded = load(&paths, &*cipher)?;
            paths.sweep();
            reserve::unpark(&paths)?;
            Ok((paths, lock, loaded))
        };
        let (paths, lock, loaded) = read().map_err(|fault: Fault| fault.at(path))?;
        let Loaded { database, summary, state, .. } = reseal(&paths, loaded, &cipher)?;
        let mut journal = Self::new(database, summary, paths, cipher, lock).map_err(|fault| fault.at(path))?;
        // The parked reserve has just been let go, and no other program should get its room.
        match journal.declare_open().and_then(|()| journal.reserve.claim(&journal.database, 0)) {
            // Reads need no room, and the first write tries again.
            Ok(()) | Err(Fault::DiskFull) => Ok((journal, state)),
            Err(fault) => Err(fault.at(path)),
        }
    }

    fn new(
        database: Database,
        summary: Summary,
        paths: Paths,
        cipher: Arc<dyn Cipher>,
        lock: super::paths::Lock,
    ) -> Result<Self, Fault> {
        Ok(Self {
            database,
            reserve: Reserve::open(&paths)?,
            mark: paths.create(&paths.mark)?,
            health: Arc::new(FileHealth::of(&paths)?),
            paths,
            cipher,
            summary,
            in_doubt: false,
            mark_is_synced: true,
            is_settled: false,
            refused_bytes: 0,
            _lock: lock,
        })
    }

    pub fn health(&self) -> Arc<FileHealth> {
        self.health.clone()
    }

    /// Makes the database itself say that it now depends on its log and its mark. This also migrates an older format.
    fn declare_open(&mut self) -> Result<(), Fault> {
        if !self.summary.is_open {
            let open = Summary { is_open: true, ..self.summary };
            // The mark must vouch for nothing that a power cut could take back.
            self.database.checkpoint()?;
            mark::write_durably(&self.mark, open)?;
            self.paths.sync_folder()?;
            self.database.replace_summary(open)?;
            self.summary = open;
        }
        Ok(())
    }

    /// Opens a transaction, writes the rows into it, and returns the summary that committing it would make true.
    fn stage(&mut self, changes: &[(CollectionId, Change)]) -> Result<Summary, Fault> {
        self.declare_open()?;
        self.recover()?;
        self.in_doubt = true;
        let mut summary = self.summary;
        self.database.begin()?;
        for (id, change) in changes {
            if let Some(previous) = &change.previous {
                self.database.delete(previous.revision())?;
                summary.rows.remove(previous.revision());
            }
            if let Some(object) = change.stored() {
                self.database.insert(&Row::seal(&id.prefix, object, &*self.cipher)?)?;
                summary.rows.add(object.revision());
            }
            summary.revision = change.revision;
        }
        self.database.write_summary(summary)?;
        Ok(summary)
    }

    /// The rows keep their revisions. Their old bytes stay in free pages, until the next start writes the file anew.
    fn replace_sealed_rows(&mut self, cache: &Cache) -> Result<(), Fault> {
        self.declare_open()?;
        self.recover()?;
        let mut encrypted = HashSet::new();
        self.database.verify_rows(|row| {
            encrypted.extend(row.value.starts_with(ENCRYPTED).then(|| row.prefix.to_owned()));
            Ok(())
        })?;
        let mut tables = cache.read().tables();
        tables.retain(|(id, _)| encrypted.contains(&*id.prefix) || self.cipher.sealing(&id.prefix) != 0);
        let bytes: usize = tables.iter().map(|(_, table)| table.bytes()).sum();
        self.reserve.claim(&self.database, bytes as u64)?;
        let summary = Summary { encryption: 0, ..self.summary };
        self.in_doubt = true;
        self.database.begin()?;
        for (id, table) in &tables {
            for object in table.iter() {
                self.database.delete(object.revision())?;
                self.database.insert(&Row::seal(&id.prefix, object, &*self.cipher)?)?;
            }
        }
        self.database.write_summary(summary)?;
        self.database.commit()?;
        (self.summary, self.in_doubt) = (summary, false);
        mark::write_durably(&self.mark, summary)?;
        self.database.checkpoint()
    }

    /// After a failure, makes sure that the file is where the cache thinks it is.
    fn recover(&self) -> Result<(), Fault> {
        if self.in_doubt {
            self.database.roll_back()?;
            if self.database.summary()?.revision != self.summary.revision {
                return Err(Fault::Io("a write that failed has reached the data file; restart kelson".into()));
            }
        }
        Ok(())
    }

    fn transact(&mut self, changes: &[(CollectionId, Change)]) -> Result<(), Failure> {
        let summary = self.stage(changes).map_err(Failure::NotStored)?;
        self.database.commit().map_err(|fault| match fault {
            Fault::DiskFull => Failure::NotStored(fault),
            other => Failure::InDoubt(other),
        })?;
        (self.summary, self.in_doubt) = (summary, false);
        Ok(())
    }

    fn refuse(&mut self, fault: Fault, bytes: u64) -> Error {
        if !matches!(fault, Fault::DiskFull) {
            return Error::Unavailable(format!("the write was not stored: {fault}"));
        }
        self.refused_bytes = bytes;
        self.health.set_full(true);
        Error::Unavailable("the write was not stored: the disk is full; delete objects, or make room on it".into())
    }

    fn close_files(mut self) -> Result<(), Fault> {
        // Files that are not ours any more must not be touched, and an unfinished log must stay.
        if self.health.problem().is_some() || !self.summary.is_open {
            return Ok(());
        }
        self.settle();
        self.recover()?;
        self.database.checkpoint()?;
        self.database.write_summary(Summary { is_open: false, ..self.summary })?;
        self.database.close()?;
        drop(self.reserve);
        let _ = reserve::park(&self.paths);
        Ok(())
    }
}

enum Failure {
    NotStored(Fault),
    /// If only the `fsync` failed, the log holds a whole transaction, which a restart would find.
    InDoubt(Fault),
}

impl Journal for FileJournal {
    fn make_room(&mut self, bytes: u64) -> Result<(), Error> {
        let claimed = self.database.roll_back().and_then(|()| self.reserve.claim(&self.database, bytes));
        claimed.map_err(|fault| self.refuse(fault, bytes))
    }

    fn append(&mut self, changes: &[(CollectionId, Change)]) -> Result<(), Error> {
        if let Some(problem) = self.health.problem() {
            return Err(Error::Unavailable(format!("the write was not stored: {problem}")));
        }
        let mut outcome = self.transact(changes);
        // The log cannot grow, but it can start again at its head.
        if matches!(outcome, Err(Failure::NotStored(Fault::DiskFull))) && self.database.checkpoint().is_ok() {
            outcome = self.transact(changes);
        }
        outcome.map_err(|failure| match failure {
            Failure::NotStored(fault) => self.refuse(fault, 0),
            Failure::InDoubt(fault) => Error::OutcomeUnknown(fault.to_string()),
        })?;
        // The changes are durable whatever happens to this, and `settle` reports a failure that lasts.
        let _ = mark::write(&self.mark, self.summary);
        (self.mark_is_synced, self.is_settled) = (false, false);
        if self.health.is_full() && self.make_room(self.refused_bytes).is_ok() {
            self.health.set_full(false);
        }
        Ok(())
    }

    fn reseal(&mut self, cache: &Cache) -> Result<(), Error> {
        self.health
            .problem()
            .map_or_else(|| self.replace_sealed_rows(cache).map_err(|it| it.to_string()), Err)
            .map_err(Error::Unavailable)
    }

    fn settles_in(&self) -> Option<Duration> {
        (!self.is_settled).then_some(SETTLE_DELAY).or(self.health.is_full().then_some(FULL_RETRY))
    }

    fn settle(&mut self) {
        self.is_settled = true;
        if !std::mem::replace(&mut self.mark_is_synced, true)
            && let Err(error) = mark::write_durably(&self.mark, self.summary)
        {
            tracing::error!(%error, file = %self.paths.mark.display(), "cannot write the high-water mark");
        }
        // This also takes back the reserve that a checkpoint has given up.
        let wanted = if self.health.is_full() { self.refused_bytes } else { 0 };
        if self.make_room(wanted).is_ok() && !self.in_doubt {
            self.health.set_full(false);
        }
    }

    fn close(self: Box<Self>) {
        if let Err(error) = self.close_files() {
            tracing::warn!(%error, "the store's log stays, and the next start will read it");
        }
    }
}

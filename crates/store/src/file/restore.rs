//! Putting another store in a store's place, at a revision that no client has seen.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use kelson_clock::Clock;

use super::{
    database::Database,
    fault::Fault,
    load::{self, put_in_place},
    mark,
    paths::{Paths, if_there, remove_if_there},
    summary::Summary,
    transfer::receive,
};
use crate::{Cipher, Draft, OpenError, Revision, Snapshot, embedded::expiry};

/// More than a cluster can have written since its snapshot.
const REVISION_LEAP: u64 = 1_000_000_000;

#[derive(Debug)]
pub struct Restored {
    pub revision: Revision,
    /// Where the store that was there now is.
    pub kept: Option<PathBuf>,
}

/// Makes the store at `target` a copy of `source`, which is a snapshot or another store's database.
///
/// With `replace`, a store that is there is kept beside the new one, under a name that has `.replaced` in it.
pub fn restore(source: &Path, target: &Path, replace: bool, clock: &Clock) -> Result<Restored, OpenError> {
    let place = Place::take(target)?;
    if target.exists() && !replace {
        return Err(OpenError::Occupied { path: target.to_owned() });
    }
    let renumber = |database: Database, found: Summary| {
        let summary = Summary { revision: place.leap(found.revision, clock), is_open: false, ..found };
        database.replace_summary(summary)?;
        database.close().map(|()| summary)
    };
    let (draft, summary) = copy(source, place.paths.folder(), renumber).map_err(|fault| match fault {
        Fault::Corrupt(cause) => OpenError::BadSnapshot { path: source.to_owned(), cause },
        Fault::DiskFull => fault.at(target),
        other => other.at(source),
    })?;
    place.install(draft, summary)
}

/// Reads such a `source` into memory, at its own revision. It works on a temporary copy, and leaves the file as it is.
pub fn read_snapshot(source: &Path, cipher: Arc<dyn Cipher>) -> Result<Snapshot, OpenError> {
    let read = || {
        let folder = tempfile::tempdir()?;
        copy(source, folder.path(), |database, _| Ok(load::read(database, None, &*cipher)?.state))
            .map(|(_, state)| state)
    };
    let state = read().map_err(|fault| match fault {
        Fault::Corrupt(cause) => OpenError::BadSnapshot { path: source.to_owned(), cause },
        other => other.at(source),
    })?;
    Ok(Snapshot::of(&state, cipher))
}

/// Copies `source` into `folder`, and hands the copy to `finish` once it has proved whole.
fn copy<T>(
    source: &Path,
    folder: &Path,
    finish: impl FnOnce(Database, Summary) -> Result<T, Fault>,
) -> Result<(Draft, T), Fault> {
    let input = File::open(source)?;
    // A pipe has nothing beside it.
    let beside = input.metadata()?.is_file().then(|| Paths::of(source)).transpose()?;
    let mark = beside.as_ref().map(mark::read).transpose()?.flatten();
    let draft = receive(input, folder)?;
    let copy = Paths::of(draft.path())?;
    if let Some(mut log) = beside.as_ref().map(|it| if_there(File::open(&it.log))).transpose()?.flatten() {
        io::copy(&mut log, &mut copy.create(&copy.log)?)?;
    }
    let checked = Database::open_draft(&draft).and_then(|database| {
        let found = database.verify(|_| Ok(()))?;
        mark::check(beside.as_ref().unwrap_or(&copy), mark, found)?;
        finish(database, found)
    });
    remove_if_there(&copy.log)?;
    Ok((draft, checked?))
}

/// The place of a store that no server has, and that none can take meanwhile.
pub(super) struct Place {
    pub paths: Paths,
    /// The newest revision that the store there shows any sign of.
    revision: Revision,
    _lock: super::paths::Lock,
}

impl Place {
    pub fn take(path: &Path) -> Result<Self, OpenError> {
        let take = || {
            let paths = Paths::named(path)?;
            let lock = paths.lock()?;
            let in_file = match Database::open(&paths.database) {
                Ok(database) => database.revision(),
                Err(Fault::InUse) => return Err(Fault::InUse),
                Err(_) => Revision::default(),
            };
            let revision = mark::read(&paths)?.unwrap_or_default().revision.max(in_file);
            paths.sweep();
            Ok(Self { paths, revision, _lock: lock })
        };
        take().map_err(|fault: Fault| fault.at(path))
    }

    /// The old store may be too damaged to tell its revision, and the clock covers for that.
    pub fn leap(&self, from: Revision, clock: &Clock) -> Revision {
        Revision(from.max(self.revision).0.saturating_add(REVISION_LEAP).max(expiry::now(clock)))
    }

    pub fn install(self, draft: Draft, summary: Summary) -> Result<Restored, OpenError> {
        let kept = self.swap(draft, summary).map_err(|fault| fault.at(&self.paths.database))?;
        Ok(Restored { revision: summary.revision, kept })
    }

    /// After a crash at any step, a start finds the old store whole, or the new one, or refuses. The database never
    /// goes missing, and the new mark is there before the old log goes.
    fn swap(&self, draft: Draft, summary: Summary) -> Result<Option<PathBuf>, Fault> {
        let paths = &self.paths;
        let new_mark = Draft::new_in(paths.folder())?;
        paths.give_to_owner(new_mark.file())?;
        mark::write_durably(new_mark.file(), summary)?;
        let kept = (paths.database.exists() || paths.log.exists()).then(|| paths.next_kept()).transpose()?;
        for (file, link) in kept.iter().flat_map(|kept| paths.all().into_iter().zip(kept.all())) {
            if_there(fs::hard_link(file, link))?;
        }
        paths.sync_folder()?;
        new_mark.rename(&paths.mark)?;
        remove_if_there(&paths.log)?;
        paths.sync_folder()?;
        put_in_place(draft, paths)?;
        Ok(kept.map(|kept| kept.database))
    }
}

//! Opening a store's files: whole, or refused.

use std::{collections::HashSet, fs, path::Path, sync::Arc};

use super::{
    database::Database,
    fault::Fault,
    mark,
    paths::{Paths, if_there},
    rows::Row,
    summary::Summary,
};
use crate::{Cipher, Draft, Revision, cache::State, keyframes::Keyframes};

pub(super) struct Loaded {
    pub database: Database,
    pub summary: Summary,
    pub state: State,
    /// Whether any row would be sealed in another way now.
    pub has_stale_rows: bool,
}

/// Reads every object, and changes no file.
pub(super) fn load(paths: &Paths, cipher: &dyn Cipher) -> Result<Loaded, Fault> {
    let database = Database::open(&paths.database).map_err(|fault| suspect_log(paths, fault))?;
    let loaded = read(database, Some(&paths.database), cipher).map_err(|fault| suspect_log(paths, fault))?;
    mark::check(paths, mark::read(paths)?, loaded.summary)?;
    Ok(loaded)
}

/// `unchecked` is the database's path, unless its structure has been checked already.
pub(super) fn read(mut database: Database, unchecked: Option<&Path>, cipher: &dyn Cipher) -> Result<Loaded, Fault> {
    let (mut state, mut keyframes) = (State::new(Revision::FIRST), Keyframes::default());
    let (mut api_versions, mut has_stale_rows) = (HashSet::<Arc<str>>::new(), false);
    let visit = |row: &Row| {
        let api_version = api_versions.get(row.api_version).cloned().unwrap_or_else(|| {
            let shared = Arc::<str>::from(row.api_version);
            api_versions.insert(shared.clone());
            shared
        });
        let (object, is_stale) = row.open(api_version, cipher, &mut keyframes)?;
        has_stale_rows |= is_stale;
        let id = state.id(row.prefix);
        match state.collection_mut(&id).objects.insert(Arc::new(object)) {
            Some(_) => Err(row.corrupt("is stored twice")),
            None => Ok(()),
        }
    };
    let summary = match unchecked {
        Some(path) => database.verify_on_two_threads(path, visit)?,
        None => database.verify_rows(visit)?,
    };
    state.start_at(summary.revision);
    Ok(Loaded { database, summary, state, has_stale_rows })
}

/// SQLite reads the two files as one, and does not say which a page came from.
fn suspect_log(paths: &Paths, fault: Fault) -> Fault {
    match fault {
        Fault::Corrupt(cause) if fs::metadata(&paths.log).is_ok_and(|log| log.len() > 0) => {
            Fault::Corrupt(format!("{cause}; the damage may also be in its log {}", paths.log.display()))
        }
        other => other,
    }
}

/// Makes an empty store, unless there is one or has been one.
pub(super) fn create_if_missing(paths: &Paths, cipher: &dyn Cipher) -> Result<(), Fault> {
    if if_there(fs::metadata(&paths.database))?.is_some() {
        return Ok(());
    }
    let was_written = mark::read(paths)?.is_some_and(|mark| mark.revision > Revision::FIRST);
    if was_written || paths.log.try_exists()? {
        let witness = if was_written { &paths.mark } else { &paths.log };
        return Err(Fault::Corrupt(format!("it is missing, though {} is there", witness.display())));
    }
    let empty =
        Summary { revision: Revision::FIRST, encryption: cipher.fingerprint(), is_open: true, ..Summary::default() };
    let draft = Draft::new_in(paths.folder())?;
    Database::build(&draft, |_| Ok(empty))?;
    // An open database must never be without its mark.
    mark::write_durably(&paths.create(&paths.mark)?, empty)?;
    put_in_place(draft, paths)
}

/// Makes a whole draft the store's database, permanently. The store must have no log.
pub(super) fn put_in_place(draft: Draft, paths: &Paths) -> Result<(), Fault> {
    paths.give_to_owner(draft.file())?;
    draft.file().sync_all()?;
    draft.rename(&paths.database)?;
    Ok(paths.sync_folder()?)
}

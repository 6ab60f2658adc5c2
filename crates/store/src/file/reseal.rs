//! Bringing every file in line with the encryption that is configured.
//!
//! Rewriting rows is not enough, since free pages and the log keep old bytes, those of deleted objects too. So the store
//! is written anew and renamed over the old file. An interruption leaves the old file, and the next start tries again.

use std::{fs, sync::Arc};

use super::{
    database::Database,
    fault::Fault,
    load::{Loaded, load, put_in_place},
    mark,
    paths::{Paths, remove_if_there},
    rows::Row,
    summary::Summary,
};
use crate::{Cipher, Draft, OpenError, Snapshot};

/// Returns the store as it is afterwards. The stores that were set aside beside it are resealed too.
pub(super) fn reseal(paths: &Paths, mut loaded: Loaded, cipher: &Arc<dyn Cipher>) -> Result<Loaded, OpenError> {
    let at_store = |fault: Fault| fault.at(&paths.database);
    let fingerprint = cipher.fingerprint();
    if fingerprint != 0 {
        for kept in paths.kept().map_err(|error| at_store(error.into()))? {
            reseal_kept(&kept, cipher)
                .map_err(|fault| OpenError::KeptInTheClear { path: kept.database, cause: fault.to_string() })?;
        }
    }
    if !loaded.has_stale_rows && (fingerprint == 0 || fingerprint == loaded.summary.encryption) {
        loaded.summary.encryption = fingerprint;
        return Ok(loaded);
    }
    let snapshot = Snapshot::of(&loaded.state, cipher.clone());
    let summary = rewrite(paths, loaded.database, loaded.summary, &snapshot).map_err(|fault| match fault {
        Fault::DiskFull => {
            let mib = fs::metadata(&paths.database).map_or(0, |file| file.len()).div_ceil(1 << 20);
            OpenError::NoRoomToEncrypt { path: paths.database.clone(), mib }
        }
        other => at_store(other),
    })?;
    let database = Database::open(&paths.database).map_err(at_store)?;
    Ok(Loaded { database, summary, state: loaded.state, has_stale_rows: false })
}

fn reseal_kept(kept: &Paths, cipher: &Arc<dyn Cipher>) -> Result<(), Fault> {
    let summary = mark::read(kept)?.or_else(|| Database::open(&kept.database).ok()?.summary().ok());
    if summary.is_some_and(|summary| summary.encryption == cipher.fingerprint()) {
        return Ok(());
    }
    let Loaded { database, summary, state, .. } = load(kept, &**cipher)?;
    let summary = rewrite(kept, database, summary, &Snapshot::of(&state, cipher.clone()))?;
    Ok(mark::write_durably(&kept.create(&kept.mark)?, summary)?)
}

fn rewrite(paths: &Paths, old: Database, summary: Summary, snapshot: &Snapshot) -> Result<Summary, Fault> {
    old.close()?;
    // A log that outlived its database would be applied to the new one.
    remove_if_there(&paths.log)?;
    paths.sync_folder()?;
    let (draft, cipher) = (Draft::new_in(paths.folder())?, &*snapshot.cipher);
    let summary = Database::build(&draft, |database| {
        for (prefix, object) in snapshot.objects() {
            database.insert(&Row::seal(&prefix, &object, cipher)?)?;
        }
        Ok(Summary { encryption: cipher.fingerprint(), is_open: false, ..summary })
    })?;
    put_in_place(draft, paths).map(|()| summary)
}

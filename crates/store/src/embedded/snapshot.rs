//! A snapshot is a store's file like any other. Restoring one moves its revision forward.

use std::{
    fs::{self, File},
    io,
    path::Path,
    sync::Arc,
};

use super::{
    Sqlite, expiry,
    rows::{each_row, record_revision, revision},
    sqlite_file::{self, Fault, create_private, folder, sibling},
};
use crate::{Cipher, OpenError, Revision, cache::Cache};

/// More than a cluster can have written since its snapshot.
const REVISION_LEAP: u64 = 1_000_000_000;

pub(crate) fn save(cache: &Cache, folder: &Path, cipher: Arc<dyn Cipher>) -> Result<File, OpenError> {
    let state = cache.read();
    let (revision, tables) = (state.revision, state.tables());
    drop(state);
    let mut objects: Vec<_> = tables.iter().flat_map(|(id, table)| table.iter().map(move |it| (id, &**it))).collect();
    objects.sort_unstable_by_key(|(_, object)| object.revision());
    let write = || {
        let scratch = tempfile::Builder::new().prefix("snapshot-").tempdir_in(folder)?;
        let path = scratch.path().join("copy");
        Sqlite::connect(&path, cipher)?.put_all(objects.into_iter(), revision)?;
        Ok(File::open(path)?)
    };
    write().map_err(|fault: Fault| fault.at(folder))
}

/// Makes the store at `target` a copy of `snapshot`, at a revision that no client has seen, and returns that.
///
/// With `replace`, a store that is there is kept beside the new one, under a name that ends in `.replaced`.
pub fn restore(snapshot: &Path, target: &Path, replace: bool) -> Result<Revision, OpenError> {
    let at_target = |fault: Fault| fault.at(target);
    let _lock = sqlite_file::lock(target).map_err(at_target)?;
    if target.exists() && !replace {
        return Err(OpenError::Occupied { path: target.to_owned() });
    }
    // The old store may be too damaged to tell, and the clock covers for that.
    let old = target.exists().then(|| revision(&sqlite_file::connect(target).ok()?).ok()).flatten();
    let draft = sibling(target, ".restoring");
    let revision = prepare(snapshot, &draft, old.unwrap_or_default()).map_err(|fault| {
        let _ = fs::remove_file(&draft);
        fault.at(snapshot)
    })?;
    swap(&draft, target).map_err(|error| at_target(error.into()))?;
    Ok(revision)
}

fn prepare(snapshot: &Path, draft: &Path, old: Revision) -> Result<Revision, Fault> {
    remove_if_there(&sibling(draft, "-wal"))?;
    io::copy(&mut File::open(snapshot)?, &mut create_private(draft)?)?;
    let connection = sqlite_file::connect(draft)?;
    each_row(&connection, |_| Ok(()))?;
    let leap = Revision(revision(&connection)?.max(old).0.saturating_add(REVISION_LEAP).max(expiry::now()));
    record_revision(&connection, leap)?;
    connection.close().map_err(|(_, error)| error)?;
    File::open(draft)?.sync_all()?;
    Ok(leap)
}

/// The target never goes missing, or a crash here would look like a new, empty cluster.
fn swap(draft: &Path, target: &Path) -> io::Result<()> {
    let kept = sibling(target, ".replaced");
    if target.exists() {
        remove_if_there(&kept)?;
        remove_if_there(&sibling(&kept, "-wal"))?;
        fs::hard_link(target, &kept)?;
    }
    if sibling(target, "-wal").exists() {
        fs::rename(sibling(target, "-wal"), sibling(&kept, "-wal"))?;
    }
    fs::rename(draft, target)?;
    File::open(folder(target))?.sync_all()
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

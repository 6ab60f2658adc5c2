//! No start with encryption succeeds while a file still has plain text.

use std::{borrow::Cow, fs, path::Path, sync::Arc};

use kelson_clock::Clock;
use kelson_store::{Cipher, ENCRYPTED, OpenError, Opened, Options, Store, restore};
use tempfile::tempdir;

use crate::support::{Files, contents, open, remove, set, stream};

const SECRET: &str = "hunter2hunter2";

struct Inverting;

impl Cipher for Inverting {
    fn seal<'a>(&self, _: &str, _: &str, plain: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
        Ok(ENCRYPTED.iter().copied().chain(plain.iter().map(|byte| !byte)).collect())
    }

    fn open<'a>(&self, _: &str, _: &str, stored: &'a [u8]) -> Result<Opened<'a>, String> {
        Ok(match stored.strip_prefix(ENCRYPTED) {
            Some(sealed) => Opened { plain: sealed.iter().map(|byte| !byte).collect(), is_stale: false },
            None => Opened { plain: stored.into(), is_stale: true },
        })
    }

    fn fingerprint(&self) -> u32 {
        1
    }
}

fn open_encrypted(path: &Path) -> Result<Store, OpenError> {
    Store::open(path, Options { cipher: Arc::new(Inverting), ..Options::default() })
}

#[tokio::test]
async fn deleted_objects_leave_no_plain_text_either() {
    let origin = tempdir().unwrap();
    let store = open(&origin.path().join("db")).unwrap();
    let things = store.collection("things");
    set(&store, &things, "a", &SECRET.repeat(2000)).await;
    remove(&store, &things, "a").await;
    let killed = Files::of(origin.path());
    store.close();
    for files in [killed, Files::of(origin.path())] {
        assert!(!files.containing(SECRET).is_empty());
        let (folder, path) = files.unpack();
        let _store = open_encrypted(&path).unwrap();
        assert_eq!(Files::of(folder.path()).containing(SECRET), [""; 0]);
    }
}

#[tokio::test]
async fn a_store_that_was_set_aside_is_encrypted_too_or_stops_the_start() {
    let folder = tempdir().unwrap();
    let (path, kept) = (folder.path().join("db"), folder.path().join("db.replaced"));
    let store = open(&path).unwrap();
    let empty = tempfile::NamedTempFile::new().unwrap();
    fs::write(&empty, stream(&store)).unwrap();
    set(&store, &store.collection("things"), "a", SECRET).await;
    store.close();
    restore(empty.path(), &path, true, &Clock::real()).unwrap();

    let whole = fs::read(&kept).unwrap();
    fs::write(&kept, &whole[..whole.len() - 4096]).unwrap();
    for _ in 0..2 {
        assert!(matches!(open_encrypted(&path), Err(OpenError::KeptInTheClear { path, .. }) if path == kept));
    }
    fs::write(&kept, whole).unwrap();
    open_encrypted(&path).unwrap().close();
    assert_eq!(Files::of(folder.path()).containing(SECRET), [""; 0]);
    assert_eq!(contents(&open_encrypted(&kept).unwrap())["a"], SECRET);

    // Damage to a file that is already encrypted stops nothing.
    fs::write(&kept, "").unwrap();
    assert!(open_encrypted(&path).is_ok());
}

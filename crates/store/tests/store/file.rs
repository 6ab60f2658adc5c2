//! The SQLite file: reopening, damage and snapshots.

use std::{fs, io, path::Path};

use kelson_store::{Error, OpenError, Options, Store, Write, restore};
use tempfile::tempdir;

use crate::support::{set, value};

fn open(path: &Path) -> Result<Store, OpenError> {
    Store::open(path, Options::default())
}

fn values(store: &Store) -> Vec<String> {
    store.collection("things").all(None).iter().map(|it| value(it)).collect()
}

#[tokio::test]
async fn the_revision_survives_even_when_a_deletion_came_last() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("db");
    let store = open(&path).unwrap();
    let things = store.collection("things");
    set(&store, &things, "a", "kept").await;
    let gone = set(&store, &things, "b", "gone").await;
    let last = store.commit(vec![Write::delete(&things, gone.object.key().clone(), gone.revision)]).await.unwrap();
    assert!(matches!(open(&path), Err(OpenError::InUse { .. })));
    store.close();
    let store = open(&path).unwrap();
    assert_eq!((store.revision(), values(&store)), (last[0].revision, vec!["kept".into()]));
}

#[tokio::test]
async fn a_damaged_file_is_refused_by_name_and_left_alone() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("db");
    let store = open(&path).unwrap();
    set(&store, &store.collection("things"), "a", "needle").await;
    store.close();
    let whole = fs::read(&path).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.windows(6).position(|bytes| bytes == b"needle").unwrap()] ^= 1;
    for damaged in [flipped, whole[..whole.len() / 2].to_vec(), vec![7; 8192], Vec::new()] {
        fs::write(&path, &damaged).unwrap();
        for error in [open(&path).err().unwrap(), restore(&path, &folder.path().join("other"), false).unwrap_err()] {
            assert!(matches!(&error, OpenError::Corrupt { path: named, .. } if *named == path), "{error}");
        }
        assert!(fs::read(&path).unwrap() == damaged && !folder.path().join("other").exists());
    }
}

#[tokio::test]
async fn a_restored_store_is_ahead_of_every_client() {
    let folder = tempdir().unwrap();
    let (path, copy) = (folder.path().join("db"), folder.path().join("copy"));
    let store = open(&path).unwrap();
    let things = store.collection("things");
    set(&store, &things, "a", "saved").await;
    io::copy(&mut store.snapshot().unwrap(), &mut fs::File::create(&copy).unwrap()).unwrap();
    let last_seen = set(&store, &things, "a", "later").await.revision;
    assert!(matches!(restore(&copy, &path, true), Err(OpenError::InUse { .. })));
    store.close();
    assert!(matches!(restore(&copy, &path, false), Err(OpenError::Occupied { .. })));

    let revision = restore(&copy, &path, true).unwrap();
    let store = open(&path).unwrap();
    assert_eq!((store.revision(), values(&store)), (revision, vec!["saved".into()]));
    assert!(matches!(store.collection("things").watch(last_seen, None), Err(Error::Expired { .. })));
    assert_eq!(values(&open(&folder.path().join("db.replaced")).unwrap()), ["later"]);
}

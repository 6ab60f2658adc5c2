//! The store's files: reopening, locking, saving and restoring.

use std::{
    fs,
    os::unix::fs::{MetadataExt, chown},
    path::Path,
};

use kelson_clock::Clock;
use kelson_store::{Error, Key, OpenError, Options, Restored, Store, Write, save};
use tempfile::tempdir;

use crate::support::{Files, body, contents, noise, open, remove, set, stream};

fn values(store: &Store) -> Vec<String> {
    contents(store).into_values().collect()
}

fn restore(source: &Path, target: &Path, replace: bool) -> Result<Restored, OpenError> {
    kelson_store::restore(source, target, replace, &Clock::real())
}

#[tokio::test]
async fn the_revision_survives_even_when_a_deletion_came_last() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("db");
    let store = open(&path).unwrap();
    let things = store.collection("things");
    set(&store, &things, "a", "kept").await;
    set(&store, &things, "b", "gone").await;
    let last = remove(&store, &things, "b").await;
    assert!(matches!(open(&path), Err(OpenError::InUse { .. })));
    store.close();
    let store = open(&path).unwrap();
    assert_eq!((store.revision(), values(&store)), (last.revision, vec!["kept".into()]));
}

#[tokio::test]
async fn a_closed_database_is_whole_by_itself_and_an_open_one_is_not() {
    let folder = tempdir().unwrap();
    let alone = || {
        let mut files = Files::of(folder.path());
        files.0.retain(|name, _| name == "db");
        files.unpack()
    };
    for value in ["first", "after a restart"] {
        let store = open(&folder.path().join("db")).unwrap();
        set(&store, &store.collection("things"), "a", value).await;
        assert!(open(&alone().1).err().unwrap().to_string().contains("db-mark"));
        store.close();
        assert_eq!(values(&open(&alone().1).unwrap()), [value]);
    }
}

#[tokio::test]
async fn a_damaged_file_is_refused_by_name_and_left_alone() {
    let folder = tempdir().unwrap();
    let (path, other) = (folder.path().join("db"), folder.path().join("other"));
    let store = open(&path).unwrap();
    set(&store, &store.collection("things"), "a", "needle").await;
    store.close();
    let whole = fs::read(&path).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.windows(6).position(|bytes| bytes == b"needle").unwrap()] ^= 1;
    let connection = rusqlite::Connection::open(&path).unwrap();
    connection.execute("DELETE FROM objects", []).unwrap();
    drop(connection);
    let without_its_row = fs::read(&path).unwrap();
    for damaged in [flipped, without_its_row, whole[..whole.len() / 2].to_vec(), vec![7; 8192], Vec::new()] {
        fs::write(&path, &damaged).unwrap();
        assert!(matches!(open(&path), Err(OpenError::Corrupt { path: named, .. }) if named == path));
        assert!(
            matches!(restore(&path, &other, false), Err(OpenError::BadSnapshot { path: named, .. }) if named == path)
        );
        assert!(fs::read(&path).unwrap() == damaged && !other.exists());
    }
}

#[tokio::test]
async fn a_restored_store_is_ahead_of_every_client() {
    let folder = tempdir().unwrap();
    let (path, copy) = (folder.path().join("db"), folder.path().join("copy"));
    let store = open(&path).unwrap();
    let things = store.collection("things");
    set(&store, &things, "a", "saved").await;
    save(&stream(&store)[..], &copy).unwrap();
    let last_seen = set(&store, &things, "a", "later").await.revision;
    assert!(matches!(restore(&copy, &path, true), Err(OpenError::InUse { .. })));
    store.close();
    assert!(matches!(restore(&copy, &path, false), Err(OpenError::Occupied { .. })));

    let revision = restore(&copy, &path, true).unwrap().revision;
    let store = open(&path).unwrap();
    assert_eq!((store.revision(), values(&store)), (revision, vec!["saved".into()]));
    assert!(matches!(store.collection("things").watch(last_seen, None), Err(Error::Expired { .. })));
    assert_eq!(values(&open(&folder.path().join("db.replaced")).unwrap()), ["later"]);
}

#[tokio::test]
async fn every_replaced_store_is_kept_with_its_log_and_can_be_restored() {
    let origin = tempdir().unwrap();
    let store = open(&origin.path().join("db")).unwrap();
    let (things, copy) = (store.collection("things"), origin.path().join("copy"));
    set(&store, &things, "a", "saved").await;
    // What the route sends restores as well as what `save` makes of it.
    fs::write(&copy, stream(&store)).unwrap();
    set(&store, &things, "a", "only in the log").await;
    let (_folder, path) = Files::of(origin.path()).unpack();

    let kept = [(); 2].map(|()| restore(&copy, &path, true).unwrap().kept.unwrap());
    assert_eq!(kept.each_ref().map(|it| it.file_name().unwrap()), ["db.replaced", "db.replaced.2"]);
    restore(&kept[0], &path, true).unwrap();
    assert_eq!(values(&open(&path).unwrap()), ["only in the log"]);
}

#[tokio::test]
async fn a_save_that_is_cut_or_garbled_leaves_the_earlier_file_and_nothing_else() {
    let (folder, store) = (tempdir().unwrap(), Store::in_memory(Options::default()));
    let (things, copy) = (store.collection("things"), folder.path().join("copy"));
    for name in 0..20 {
        set(&store, &things, &name.to_string(), &noise(name, 500 * name as usize)).await;
    }
    let whole = stream(&store);
    save(&whole[..], &copy).unwrap();
    let (before, mut random) = (Files::of(folder.path()), fastrand::Rng::with_seed(0));
    for round in 0..60 {
        let (mut received, at) = (whole.clone(), random.usize(..whole.len() >> (round % 12)));
        if round % 5 < 2 {
            received.truncate(at)
        } else {
            received[at] ^= 1 << random.u8(..8)
        }
        assert!(matches!(save(&received[..], &copy), Err(OpenError::NotSaved { .. })), "round {round}");
        assert!(Files::of(folder.path()) == before, "round {round}");
    }
}

#[tokio::test]
async fn a_start_sweeps_away_what_a_kill_left() {
    let folder = tempdir().unwrap();
    let names = [".kelson-draft-a", "db.restoring", "snapshot-a/copy", "snapshot-a/copy.lock", "snapshot-mine/copy"];
    let paths = names.map(|name| folder.path().join(name));
    for path in &paths {
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, "")).unwrap();
    }
    let _store = open(&folder.path().join("db")).unwrap();
    assert_eq!(paths.map(|path| path.exists()), [false, false, false, false, true]);
}

#[tokio::test]
async fn what_root_restores_belongs_to_the_owner_of_the_folder() {
    let folder = tempdir().unwrap();
    let (data, copy) = (folder.path().join("data"), folder.path().join("copy"));
    fs::create_dir(&data).unwrap();
    // Only root can give the folder away. For anyone else, the files must simply stay theirs.
    let _ = chown(&data, Some(4321), Some(4321));
    fs::write(&copy, stream(&Store::in_memory(Options::default()))).unwrap();
    for _ in 0..2 {
        restore(&copy, &data.join("db"), true).unwrap();
    }
    let owners: Vec<_> = fs::read_dir(&data).unwrap().map(|file| file.unwrap().metadata().unwrap().uid()).collect();
    assert!(owners.len() >= 5 && owners.iter().all(|owner| *owner == data.metadata().unwrap().uid()), "{owners:?}");
}

#[tokio::test]
async fn no_write_is_answered_while_a_file_is_out_of_its_place() {
    let home = tempdir().unwrap();
    let (data, away) = (home.path().join("data"), home.path().join("away"));
    let store = open(&data.join("db")).unwrap();
    let things = store.collection("things");
    for (name, path) in ["", "db", "db-wal", "db-mark"].map(|name| (name, data.join(name))) {
        let write = || store.commit(vec![Write::create(&things, Key::from_path(&format!("at-{name}")), body(""))]);
        fs::rename(&path, &away).unwrap();
        assert!(matches!(write().await, Err(Error::Unavailable(why)) if why.contains("was removed")), "{name}");
        assert!(store.problem().unwrap().contains(name));
        fs::rename(&away, data.join(name).components().as_path()).unwrap();
        assert!(write().await.is_ok() && store.problem().is_none(), "{name}");
    }
}

#[tokio::test]
async fn removing_the_lock_file_lets_nobody_in() {
    let folder = tempdir().unwrap();
    let (path, copy) = (folder.path().join("db"), folder.path().join("copy"));
    let store = open(&path).unwrap();
    fs::write(&copy, stream(&store)).unwrap();
    fs::remove_file(folder.path().join("db.lock")).unwrap();
    assert!(matches!(open(&path), Err(OpenError::InUse { .. })));
    assert!(matches!(restore(&copy, &path, true), Err(OpenError::InUse { .. })));
    set(&store, &store.collection("things"), "a", "kept").await;
    store.close();
    assert_eq!(values(&open(&path).unwrap()), ["kept"]);
}

#[tokio::test]
async fn a_store_made_from_a_snapshot_goes_its_own_way() {
    let parent = Store::in_memory(Options::default());
    let shared = set(&parent, &parent.collection("things"), "a", "shared").await;
    let child = Store::from_snapshot(&parent.snapshot(), Options::default());
    assert_eq!((child.revision(), values(&child)), (shared.revision, vec!["shared".into()]));
    set(&child, &child.collection("things"), "a", "the child's").await;
    set(&parent, &parent.collection("things"), "b", "the parent's").await;
    assert_eq!([values(&parent).join(", "), values(&child).join(", ")], ["shared, the parent's", "the child's"]);
}

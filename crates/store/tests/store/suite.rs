//! What every backend must do alike.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::join_all;
use kelson_store::{ChangeKind, CollectionSpec, Error, Expect, Key, ListOptions, Options, Store, Write};

use crate::{
    model::random_commits_match_a_model,
    support::{body, noise, set, value},
};

macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {
        on_every_backend!(@on memory: $($test),*);
        on_every_backend!(@on sqlite: $($test),*);
        on_every_backend!(@on etcd: $($test),*);
    };
    (@on $backend:ident: $($test:ident),*) => {
        mod $backend {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $test() {
                let options = super::Options { recent_bytes: 16 << 10, packed_bytes: 256 << 10, ..Default::default() };
                if let Some(fixture) = crate::support::$backend(options).await {
                    super::$test(&fixture.store).await;
                }
            }
        )*}
    };
}

on_every_backend!(
    a_failed_guard_writes_nothing,
    racing_updates_have_one_winner,
    pages_come_from_one_snapshot,
    a_slow_watch_expires_and_a_quiet_one_does_not,
    a_narrowed_watch_sees_objects_come_and_go,
    observers_have_run_when_a_commit_is_answered,
    an_object_expires,
    random_commits_match_a_model,
);

async fn a_failed_guard_writes_nothing(store: &Store) {
    let (things, claims) = (store.collection("things"), store.collection("claims"));
    set(store, &things, "taken", "").await;
    let create = |collection, name| Write::create(collection, Key::from_path(name), body(""));
    let attempt = |guard| store.commit(vec![create(&claims, "a"), create(&claims, "b"), guard]);
    let (taken, missing) = (Key::from_path("taken"), Key::from_path("missing"));
    assert_eq!(
        attempt(create(&things, "taken")).await.unwrap_err(),
        Error::AlreadyExists { write: 2, key: taken.clone() }
    );
    let absent = attempt(Write::check(&things, missing.clone(), Expect::Present)).await;
    assert_eq!(absent.unwrap_err(), Error::NotFound { write: 2, key: missing });
    assert!(claims.cached().is_empty());
    let changes = attempt(Write::check(&things, taken, Expect::Present)).await.unwrap();
    assert_eq!(changes.iter().map(|change| change.object.name()).collect::<Vec<_>>(), ["a", "b"]);
    assert_ne!(changes[0].revision, changes[1].revision);
}

async fn racing_updates_have_one_winner(store: &Store) {
    let things = store.collection("things");
    let first = set(store, &things, "one", "").await;
    let update = |n: i32| Write::update(&things, Key::from_path("one"), first.revision, body(&n.to_string()));
    let outcomes = join_all((0..20).map(|n| store.commit(vec![update(n)]))).await;
    assert_eq!(outcomes.iter().filter(|outcome| matches!(outcome, Err(Error::Conflict { .. }))).count(), 19);
    assert_eq!(value(&things.cached().all(None)[0]), outcomes.iter().position(Result::is_ok).unwrap().to_string());
}

async fn pages_come_from_one_snapshot(store: &Store) {
    let things = store.collection("things");
    for path in ["a-b/1", "a/1", "a/2", "a/3", "b/1"] {
        set(store, &things, path, "old").await;
    }
    let options = ListOptions { namespace: Some("a"), limit: Some(1), ..ListOptions::default() };
    let first = things.cached().list(&options, &|_| true).unwrap();
    assert_eq!((first.items[0].key().as_str(), first.remaining), ("a/1", 2));
    set(store, &things, "a/2", "new").await;
    set(store, &things, "a/4", "new").await;
    let rest = ListOptions { at: Some(first.revision), after: Some("a/1"), limit: None, ..options };
    assert_eq!(
        things.cached().list(&rest, &|_| true).unwrap().items.iter().map(|it| value(it)).collect::<Vec<_>>(),
        ["old"; 2]
    );
}

async fn a_slow_watch_expires_and_a_quiet_one_does_not(store: &Store) {
    let (busy, quiet) = (store.collection("busy"), store.collection("quiet"));
    let start = set(store, &quiet, "one", "").await.revision;
    set(store, &quiet, "one", "changed").await;
    let (mut slow, mut other) = (busy.watch(start, None).unwrap(), quiet.watch(start, None).unwrap());
    for turn in 0..12 {
        set(store, &busy, "one", &noise(turn, 64 << 10)).await;
    }
    assert!(matches!(slow.next().await, Err(Error::Expired { .. })));
    assert_eq!(value(&other.next().await.unwrap()[0].object), "changed");
    assert_eq!(other.position(), store.revision());
}

async fn a_narrowed_watch_sees_objects_come_and_go(store: &Store) {
    let things = store.collection(CollectionSpec::new("things").indexed_by("value"));
    let mut watch = things.watch(store.revision(), Some("here")).unwrap();
    for (path, place) in [("a", "there"), ("b", "here"), ("a", "here"), ("b", "there"), ("b", "far")] {
        set(store, &things, path, place).await;
    }
    let seen: Vec<_> =
        watch.next().await.unwrap().iter().map(|it| format!("{} {}", it.object.name(), value(&it.object))).collect();
    assert_eq!(seen, ["b here", "a here", "b there"]);
    let here =
        things.cached().list(&ListOptions { index_value: Some("here"), ..ListOptions::default() }, &|_| true).unwrap();
    assert_eq!(here.items.iter().map(|it| it.name()).collect::<Vec<_>>(), ["a"]);
}

async fn observers_have_run_when_a_commit_is_answered(store: &Store) {
    let (things, seen) = (store.collection("things"), Arc::new(Mutex::new(Vec::new())));
    set(store, &things, "a", "before").await;
    let log = seen.clone();
    things.observe(move |_, new| log.lock().unwrap().push(value(new.unwrap())));
    set(store, &things, "a", "after").await;
    assert_eq!(*seen.lock().unwrap(), ["before", "after"]);
}

async fn an_object_expires(store: &Store) {
    let things = store.collection("things");
    let brief = Write::create(&things, Key::from_path("a"), body("")).expiring_after(Duration::from_millis(20));
    let mut watch = things.watch(store.commit(vec![brief]).await.unwrap()[0].revision, None).unwrap();
    assert_eq!(watch.next().await.unwrap()[0].kind, ChangeKind::Deleted);
    assert!(things.cached().is_empty());
}

//! The limit on what the objects may take together.

use kelson_store::{Body, Error, Key, Options, Store, Write};
use serde_json::json;

use crate::support::{body, contents, open, remove, set};

fn limited() -> Options {
    Options { max_bytes: 100_000, ..Options::default() }
}

#[tokio::test]
async fn a_full_store_takes_only_what_adds_nothing_or_leads_to_a_deletion() {
    let folder = tempfile::tempdir().unwrap();
    for store in [Store::in_memory(limited()), Store::open(&folder.path().join("db"), limited()).unwrap()] {
        let (things, large) = (store.collection("things"), "x".repeat(33_000));
        // They queue together, so most are decided in one batch.
        let create = |name: &str| store.commit(vec![Write::create(&things, Key::new("ns", name), body(&large))]);
        let outcomes = futures::future::join_all(["a", "b", "c", "d", "e"].map(create)).await;
        assert_eq!(Vec::from_iter(outcomes.iter().map(Result::is_ok)), [true, true, true, false, false]);
        assert!(matches!(&outcomes[4], Err(Error::Unavailable(why)) if why.contains("--max-storage-bytes")));

        let updates = [
            // (rule, its size, it is marked as deleted, it is stored)
            ("the same size", 33_000, false, true),
            ("larger", 34_000, false, false),
            ("the mark", 34_000, true, true),
            ("a little more while it is deleted", 40_000, true, true),
            ("but not without end", 50_000, true, false),
            ("smaller", 39_000, true, true),
        ];
        for (rule, size, is_marked, is_stored) in updates {
            let mut tree = json!({"value": "y".repeat(size)});
            if is_marked {
                tree["metadata"] = json!({"deletionTimestamp": "2026-01-01T00:00:00Z"});
            }
            let key = Key::new("ns", "a");
            let revision = things.cached().get(&key).unwrap().revision();
            let outcome = store.commit(vec![Write::update(&things, key, revision, Body::encode("v1", &tree))]).await;
            assert_eq!((outcome.is_ok(), store.is_full()), (is_stored, true), "{rule}");
        }
        remove(&store, &things, "ns/a").await;
        assert!(!store.is_full());
        create("d").await.unwrap();
    }
}

#[tokio::test]
async fn a_store_that_is_past_the_limit_opens_and_can_be_emptied() {
    let folder = tempfile::tempdir().unwrap();
    let (path, large) = (folder.path().join("db"), "x".repeat(80_000));
    let store = open(&path).unwrap();
    for name in ["ns/a", "ns/b", "ns/c"] {
        set(&store, &store.collection("things"), name, &large).await;
    }
    store.close();

    let store = Store::open(&path, limited()).unwrap();
    assert_eq!(contents(&store).len(), 3);
    for name in ["ns/a", "ns/b"] {
        assert!(store.is_full());
        remove(&store, &store.collection("things"), name).await;
    }
    assert!(!store.is_full());
}

//! How far back the history reaches, and when it lets go.

use std::{sync::Arc, time::Duration};

use kelson_clock::{Clock, real};
use kelson_store::{Collection, Error, Key, LONGEST_HOLD, ListOptions, Options, Revision, Store};

use crate::support::{noise, remove, set, value};

const SECOND: Duration = Duration::from_secs(1);

/// A store with room for two of the large objects as they are, and for a dozen packed.
fn store() -> Store {
    let clock = Clock::paused("2030-01-01T00:00:00Z".parse().unwrap());
    Store::in_memory(Options { recent_bytes: 100_000, packed_bytes: 600_000, clock, ..Options::default() })
}

/// Large, and changed at both ends.
fn version(object: u64, turn: u64) -> String {
    format!("{turn}{}{turn}", noise(object, 50_000))
}

async fn edit(store: &Store, things: &Collection, turns: std::ops::Range<u64>) {
    for turn in turns {
        set(store, things, &(turn % 5).to_string(), &version(turn % 5, turn)).await;
    }
}

fn list_at(things: &Collection, at: Revision) -> Result<Vec<String>, Error> {
    let page = things.cached().list(&ListOptions { at: Some(at), ..ListOptions::default() }, &|_| true)?;
    Ok(page.items.iter().map(|it| value(it)).collect())
}

/// Lets the store's timers run, before and after the clock moves.
async fn pass(store: &Store, time: Duration) {
    tokio::task::yield_now().await;
    store.clock().advance(time);
    tokio::task::yield_now().await;
}

#[tokio::test]
async fn small_edits_of_large_objects_fit_many_times_over() {
    let store = store();
    let (things, start) = (store.collection("things"), store.revision());
    edit(&store, &things, 0..120).await;
    pass(&store, 75 * SECOND).await;

    let (mut watch, mut turn) = (things.watch(start, None).unwrap(), 0);
    while turn < 120 {
        for change in watch.next().await.unwrap() {
            assert!(value(&change.object) == version(turn % 5, turn), "turn {turn}");
            assert!(change.previous.map(|it| value(&it)) == turn.checked_sub(5).map(|then| version(then % 5, then)));
            turn += 1;
        }
    }
}

#[tokio::test]
async fn deleted_objects_that_are_alike_fit_too() {
    let store = store();
    let things = store.collection("things");
    for turn in 100..160 {
        set(&store, &things, &turn.to_string(), &version(0, turn)).await;
    }
    let full = store.revision();
    for turn in 100..160 {
        remove(&store, &things, &turn.to_string()).await;
    }
    assert!(list_at(&things, full).unwrap().into_iter().eq((100..160).map(|turn| version(0, turn))));
}

#[tokio::test]
async fn packed_changes_go_with_age_even_if_no_write_follows() {
    let store = store();
    let (things, start) = (store.collection("things"), store.revision());
    edit(&store, &things, 0..20).await;
    let (last, current) = (store.revision(), things.cached().get(&Key::from_path("4")).unwrap());
    pass(&store, 81 * SECOND).await;
    assert!(matches!(things.watch(start, None), Err(Error::Expired { .. })));
    assert_eq!(things.watch(Revision(last.0 - 1), None).unwrap().try_next().unwrap().len(), 1);
    // The writer's thread lets go of its batch only after it has answered.
    let patience = real::now() + 60 * SECOND;
    while Arc::strong_count(&current) > 3 && real::now() < patience {
        real::sleep(Duration::from_millis(10)).await;
    }
    // Here, in the collection, and in the recent change.
    assert_eq!(Arc::strong_count(&current), 3);
}

#[tokio::test]
async fn a_held_revision_lasts_five_minutes() {
    let store = store();
    let things = store.collection("things");
    edit(&store, &things, 0..5).await;
    let (held, expected) = (store.revision(), list_at(&things, store.revision()));
    things.hold(held);
    edit(&store, &things, 5..40).await;
    pass(&store, LONGEST_HOLD).await;
    assert!(list_at(&things, held) == expected);
    pass(&store, 7 * SECOND).await;
    assert!(matches!(list_at(&things, held), Err(Error::Expired { .. })));
}

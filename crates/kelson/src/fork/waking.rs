//! Which change in a fork's store starts which of its controllers.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use kelson_controllers::runtime::Resource;
use kelson_controllers::{Interest, Running};
use kelson_store::{Body, Change, Snapshot, Store};
use serde::Deserialize;

pub(crate) fn wake_on_changes(store: &Store, controllers: &[Arc<Running>]) {
    let controllers: Vec<_> = controllers.iter().map(Arc::downgrade).collect();
    // Any later owner comes with a dependent's change, which starts the garbage collector.
    let snapshot = store.snapshot();
    let owners = LazyLock::new(move || owners_in(&snapshot));
    store.observe_all(move |prefix, change| {
        let is_concerned = |interest: &Interest| match interest {
            Interest::Resources(watched) => watched.iter().any(|resource| prefix_of(resource) == prefix),
            // Events own nothing, and expire by themselves.
            Interest::Ownership => prefix != "events" && bears_on_ownership(change, |uid| owners.contains(uid)),
        };
        controllers.iter().filter_map(|running| running.upgrade()).for_each(|running| running.wake(&is_concerned));
    });
}

fn prefix_of(resource: &Resource) -> String {
    match resource.is_built_in() {
        true => kelson_catalog::prefix_of(resource.group(), &resource.plural),
        false => format!("{}/{}", resource.group(), resource.plural),
    }
}

fn bears_on_ownership(change: &Change, is_owner: impl Fn(&str) -> bool) -> bool {
    let has = |field| change.previous.iter().chain([&change.object]).any(|object| object.body().raw(field).is_some());
    let uid = || serde_json::from_slice::<String>(change.object.body().raw("metadata.uid")?).ok();
    has("metadata.ownerReferences")
        || has("metadata.deletionTimestamp")
        || change.stored().is_none() && uid().is_none_or(|uid| is_owner(&uid))
}

/// The UIDs that any object names as its owners.
fn owners_in(snapshot: &Snapshot) -> HashSet<String> {
    #[derive(Deserialize)]
    struct Reference {
        uid: String,
    }
    let owners = |body: &Body| serde_json::from_slice::<Vec<Reference>>(body.raw("metadata.ownerReferences")?).ok();
    snapshot.iter().filter_map(|object| owners(&object.body())).flatten().map(|it| it.uid).collect()
}

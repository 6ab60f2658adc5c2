//! Which change in a fork's store starts which of its controllers.

use std::sync::Arc;

use kelson_controllers::runtime::Resource;
use kelson_controllers::{Interest, Running};
use kelson_store::{Change, Store};

pub(crate) fn wake_on_changes(store: &Store, controllers: &[Arc<Running>]) {
    let controllers: Vec<_> = controllers.iter().map(Arc::downgrade).collect();
    store.observe_all(move |prefix, change| {
        let is_concerned = |interest: &Interest| match interest {
            Interest::Resources(watched) => watched.iter().any(|resource| prefix_of(resource) == prefix),
            // Events own nothing, and expire by themselves.
            Interest::Ownership => prefix != "events" && bears_on_ownership(change),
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

fn bears_on_ownership(change: &Change) -> bool {
    let has = |field| change.previous.iter().chain([&change.object]).any(|object| object.body().raw(field).is_some());
    change.stored().is_none() || has("metadata.ownerReferences") || has("metadata.deletionTimestamp")
}

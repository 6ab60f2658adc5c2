//! Carries the ownership of the replica count between an object and its Scale.

use serde_json::Value;

use super::entries::{self, Entries, Entry, Identity};
use crate::fields::set;

const SCALE_VERSION: &str = "autoscaling/v1";
const SCALE_PATH: &[&str] = &["spec", "replicas"];

/// Makes those who own `path` in `parent` the owners of the Scale's `spec.replicas`.
pub fn lend_replicas(parent: &Value, path: &[&str], scale: &mut Value) {
    let lend = |entry: &Entry| {
        Entry::new(Identity { api_version: SCALE_VERSION, ..entry.identity() }, entry.time(), set::of_path(SCALE_PATH))
    };
    entries::take_list(scale);
    Entries(owners(parent, path).iter().map(lend).collect()).store(scale);
}

/// Makes those who own the written Scale's `spec.replicas` the only owners of `path` in `parent`.
pub fn return_replicas(parent: &mut Value, path: &[&str], api_version: &str, scale: &Value) {
    let mut entries = Entries::from_stored(entries::take_list(parent));
    let mut newcomers = owners(scale, SCALE_PATH);
    for entry in entries.0.iter_mut().filter(|entry| set::contains_path(&entry.fields, path)) {
        let lent = Identity { api_version: SCALE_VERSION, ..entry.identity() };
        match newcomers.iter().position(|owner| owner.identity() == lent && owner.time() == entry.time()) {
            Some(unchanged) => drop(newcomers.swap_remove(unchanged)),
            None => set::subtract(&mut entry.fields, &set::of_path(path)),
        }
    }
    for owner in newcomers {
        entries.grant(Identity { api_version, ..owner.identity() }, owner.time(), set::of_path(path));
    }
    entries.store(parent);
}

fn owners(object: &Value, path: &[&str]) -> Vec<Entry> {
    let Entries(mut entries) = Entries::from_stored(entries::list(object).cloned());
    entries.retain(|entry| set::contains_path(&entry.fields, path));
    entries
}

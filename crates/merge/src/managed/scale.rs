//! Carries the ownership of the replica count between an object and its Scale.

use serde_json::Value;

use super::entries::{self, Entries, Entry, Identity};
use crate::fields::set;

const SCALE_VERSION: &str = "autoscaling/v1";
const SCALE_PATH: &[&str] = &["spec", "replicas"];

/// Makes those who own the count in `parent` the owners of the Scale's `spec.replicas`. `path_in` tells where an API
/// version keeps the count.
pub fn lend_replicas<'p>(parent: &Value, path_in: impl Fn(&str) -> Vec<&'p str>, scale: &mut Value) {
    let lend = |entry: &Entry| {
        Entry::new(Identity { api_version: SCALE_VERSION, ..entry.identity() }, entry.time(), set::of_path(SCALE_PATH))
    };
    entries::take_list(scale);
    Entries(owners(parent, path_in).iter().map(lend).collect()).store(scale);
}

/// Makes those who own the written Scale's `spec.replicas` the only owners of the count in `parent`.
pub fn return_replicas<'p>(
    parent: &mut Value,
    path_in: impl Fn(&str) -> Vec<&'p str>,
    api_version: &str,
    scale: &Value,
) {
    let mut entries = Entries::from_stored(entries::take_list(parent));
    let mut newcomers = owners(scale, |_| SCALE_PATH.to_vec());
    for entry in &mut entries.0 {
        let path = path_in(entry.identity().api_version);
        if !set::contains_path(&entry.fields, &path) {
            continue;
        }
        let lent = Identity { api_version: SCALE_VERSION, ..entry.identity() };
        match newcomers.iter().position(|owner| owner.identity() == lent && owner.time() == entry.time()) {
            Some(unchanged) => drop(newcomers.swap_remove(unchanged)),
            None => set::subtract(&mut entry.fields, &set::of_path(&path)),
        }
    }
    for owner in newcomers {
        entries.grant(Identity { api_version, ..owner.identity() }, owner.time(), set::of_path(&path_in(api_version)));
    }
    entries.store(parent);
}

fn owners<'p>(object: &Value, path_in: impl Fn(&str) -> Vec<&'p str>) -> Vec<Entry> {
    let Entries(mut entries) = Entries::from_stored(entries::list(object).cloned());
    entries.retain(|entry| set::contains_path(&entry.fields, &path_in(entry.identity().api_version)));
    entries
}

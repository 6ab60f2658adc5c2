//! The resource under each key prefix.

use std::{collections::HashMap, sync::LazyLock};

pub use kelson_catalog::{PORT_CLAIMS, SERVER_LEASES, prefix_of};
use kelson_schema::builtin::{self, Resource, Version};

use crate::record;

/// The built-in resource under a prefix, in the version in which it is stored.
pub(crate) fn builtin_at(prefix: &str) -> Option<&'static Resource> {
    static STORED: LazyLock<HashMap<String, &Resource>> = LazyLock::new(|| {
        let is_stored_form = |resource: &&Resource| {
            let strategy = kelson_kinds::find(resource.api_version, resource.kind);
            resource.storage_version_hash.is_some() && strategy.is_some_and(|it| it.conversion.is_none())
        };
        Version::all()
            .flat_map(builtin::resources)
            .filter(is_stored_form)
            .map(|it| (prefix_of(it.group, it.plural), it))
            .collect()
    });
    STORED.get(if prefix == SERVER_LEASES { "services/endpoints" } else { prefix }).copied()
}

pub(crate) fn exists_in(version: Version, resource: &Resource) -> bool {
    builtin::resources(version).iter().any(|it| it.plural == resource.plural && it.group == resource.group)
}

/// The group and plural of the resource under a prefix. The server's own records have none.
pub(crate) fn resource_at(prefix: &str) -> Option<(&str, &str)> {
    let builtin = builtin_at(prefix).filter(|_| prefix != SERVER_LEASES);
    builtin.map(|resource| (resource.group, resource.plural)).or_else(|| prefix.split_once('/'))
}

/// Splits a path into a prefix that this version knows, and a key.
pub(crate) fn split(version: Version, path: &str) -> Option<(&str, &str)> {
    let (first, rest) = path.split_once('/')?;
    // The group of a custom resource always has a dot.
    if first == "services" || first.contains('.') {
        let (second, key) = rest.split_once('/')?;
        return Some((&path[..first.len() + 1 + second.len()], key));
    }
    let is_builtin = builtin_at(first).is_some_and(|resource| exists_in(version, resource));
    (is_builtin || [PORT_CLAIMS, record::PREFIX].contains(&first)).then_some((first, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_splits_after_its_resource() {
        let cases = [
            ("pods/shop/web", Some(("pods", "shop/web"))),
            ("minions/a.b", Some(("minions", "a.b"))),
            ("services/specs/shop/web", Some(("services/specs", "shop/web"))),
            ("example.com/widgets/one", Some(("example.com/widgets", "one"))),
            ("masterleases/192.0.2.1", Some(("masterleases", "192.0.2.1"))),
            ("ranges/servicenodeports", Some(("ranges", "servicenodeports"))),
            ("kelson/version", Some(("kelson", "version"))),
            ("leasecandidates/a/b", None),
            ("clustertrustbundles/a", None),
            ("health", None),
        ];
        for (path, expected) in cases {
            assert_eq!(split(Version::OLDEST, path), expected, "{path}");
        }
    }
}

//! Resources by the names that people type.

use std::sync::Arc;

use kelson_catalog::{Catalog, Resource};

/// Takes a plural, a singular, a kind or a short name, which may be followed by `.GROUP` or `.VERSION.GROUP`. As in
/// kubectl, the first in the order of discovery wins, and a short name counts only if nothing else fits.
pub fn find_resource<'a>(catalog: &'a Catalog, typed: &str) -> Option<&'a Arc<Resource>> {
    let (name, qualifier) = typed.split_once('.').map_or((typed, None), |(name, rest)| (name, Some(rest)));
    let in_group = catalog.resources().iter().filter(|resource| {
        let (version, group) = (&*resource.form.version, &*resource.name.group);
        qualifier.is_none_or(|it| it == group || it.split_once('.') == Some((version, group)))
    });
    let is_typed = |other: &String| other.eq_ignore_ascii_case(name);
    let by_name =
        in_group.clone().find(|it| [&it.name.resource, &it.singular, &it.form.kind].into_iter().any(is_typed));
    by_name.or_else(|| in_group.clone().find(|it| it.short_names.iter().any(is_typed)))
}

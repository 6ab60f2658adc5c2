//! The roles and bindings that a cluster starts with.

use crate::{Profile, blocks, columns, lines};

/// As JSON, without `apiVersion` and the label and annotation that all have.
pub struct DefaultRole {
    /// All but its rules.
    pub object: &'static str,
    pub rules: Vec<&'static str>,
}

pub fn default_roles(profile: Profile) -> impl Iterator<Item = DefaultRole> {
    let wanted = move |line| {
        let ([json], tags) = columns(line);
        profile.meets(&tags.list("gates")).then_some(json)
    };
    blocks(include_str!("../data/roles.txt"), profile.version(), move |head| wanted(head).is_some()).map(
        move |(head, members)| DefaultRole {
            object: columns::<1>(head).0[0],
            rules: lines(members, profile.version()).filter(|line| line.starts_with('\t')).filter_map(wanted).collect(),
        },
    )
}

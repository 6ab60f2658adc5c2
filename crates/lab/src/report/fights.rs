//! Two managers that keep undoing each other's change to a field.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use kelson_catalog::Catalog;
use serde::{Deserialize, Serialize};

use super::fields::{compare, tree};
use crate::record::{Author, Cut, Recording, Version};

/// With this many changes in turn it is a fight even if no value comes back, as with two writers of a timestamp.
const LONG_EXCHANGE: usize = 6;
/// These follow from other changes.
const SIDE_EFFECTS: [&str; 2] =
    ["metadata.generation", r#"metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]"#];

/// A field that two managers have changed in turn.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Fight {
    /// Such as `deployments.apps`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    /// Such as `spec.replicas`.
    pub field: String,
    pub managers: [Manager; 2],
    /// How often one of them changed what the other had set.
    pub overwrites: usize,
}

/// One side of a fight.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Manager {
    /// The field manager.
    pub manager: String,
    pub user: String,
}

/// A field manager and its user.
type Side<'a> = (&'a str, &'a str);

fn side(author: &Author) -> Side<'_> {
    (&author.manager, &author.user)
}

impl Recording {
    /// Those in which a user has a part, or all, and the changes that could not be looked at.
    pub(super) fn fights(&self, user: Option<&str>, catalog: &Catalog) -> (Vec<Fight>, Option<Cut>) {
        let (versions, mut objects) = (self.changes.all(), BTreeMap::<_, Vec<_>>::new());
        for version in &versions {
            objects.entry((&*version.prefix, &version.key)).or_default().push(version);
        }
        let is_wanted = |(_, author): Side| user.is_none_or(|user| author == user);
        let (mut fights, mut prefixes) = (Vec::new(), BTreeSet::new());
        for ((prefix, key), versions) in objects {
            let sides: BTreeSet<_> = versions.iter().filter_map(|it| it.author.as_deref()).map(side).collect();
            if !sides.iter().copied().any(is_wanted) {
                continue;
            }
            prefixes.insert(prefix);
            if sides.len() < 2 {
                continue;
            }
            for (field, turns) in turns_by_field(&versions) {
                for (pair, overwrites) in judge(&turns).filter(|(pair, _)| pair.iter().copied().any(is_wanted)) {
                    fights.push(Fight {
                        resource: super::resource_at(catalog, prefix),
                        namespace: key.namespace().into(),
                        name: key.name().into(),
                        field: field.clone(),
                        managers: pair.map(|(manager, user)| Manager { manager: manager.into(), user: user.into() }),
                        overwrites,
                    });
                }
            }
        }
        (fights, prefixes.into_iter().filter_map(|prefix| self.changes.cut_of(prefix)).reduce(Cut::joined))
    }
}

/// Who changed each field, and a hash of what to. A deletion comes as a turn of nobody.
fn turns_by_field<'a>(versions: &[&'a Version]) -> BTreeMap<String, Vec<(Option<Side<'a>>, u64)>> {
    let (mut turns, hasher) = (BTreeMap::<_, Vec<_>>::new(), RandomState::new());
    for version in versions {
        let author = version.author.as_deref().filter(|_| version.new.is_some()).map(side);
        let changes = compare(&tree(version.old.as_ref().map(|(_, body)| body)), &tree(version.new.as_ref()));
        for change in changes.into_iter().filter(|change| !SIDE_EFFECTS.contains(&&*change.path)) {
            turns.entry(change.path).or_default().push((author, hasher.hash_one(change.new)));
        }
    }
    turns
}

/// The pairs that fight over one field, with their overwrites. One correction is no fight: each side must have put
/// back a value of its own, unless the exchange is long.
fn judge<S: Copy + Ord>(turns: &[(Option<S>, u64)]) -> impl Iterator<Item = ([S; 2], usize)> + use<S> {
    let mut found = BTreeMap::<_, usize>::new();
    for life in turns.split(|(side, _)| side.is_none()) {
        // For each pair: its overwrites, and the sides that came back to a value.
        let (mut pairs, mut seen) = (BTreeMap::<_, (usize, BTreeSet<S>)>::new(), BTreeSet::new());
        let mut last = None;
        for (side, value) in life.iter().filter_map(|&(side, value)| Some((side?, value))) {
            let insists = !seen.insert((side, value));
            if let Some(other) = last.replace(side).filter(|other| *other != side) {
                let (overwrites, insisting) = pairs.entry([side.min(other), side.max(other)]).or_default();
                *overwrites += 1;
                insisting.extend(insists.then_some(side));
            }
        }
        for (pair, (overwrites, insisting)) in pairs {
            if insisting.len() == 2 || overwrites + 1 >= LONG_EXCHANGE {
                *found.entry(pair).or_default() += overwrites;
            }
        }
    }
    found.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fight_needs_both_sides_to_insist() {
        let cases = [
            ("one manager alone", "a1 a2 a1 a2 a1 a2", ""),
            ("a handover", "a1 b2 b3 b4", ""),
            ("one correction", "a1 b2 a1", ""),
            ("steps that two take in turn", "a1 b2 a3 b4", ""),
            ("each puts its value back", "a1 b2 a1 b2", "ab3"),
            ("a long exchange of new values", "a1 b2 a3 b4 a5 b6", "ab5"),
            ("a third is no party", "c0 a1 b2 a1 b2", "ab3"),
            ("the same steps in each life", "a1 b2 -0 a1 b2 -0 a1 b2", ""),
        ];
        for (rule, turns, expected) in cases {
            let turn = |word: &str| (word.chars().next().filter(|side| *side != '-'), word[1..].parse().unwrap());
            let turns: Vec<_> = turns.split(' ').map(turn).collect();
            let found: String = judge(&turns).map(|([one, other], count)| format!("{one}{other}{count}")).collect();
            assert_eq!(found, expected, "{rule}");
        }
    }
}

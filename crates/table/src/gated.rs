//! The fields and resources that belong to a feature gate. Kubernetes does not publish this, so `gated.txt` is kept by
//! hand, and `break-fields` checks it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::{Gate, Profile};

/// Each line is a gate, and below it come its fields, as `STRUCT JSON-NAME`, and its resources, as `PLURAL.GROUP`.
fn entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut gate = "";
    include_str!("../data/gated.txt").lines().filter_map(move |line| match line.strip_prefix('\t') {
        Some(member) => Some((gate, member)),
        None => {
            gate = line;
            None
        }
    })
}

/// The gates that must all be on for a write to keep this field.
pub fn gates_of_field(structure: &str, field: &str) -> Vec<Gate> {
    gates_of(&format!("{structure} {field}"))
}

pub(crate) fn serves(profile: Profile, group: &str, plural: &str) -> bool {
    gates_of(&format!("{plural}.{group}")).into_iter().all(|gate| profile.is_on(gate))
}

fn gates_of(member: &str) -> Vec<Gate> {
    static GATES: LazyLock<BTreeMap<&str, Vec<Gate>>> = LazyLock::new(|| {
        let mut gates = BTreeMap::<_, Vec<_>>::new();
        entries().for_each(|(gate, member)| gates.entry(member).or_default().extend(Gate::named(gate)));
        gates
    });
    GATES.get(member).cloned().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Version, find_struct, resources};

    #[test]
    fn each_entry_names_something() {
        for (gate, member) in entries() {
            let exists = |version| match member.split_once(' ') {
                Some((structure, name)) => {
                    find_struct(version, structure).is_some_and(|it| it.fields().any(|field| field.name == Some(name)))
                }
                None => resources(version).iter().any(|it| format!("{}.{}", it.plural, it.group) == member),
            };
            assert!(Gate::named(gate).is_some() && Version::all().any(exists), "{gate}: {member}");
        }
    }
}

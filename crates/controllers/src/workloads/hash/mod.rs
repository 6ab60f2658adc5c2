//! The hashes in the names of ReplicaSets and ControllerRevisions, with the values that Kubernetes gives them.
//!
//! A hash only names a new object. A stored one is recognised by its template, so another hash starts no rollout.

mod go_text;

use kelson_table::Version;
use serde_json::Value;

use super::{history::RevisionData, template::Template};
use crate::objects::Meta;

const MAX_NAME_LENGTH: usize = 253;
const FNV_OFFSET: u32 = 0x811c_9dc5;
const FNV_PRIME: u32 = 0x0100_0193;
/// A letter for each decimal digit. None is a vowel, so that a hash spells no word.
const DIGITS: &[u8; 10] = b"456789bcdf";

/// For Deployments and DaemonSets. `collisions` is how often the owner has found a name taken.
pub fn of_template(version: Version, template: &Template, collisions: i32) -> String {
    let text = go_text::of_template(version, &template.clone().into());
    let salt = (collisions != 0).then(|| u64::from(collisions.cast_unsigned()).to_le_bytes());
    let bytes = text.bytes().chain(salt.into_iter().flatten());
    spelled(bytes.fold(FNV_OFFSET, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME)))
}

/// For StatefulSets, which hash a revision's data as Go writes JSON.
pub fn of_revision(template: &Template, collisions: i32) -> String {
    let mut text = format!("{}{collisions}", Value::from(RevisionData { template: template.clone() }));
    for escaped in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        text = text.replace(escaped, &format!("\\u{:04x}", u32::from(escaped)));
    }
    spelled(text.bytes().fold(FNV_OFFSET, |hash, byte| hash.wrapping_mul(FNV_PRIME) ^ u32::from(byte)))
}

fn spelled(hash: u32) -> String {
    hash.to_string().bytes().map(|digit| char::from(DIGITS[usize::from(digit - b'0')])).collect()
}

/// A name for a child of `owner` that is not taken, and the hash in it. Each name that is taken raises `collisions`.
/// The same template and count give the same name, so a write that is repeated after a crash is refused.
pub fn free_name(
    owner: &Meta,
    hash: impl Fn(i32) -> String,
    collisions: &mut i32,
    is_taken: impl Fn(&str) -> bool,
) -> (String, String) {
    loop {
        let hash = hash(*collisions);
        let stem = owner.name.get(..MAX_NAME_LENGTH - hash.len() - 1).unwrap_or(&owner.name).trim_end_matches('.');
        let name = format!("{stem}-{hash}");
        if !is_taken(&name) {
            return (name, hash);
        }
        *collisions = collisions.checked_add(1).unwrap_or(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_taken_counts_as_a_collision() {
        let hashers: [fn(&Template, i32) -> String; 2] =
            [|it, count| of_template(Version::OLDEST, it, count), of_revision];
        for hasher in hashers {
            let (hash, owner, mut collisions) = (|count| hasher(&Template::default(), count), Meta::default(), 0);
            let (first, _) = free_name(&owner, hash, &mut collisions, |_| false);
            let second = free_name(&owner, hash, &mut collisions, |name| name == first);
            assert_eq!(collisions, 1);
            assert_ne!(second.0, first);
            assert_eq!(free_name(&owner, hash, &mut collisions, |_| false), second);
        }
    }
}

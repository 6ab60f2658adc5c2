//! The rights that each user has used. It is a set, so a request that repeats an earlier one adds nothing.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kelson_access::RightsWitness;
use kelson_catalog::Attributes;
use kelson_object::User;
use kelson_types::rbac::v1::PolicyRule;
use parking_lot::Mutex;

use super::words;

/// A right that is used on more objects than this counts as used on all.
const MAX_NAMES: usize = 100;
/// What an entry takes beside its text.
const OVERHEAD_BYTES: usize = 64;
/// A rule grants the product of its lists. No more than this many rights of one role are kept.
const MAX_PASSED_ON: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Right {
    pub verb: String,
    pub group: String,
    /// Empty for a right to a path.
    pub resource: String,
    pub subresource: String,
    /// Empty for the whole cluster.
    pub namespace: String,
    pub path: String,
    /// Empty for every name.
    pub names: BTreeSet<String>,
}

pub(crate) struct Rights(Mutex<State>);

#[derive(Default)]
struct State {
    /// The names, by the user and the other parts of the right.
    used: HashMap<Box<[u8]>, Vec<Box<str>>>,
    /// The groups that each user has been seen in.
    groups: HashMap<String, BTreeSet<String>>,
    /// A buffer, so that a right that is known costs no allocation.
    key: Vec<u8>,
    free_bytes: usize,
    is_cut: bool,
}

/// What is known of one user.
pub(crate) struct Usage {
    pub rights: Vec<Right>,
    pub groups: BTreeSet<String>,
    /// Whether some rights, of any user, found no room.
    pub is_cut: bool,
}

impl Rights {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self(Mutex::new(State { free_bytes: max_bytes, ..State::default() }))
    }

    pub fn of_user(&self, user: &str) -> Usage {
        let state = self.0.lock();
        let own = state.used.iter().filter(|(key, _)| words::split(key) == [user]);
        let rights = own.map(|(key, names)| {
            let [_, verb, group, resource, subresource, namespace, path] = words::split(key).map(String::from);
            let names = names.iter().map(|name| name.to_string()).collect();
            Right { verb, group, resource, subresource, namespace, path, names }
        });
        Usage {
            rights: rights.collect(),
            groups: state.groups.get(user).cloned().unwrap_or_default(),
            is_cut: state.is_cut,
        }
    }
}

impl State {
    /// `parts` are the verb, group, resource, subresource, namespace and path.
    fn add(&mut self, user: &User, parts: [&str; 6], name: &str) {
        let [verb, group, resource, subresource, namespace, path] = parts;
        self.key.clear();
        words::join(&[&user.name, verb, group, resource, subresource, namespace, path], &mut self.key);
        let mut has_room = |text_bytes: usize| {
            let left = self.free_bytes.checked_sub(OVERHEAD_BYTES + text_bytes);
            self.free_bytes = left.unwrap_or(self.free_bytes);
            self.is_cut |= left.is_none();
            left.is_some()
        };
        match self.used.get_mut(&*self.key) {
            Some(names) if names.is_empty() => {}
            Some(names) => match names.binary_search_by(|known| (**known).cmp(name)) {
                Ok(_) => {}
                Err(_) if name.is_empty() || names.len() >= MAX_NAMES => {
                    self.free_bytes += std::mem::take(names).iter().map(|it| OVERHEAD_BYTES + it.len()).sum::<usize>();
                }
                Err(place) if has_room(name.len()) => names.insert(place, name.into()),
                Err(_) => {}
            },
            None if has_room(OVERHEAD_BYTES + self.key.len() + name.len()) => {
                self.used.insert((*self.key).into(), if name.is_empty() { Vec::new() } else { vec![name.into()] });
                let groups = self.groups.entry(user.name.clone()).or_default();
                for group in &user.groups {
                    if !groups.contains(group) && has_room(group.len()) {
                        groups.insert(group.clone());
                    }
                }
            }
            None => {}
        }
    }
}

impl RightsWitness for Rights {
    fn used(&self, right: &Attributes) {
        let Attributes { user, verb, group, resource, subresource, namespace, name, .. } = right;
        let path = if right.is_resource() { "" } else { &right.path };
        // Looking at the record must not add to it. kelson's own pages ask for a right to every resource.
        if !path.starts_with("/kelson/") && (resource != "*" || !subresource.is_empty()) {
            self.0.lock().add(user, [verb.as_str(), group, resource, subresource, namespace, path], name);
        }
    }

    fn passed_on(&self, user: &Arc<User>, namespace: &str, rules: &[PolicyRule]) {
        let mut rights =
            rules.iter().flat_map(|rule| rule.verbs.iter().flat_map(move |verb| rights_in(rule, verb, namespace)));
        let mut state = self.0.lock();
        rights.by_ref().take(MAX_PASSED_ON).for_each(|(parts, name)| state.add(user, parts, name));
        state.is_cut |= rights.next().is_some();
    }
}

fn rights_in<'a>(
    rule: &'a PolicyRule,
    verb: &'a str,
    namespace: &'a str,
) -> impl Iterator<Item = ([&'a str; 6], &'a str)> {
    let names =
        move || rule.resource_names.iter().map(String::as_str).chain(rule.resource_names.is_empty().then_some(""));
    let resources = rule.api_groups.iter().flat_map(move |group| {
        rule.resources.iter().flat_map(move |entry| {
            let (resource, subresource) = entry.split_once('/').unwrap_or((entry, ""));
            names().map(move |name| ([verb, group, resource, subresource, namespace, ""], name))
        })
    });
    resources.chain(rule.non_resource_urls.iter().map(move |path| ([verb, "", "", "", "", path], "")))
}

#[cfg(test)]
mod tests {
    use kelson_catalog::Verb;

    use super::*;

    fn get(rights: &Rights, namespace: usize, name: usize) {
        let (resource, namespace, name) = ("pods".into(), namespace.to_string(), name.to_string());
        rights.used(&Attributes { verb: Verb::Get, resource, namespace, name, ..Attributes::default() });
    }

    #[test]
    fn very_many_names_stand_for_all() {
        let rights = Rights::new(1 << 20);
        (0..2 * MAX_NAMES).for_each(|name| get(&rights, 0, name % MAX_NAMES));
        assert_eq!(rights.of_user("").rights[0].names.len(), MAX_NAMES);
        get(&rights, 0, MAX_NAMES);
        assert_eq!(rights.of_user("").rights[0].names.len(), 0);
    }

    #[test]
    fn a_full_set_says_that_it_is_cut() {
        let rights = Rights::new(1000);
        (0..1000).for_each(|_| get(&rights, 0, 0));
        assert!(!rights.of_user("").is_cut);
        (0..1000).for_each(|namespace| get(&rights, namespace, 0));
        let usage = rights.of_user("");
        assert!(usage.is_cut && usage.rights.len() < 10);
    }
}

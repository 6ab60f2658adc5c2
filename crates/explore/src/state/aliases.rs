//! Names for what is different in every run: generated names, UIDs and addresses, wherever they are quoted.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::{EndState, Key};

/// What the names in undisturbed runs have in common.
#[derive(Default)]
pub(super) struct Naming {
    /// The parts of names that every run has.
    stable: BTreeSet<String>,
    /// The names that have other parts too, with a `*` for those.
    shapes: BTreeSet<String>,
}

impl Naming {
    pub(super) fn learn(runs: &[EndState]) -> Self {
        let parts_of = |run: &EndState| -> BTreeSet<String> {
            // What is gone by the end has a name that other objects may still hold.
            let keys = run.objects.keys().chain(&run.touched);
            keys.flat_map(|key| key.name.split(is_separator)).map(str::to_owned).collect()
        };
        let stable = runs.iter().map(parts_of).reduce(|common, next| &common & &next).unwrap_or_default();
        let mut naming = Self { stable, shapes: BTreeSet::new() };
        let names = runs.iter().flat_map(|run| &run.touched).map(|key| naming.shape(&key.name));
        naming.shapes = names.filter(|shape| shape.contains('*')).collect();
        naming
    }

    /// Neighbours share one `*`, as random text may hold any number of separators.
    fn shape(&self, name: &str) -> String {
        let (mut shape, mut star) = (String::new(), None);
        for piece in name.split_inclusive(is_separator) {
            let part = piece.trim_end_matches(is_separator);
            if self.stable.contains(part) && super::object::mask_times(part) == part {
                shape.push_str(piece);
                star = None;
            } else {
                shape.truncate(*star.get_or_insert(shape.len()));
                shape.extend(["*", &piece[part.len()..]]);
            }
        }
        shape
    }

    fn alias(&self, name: &str, generate_name: Option<&str>) -> Option<String> {
        let known = |name: &str| Some(self.shape(name)).filter(|shape| self.shapes.contains(shape));
        match generate_name.filter(|prefix| name.starts_with(prefix) && name.len() == prefix.len() + GENERATED_LENGTH) {
            Some(prefix) if self.shape(prefix.trim_end_matches(is_separator)).contains('*') => known(name),
            Some(prefix) => Some(format!("{prefix}*")),
            None => known(name),
        }
    }
}

const GENERATED_LENGTH: usize = 5;

fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric()
}

/// What stands for each such value of one run. A reference to something that is not there gets no alias.
pub(super) struct Aliases(HashMap<String, String>);

impl Aliases {
    pub(super) fn of(run: &EndState, naming: &Naming) -> Self {
        let made = run.touched.iter().filter(|key| run.at_start(key).is_none());
        let names = made.filter_map(|key| {
            Some((key.name.clone(), naming.alias(&key.name, run.objects.get(key)?.generate_name.as_deref())?))
        });
        let mut aliases = Self(names.collect());
        for (key, object) in &run.objects {
            let owner = aliases.key(key);
            let addresses = object.addresses.iter().map(|address| (address.clone(), format!("<address of {owner}>")));
            aliases.0.extend(addresses.chain([(object.uid.clone(), format!("<uid of {owner}>"))]));
        }
        aliases.0.remove("");
        aliases
    }

    pub(super) fn key(&self, key: &Key) -> Key {
        let alias = |name: &String| self.0.get(name).unwrap_or(name).clone();
        Key { resource: key.resource.clone(), namespace: alias(&key.namespace), name: alias(&key.name) }
    }

    pub(super) fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Object(fields) => {
                let mut aliased = serde_json::Map::new();
                for (name, value) in fields {
                    let mut name = self.text(name);
                    // Two generated names have one alias.
                    while aliased.contains_key(&name) {
                        name.push('*');
                    }
                    aliased.insert(name, self.value(value));
                }
                aliased.into()
            }
            other => other.clone(),
        }
    }

    fn text(&self, text: &str) -> String {
        let ends_name = |c: char| is_separator(c) && !['-', '.'].contains(&c);
        // An IPv6 address has colons, and a name may be the first label of a host's.
        self.0
            .get(text)
            .cloned()
            .unwrap_or_else(|| self.replace(text, ends_name, &|word| self.replace(word, |c| c == '.', &str::to_owned)))
    }

    fn replace(&self, text: &str, ends_word: fn(char) -> bool, otherwise: &dyn Fn(&str) -> String) -> String {
        let replaced = text.split_inclusive(ends_word).map(|piece| {
            let word = piece.trim_end_matches(ends_word);
            self.0.get(word).cloned().unwrap_or_else(|| otherwise(word)) + &piece[word.len()..]
        });
        replaced.collect()
    }
}

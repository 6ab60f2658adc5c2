//! What the same field had in common in all undisturbed runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::object::join;

pub(super) enum Pattern {
    /// Null stands for a field that is absent.
    Exact(Value),
    /// Text in which some words vary.
    Words(Vec<Option<String>>),
    /// It was always there, and never quite the same.
    Present,
    Anything,
    /// If the runs had different keys, then the map is open to any others.
    Fields {
        known: BTreeMap<String, Pattern>,
        is_open: bool,
    },
}

/// A field that does not fit its pattern. Null stands for nothing.
pub(super) struct Mismatch {
    pub path: String,
    pub expected: Value,
    pub found: Value,
}

const VARIES: &str = "<varies>";

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(ends_word)
}

pub(super) fn ends_word(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | ',' | '=' | ':' | '@')
}

impl Pattern {
    pub(super) fn learn(samples: &[&Value]) -> Self {
        let Some((first, others)) = samples.split_first() else { return Self::Anything };
        if others.iter().all(|other| other == first) && !first.is_object() {
            return Self::Exact((*first).clone());
        }
        if let Some(maps) = samples.iter().map(|it| it.as_object()).collect::<Option<Vec<_>>>() {
            let names: BTreeSet<_> = maps.iter().flat_map(|map| map.keys()).collect();
            let in_all = |name: &String| maps.iter().map(|map| map.get(name)).collect::<Option<Vec<_>>>();
            let known: BTreeMap<_, _> =
                names.iter().filter_map(|&name| Some((name.clone(), Self::learn(&in_all(name)?)))).collect();
            return Self::Fields { is_open: known.len() < names.len(), known };
        }
        let texts: Option<Vec<Vec<_>>> = samples.iter().map(|it| Some(words(it.as_str()?).collect())).collect();
        match texts {
            Some(texts) if texts.iter().all(|text| text.len() == texts[0].len()) => {
                let stable =
                    |(at, word): (usize, &&str)| texts.iter().all(|it| it[at] == *word).then(|| word.to_string());
                Self::Words(texts[0].iter().enumerate().map(stable).collect())
            }
            _ if samples.iter().any(|it| it.is_null()) => Self::Anything,
            _ => Self::Present,
        }
    }

    pub(super) fn mismatches(&self, found: &Value) -> Vec<Mismatch> {
        let mut mismatches = Vec::new();
        self.check("", found, &mut mismatches);
        mismatches
    }

    fn check(&self, path: &str, found: &Value, mismatches: &mut Vec<Mismatch>) {
        let fits = match (self, found) {
            (Self::Exact(Value::Null), Value::Object(fields)) => {
                return fields.iter().for_each(|(name, value)| self.check(&join(path, name), value, mismatches));
            }
            (Self::Exact(expected), _) => expected == found,
            (Self::Words(expected), Value::String(text)) => {
                // Random text may hold what ends a word, and then nothing can be said.
                let found: Vec<_> = words(text).collect();
                let fits = |(expected, found): (&Option<String>, &&str)| expected.as_ref().is_none_or(|it| it == found);
                found.len() != expected.len() || expected.iter().zip(&found).all(fits)
            }
            (Self::Words(_) | Self::Present, _) => !found.is_null(),
            (Self::Anything, _) => true,
            (Self::Fields { known, is_open }, Value::Object(_) | Value::Null) => {
                known.iter().for_each(|(name, pattern)| pattern.check(&join(path, name), &found[name], mismatches));
                let others = found.as_object().into_iter().flatten().filter(|it| !is_open && !known.contains_key(it.0));
                return others.for_each(|it| Self::Exact(Value::Null).check(&join(path, it.0), it.1, mismatches));
            }
            (Self::Fields { .. }, _) => false,
        };
        if !fits {
            mismatches.push(Mismatch { path: path.to_owned(), expected: self.shown(), found: found.clone() });
        }
    }

    fn shown(&self) -> Value {
        match self {
            Self::Exact(value) => value.clone(),
            Self::Words(words) => words.iter().map(|word| word.as_deref().unwrap_or(VARIES)).collect::<String>().into(),
            Self::Present | Self::Anything => VARIES.into(),
            Self::Fields { known, .. } => known.iter().map(|(name, it)| (name.clone(), it.shown())).collect(),
        }
    }

    /// Shows `visit` each part that varies, by the names that lead to it.
    pub(super) fn varying<'a>(&'a self, route: &mut Vec<&'a str>, visit: &mut dyn FnMut(&[&'a str], &'a Self)) {
        match self {
            Self::Exact(_) => {}
            Self::Fields { known, is_open } => {
                if *is_open {
                    visit(route, self);
                }
                for (name, pattern) in known {
                    route.push(name);
                    pattern.varying(route, visit);
                    route.pop();
                }
            }
            _ => visit(route, self),
        }
    }
}

//! The end state of undisturbed runs, and how another differs from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::aliases::{Aliases, Naming};
use super::object::join;
use super::pattern::{Mismatch, Pattern, ends_word, words};
use super::{EndState, Key};

const HIDDEN: &str = "(hidden)";
/// Shorter values may be equal by chance.
const SHORTEST_SECRET: usize = 6;
/// Pairing objects of one generated name compares each with each, up to this many.
const MOST_PAIRED: usize = 50;

/// The objects of a run by their aliased keys, each with its true key. Generated names put several under one.
type Pools = BTreeMap<Key, Vec<(Key, Value)>>;

pub struct Expected {
    naming: Naming,
    objects: BTreeMap<Key, Vec<Pattern>>,
    /// The objects of the start that any of the runs touched.
    touched: BTreeSet<Key>,
    /// Random values of Secrets, each with the places that always held a copy.
    copies: Vec<Vec<Place>>,
    secrets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Difference {
    Missing { object: Key },
    Extra { object: Key },
    Duplicated { object: Key, expected: usize, found: Vec<String> },
    Different { object: Key, path: String, expected: Value, found: Value },
}

/// An object that the undisturbed runs did not all end with.
#[derive(Debug, thiserror::Error)]
#[error("undisturbed runs disagree: they ended with {counts:?} of {object}")]
pub struct Disagreement {
    object: Key,
    counts: Vec<usize>,
}

/// One word of a field, or all of it.
struct Place {
    object: Key,
    route: Vec<String>,
    word: Option<usize>,
}

impl Expected {
    pub fn learn(runs: &[EndState]) -> Result<Self, Disagreement> {
        let naming = Naming::learn(runs);
        let of_start =
            |run: &EndState| Vec::from_iter(run.touched.iter().filter(|it| run.at_start(it).is_some()).cloned());
        let touched = runs.iter().flat_map(of_start).collect();
        let pools: Vec<_> = runs.iter().map(|run| pools(run, &Aliases::of(run, &naming), &touched)).collect();
        let mut objects = BTreeMap::new();
        for key in pools.iter().flat_map(Pools::keys).collect::<BTreeSet<_>>() {
            let members: Vec<_> = pools.iter().map(|run| run.get(key).map_or(&[][..], Vec::as_slice)).collect();
            if members.iter().any(|pool| pool.len() != members[0].len()) {
                return Err(Disagreement { object: key.clone(), counts: members.iter().map(|it| it.len()).collect() });
            }
            objects.insert(key.clone(), learn_pool(&members));
        }
        let (copies, secrets) = (copies(&objects, &pools), runs.iter().flat_map(secrets).collect());
        Ok(Self { naming, objects, touched, copies, secrets })
    }

    pub fn differences(&self, run: &EndState) -> Vec<Difference> {
        let aliases = Aliases::of(run, &self.naming);
        let found = pools(run, &aliases, &self.touched);
        let only_here = run
            .touched
            .difference(&self.touched)
            .filter_map(|key| Some((key.clone(), vec![Pattern::learn(&[&aliases.value(&run.at_start(key)?.fields)])])));
        let only_here: BTreeMap<_, _> = only_here.collect();
        let mut differences = Vec::new();
        for key in self.objects.keys().chain(only_here.keys()).chain(found.keys()).collect::<BTreeSet<_>>() {
            let patterns = self.objects.get(key).or(only_here.get(key)).map_or(&[][..], Vec::as_slice);
            differences.extend(compare_pool(key, patterns, found.get(key).map_or(&[], Vec::as_slice)));
        }
        differences.extend(self.copies.iter().flat_map(|places| broken_copies(places, &found)));
        let secrets: Vec<_> = secrets(run).chain(self.secrets.iter().cloned()).collect();
        differences.iter_mut().for_each(|difference| difference.hide(&secrets));
        differences
    }

    /// The fields that were learned to vary by themselves.
    pub fn varying(&self) -> BTreeSet<String> {
        let mut fields = BTreeSet::new();
        for (key, pattern) in self.objects.iter().flat_map(|(key, pool)| pool.iter().map(move |it| (key, it))) {
            pattern.varying(&mut Vec::new(), &mut |route, _| _ = fields.insert(format!("{key}: {}", path(route))));
        }
        fields
    }
}

fn path(route: &[impl AsRef<str>]) -> String {
    route.iter().fold(String::new(), |path, name| join(&path, name.as_ref()))
}

fn pools(run: &EndState, aliases: &Aliases, also: &BTreeSet<Key>) -> Pools {
    let mut pools = Pools::new();
    for (key, object) in run.touched.union(also).filter_map(|key| run.objects.get_key_value(key)) {
        pools.entry(aliases.key(key)).or_default().push((key.clone(), aliases.value(&object.fields)));
    }
    pools
}

/// Pairs the members of the first run's pool with the likest of each other run's.
fn learn_pool(runs: &[&[(Key, Value)]]) -> Vec<Pattern> {
    if runs[0].len() > MOST_PAIRED {
        let all: Vec<_> = runs.iter().copied().flatten().map(|it| &it.1).collect();
        return runs[0].iter().map(|_| Pattern::learn(&all)).collect();
    }
    let firsts: Vec<_> = runs[0].iter().map(|it| Pattern::learn(&[&it.1])).collect();
    let mut samples = vec![Vec::new(); firsts.len()];
    for pool in runs {
        pair(&firsts, pool).into_iter().for_each(|(first, member, _)| samples[first].push(&pool[member].1));
    }
    samples.iter().map(|samples| Pattern::learn(samples)).collect()
}

/// The best fits first. Each index is used once.
fn pair(patterns: &[Pattern], members: &[(Key, Value)]) -> Vec<(usize, usize, Vec<Mismatch>)> {
    let fit = |pattern: usize, member: usize| (pattern, member, patterns[pattern].mismatches(&members[member].1));
    if patterns.len() > MOST_PAIRED {
        return (0..patterns.len().min(members.len())).map(|at| fit(at, at)).collect();
    }
    let all = (0..patterns.len()).flat_map(|pattern| (0..members.len()).map(move |member| fit(pattern, member)));
    let mut fits: Vec<_> = all.collect();
    fits.sort_by_key(|fit| fit.2.len());
    let (mut has_member, mut has_pattern) = (vec![false; patterns.len()], vec![false; members.len()]);
    fits.retain(|&(pattern, member, _)| {
        let is_free = !has_member[pattern] && !has_pattern[member];
        has_member[pattern] |= is_free;
        has_pattern[member] |= is_free;
        is_free
    });
    fits
}

fn compare_pool(key: &Key, patterns: &[Pattern], found: &[(Key, Value)]) -> Vec<Difference> {
    match (patterns.len(), found.len()) {
        (0, _) => found.iter().map(|(object, _)| Difference::Extra { object: object.clone() }).collect(),
        (expected, count) if count < expected => vec![Difference::Missing { object: key.clone() }; expected - count],
        (expected, count) if count > expected => {
            let found = found.iter().map(|(key, _)| key.name.clone()).collect();
            vec![Difference::Duplicated { object: key.clone(), expected, found }]
        }
        _ => {
            let differences = pair(patterns, found).into_iter().flat_map(|(_, member, mismatches)| {
                let object = &found[member].0;
                mismatches.into_iter().map(|Mismatch { path, expected, found }| Difference::Different {
                    object: object.clone(),
                    path,
                    expected,
                    found,
                })
            });
            differences.collect()
        }
    }
}

impl Place {
    fn read<'a>(&self, run: &'a Pools) -> Option<&'a str> {
        let [(_, fields)] = run.get(&self.object)?.as_slice() else { return None };
        let text = self.route.iter().fold(fields, |value, name| &value[name]).as_str()?;
        self.word.map_or(Some(text), |at| Some(words(text).nth(at)?.trim_end_matches(ends_word)))
    }

    fn is_secret(&self) -> bool {
        self.object.resource == "secrets" && self.route.first().is_some_and(|name| name == "data")
    }
}

/// Other random values are not followed: two objects may carry the ID of the process that made each.
fn copies(objects: &BTreeMap<Key, Vec<Pattern>>, runs: &[Pools]) -> Vec<Vec<Place>> {
    let mut by_values = BTreeMap::<Vec<&str>, Vec<Place>>::new();
    for (key, patterns) in objects {
        let [pattern] = patterns.as_slice() else { continue };
        pattern.varying(&mut Vec::new(), &mut |route, pattern| {
            let varying_words = match pattern {
                Pattern::Words(words) if words.iter().any(Option::is_some) => {
                    (0..words.len()).filter(|&at| words[at].is_none()).map(Some).collect()
                }
                _ => vec![None],
            };
            for word in varying_words.into_iter().filter(|_| route.first() != Some(&"metadata")) {
                let place = Place { object: key.clone(), route: route.iter().map(|it| it.to_string()).collect(), word };
                let values = runs.iter().map(|run| place.read(run).filter(|it| it.len() >= SHORTEST_SECRET));
                if let Some(values) = values.collect() {
                    by_values.entry(values).or_default().push(place);
                }
            }
        });
    }
    let groups = by_values.into_values().filter(|places| places.len() > 1 && places.iter().any(Place::is_secret));
    let secret_first = |mut places: Vec<Place>| {
        places.sort_by_key(|place| !place.is_secret());
        places
    };
    groups.map(secret_first).collect()
}

fn broken_copies(places: &[Place], run: &Pools) -> Vec<Difference> {
    let Some((source, value)) = places.first().and_then(|it| Some((it, it.read(run)?))) else { return Vec::new() };
    let holds_another = |place: &&Place| {
        let whole = Place { object: place.object.clone(), route: place.route.clone(), word: None };
        whole.read(run).is_some_and(|text| !text.contains(value))
    };
    let broken = places[1..].iter().filter(holds_another).map(|place| Difference::Different {
        object: place.object.clone(),
        path: path(&place.route),
        expected: format!("<a copy of {} in {}>", path(&source.route), source.object).into(),
        found: "<another value>".into(),
    });
    broken.collect()
}

fn secrets(run: &EndState) -> impl Iterator<Item = String> {
    let secrets = run.objects.iter().filter(|(key, _)| key.resource == "secrets");
    let values = secrets.filter_map(|(_, secret)| secret.fields["data"].as_object()).flat_map(|data| data.values());
    values.filter_map(Value::as_str).filter(|it| it.len() >= SHORTEST_SECRET).map(str::to_owned)
}

impl Difference {
    /// What is left without names and values, which depend on what the operator happened to do first.
    pub fn signature(&self) -> String {
        match self {
            Self::Missing { object } => format!("missing {}", object.resource),
            Self::Extra { object } => format!("extra {}", object.resource),
            Self::Duplicated { object, .. } => format!("duplicated {}", object.resource),
            Self::Different { object, path, .. } => format!("different {} {path}", object.resource),
        }
    }

    fn hide(&mut self, secrets: &[String]) {
        let Self::Different { object, path, expected, found } = self else { return };
        let is_secret =
            object.resource == "secrets" && (path.starts_with("data") || path.starts_with("metadata.annotations"));
        for value in [expected, found] {
            let Value::String(text) = value else { continue };
            if is_secret && !(text.starts_with("<a") && text.ends_with('>')) {
                *text = HIDDEN.to_owned();
            }
            secrets.iter().for_each(|secret| *text = text.replace(secret, HIDDEN));
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const LONGEST: usize = 200;
        let shown = |value: &Value| match value.to_string() {
            _ if value.is_null() => "nothing".to_owned(),
            text if text.len() > LONGEST => format!("{}...", &text[..text.floor_char_boundary(LONGEST)]),
            text => text,
        };
        match self {
            Self::Missing { object } => write!(formatter, "missing: {object}"),
            Self::Extra { object } => write!(formatter, "extra: {object}"),
            Self::Duplicated { object, expected, found } => {
                let names = found.iter().take(5).map(String::as_str).collect::<Vec<_>>().join(", ");
                write!(formatter, "duplicated: {object}: expected {expected}, found {} ({names})", found.len())
            }
            Self::Different { object, path, expected, found } => {
                write!(formatter, "different: {object}: {path}: expected {}, found {}", shown(expected), shown(found))
            }
        }
    }
}

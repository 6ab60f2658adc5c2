//! The feature gates of each version.

use std::fmt;

use crate::{Tags, Version, columns, lines};

include!(concat!(env!("OUT_DIR"), "/gates.rs"));

impl Gate {
    pub fn named(name: &str) -> Option<Self> {
        GATES.binary_search_by_key(&name, |(_, name)| name).ok().map(|index| GATES[index].0)
    }

    pub fn name(self) -> &'static str {
        GATES[self as usize].1
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a gate is in one version.
#[derive(Clone, Copy, Debug)]
pub struct GateState {
    pub gate: Gate,
    tags: Tags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Alpha,
    Beta,
    Stable,
    Deprecated,
}

impl GateState {
    pub fn stage(&self) -> Stage {
        match self.tags.get("stage") {
            Some("alpha") => Stage::Alpha,
            Some("beta") => Stage::Beta,
            Some("deprecated") => Stage::Deprecated,
            _ => Stage::Stable,
        }
    }

    pub fn is_on_by_default(&self) -> bool {
        self.tags.has("on")
    }

    /// It may be set only to its default.
    pub fn is_locked(&self) -> bool {
        self.tags.has("locked")
    }

    /// The gates that must be on while it is.
    pub fn needs(&self) -> impl Iterator<Item = Gate> + use<> {
        self.tags.list("needs").into_iter().filter_map(Gate::named)
    }
}

/// The gates that a version knows by name.
pub fn gates(version: Version) -> impl Iterator<Item = GateState> {
    lines(include_str!("../data/gates.txt"), version).filter_map(|line| {
        let ([name], tags) = columns(line);
        Some(GateState { gate: Gate::named(name)?, tags })
    })
}

/// A set of gates.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Gates([u64; GATES.len().div_ceil(64)]);

impl Gates {
    pub(crate) fn on_by_default(version: Version) -> Self {
        DEFAULTS[version.index()]
    }

    pub fn contains(&self, gate: Gate) -> bool {
        self.0[gate as usize / 64] & (1 << (gate as usize % 64)) != 0
    }

    pub fn set(&mut self, gate: Gate, is_member: bool) {
        let (word, bit) = (&mut self.0[gate as usize / 64], 1 << (gate as usize % 64));
        *word = if is_member { *word | bit } else { *word & !bit };
    }

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }

    pub fn iter(&self) -> impl Iterator<Item = Gate> {
        GATES.iter().map(|(gate, _)| *gate).filter(|gate| self.contains(*gate))
    }
}

impl fmt::Debug for Gates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

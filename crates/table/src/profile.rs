//! Which Kubernetes a cluster is.

use crate::{Gate, Gates, Version};

/// A version, and the feature gates that are on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Profile {
    version: Version,
    on: Gates,
}

/// A difference between versions that Kubernetes put behind no gate. Declare it as a constant that names it.
#[derive(Clone, Copy, Debug)]
pub struct Change(&'static str);

impl Change {
    /// `version` is the first that has it, such as `1.36`.
    pub const fn since(version: &'static str) -> Self {
        Self(version)
    }
}

impl Profile {
    /// With every gate at its default.
    pub fn of(version: Version) -> Self {
        Self { version, on: Gates::on_by_default(version) }
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// A gate that a version no longer has keeps its last default. One that it does not have yet is off, unless it was
    /// made only to retire what older versions do.
    pub fn is_on(&self, gate: Gate) -> bool {
        self.on.contains(gate)
    }

    pub fn has(&self, change: Change) -> bool {
        self.version.name() >= change.0
    }

    #[must_use]
    pub fn with(mut self, gate: Gate, is_on: bool) -> Self {
        self.on.set(gate, is_on);
        self
    }

    #[must_use]
    pub fn with_all(self, gates: Gates) -> Self {
        Self { on: self.on.union(gates), ..self }
    }

    /// Whether each of the conditions, which are `Gate` or `!Gate`, holds.
    pub(crate) fn meets(&self, conditions: &[&str]) -> bool {
        conditions.iter().all(|condition| {
            let name = condition.trim_start_matches('!');
            Gate::named(name).is_some_and(|gate| self.is_on(gate)) == (name == *condition)
        })
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self::of(Version::DEFAULT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gates;

    fn profile(version: &str) -> Profile {
        Profile::of(version.parse().unwrap())
    }

    #[test]
    fn a_gate_has_a_value_in_every_version() {
        let cases = [
            ("it turns on", Gate::DeploymentReplicaSetTerminatingReplicas, "1.34", "1.35"),
            ("it does not exist at first", Gate::ConstrainedImpersonation, "1.34", "1.36"),
        ];
        for (rule, gate, off, on) in cases {
            assert!(!profile(off).is_on(gate) && profile(on).is_on(gate), "{rule}");
        }
        assert!(gates(Version::NEWEST).all(|state| state.gate != Gate::JobManagedBy));
        assert!(Profile::of(Version::NEWEST).is_on(Gate::JobManagedBy), "a removed gate stays on");
    }

    #[test]
    fn a_change_holds_from_its_version_on() {
        let has = |version| profile(version).has(Change::since("1.36"));
        assert_eq!(["1.35", "1.36", "1.37"].map(has), [false, true, true]);
    }

    #[test]
    fn a_default_has_what_it_needs() {
        for version in Version::all() {
            let profile = Profile::of(version);
            for state in gates(version).filter(|state| state.is_on_by_default()) {
                assert!(state.needs().all(|needed| profile.is_on(needed)), "{} in {version}", state.gate);
            }
        }
    }
}

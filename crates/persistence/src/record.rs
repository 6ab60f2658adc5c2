//! The record, stored beside a cluster's objects, of which Kubernetes they belong to.

use kelson_store::{Body, Collection, Key, Revision, Store, Write};
use kelson_table::{Gate, Profile, Version};
use serde_json::{Value, json};

/// The prefix of kelson's own records. No resource has it, so they are neither served nor encrypted.
pub(crate) const PREFIX: &str = "kelson";
pub(crate) const KIND: &str = "ClusterVersion";
const NAME: &str = "version";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The 37 of 1.37. A newer kelson may have written one that this kelson does not have.
    pub minor: u32,
    /// The gates that were not at their defaults, on which the defaults of some fields depend.
    switched: Vec<String>,
}

impl Record {
    /// Where it is below etcd's prefix.
    pub const PATH: &str = "kelson/version";
    /// What the releases served that kept no record.
    pub const UNRECORDED: Self = Self { minor: 34, switched: Vec::new() };

    pub fn of(profile: Profile) -> Self {
        let switched = kelson_table::gates(profile.version())
            .filter(|state| profile.is_on(state.gate) != state.is_on_by_default())
            .map(|state| state.gate.name().to_owned());
        Self { minor: profile.version().minor(), switched: switched.collect() }
    }

    pub fn version(&self) -> Result<Version, String> {
        Version::all().find(|version| version.minor() == self.minor).ok_or_else(|| {
            format!("this cluster is Kubernetes 1.{}, which this kelson does not have; run one that has it", self.minor)
        })
    }

    pub fn profile(&self) -> Result<Profile, String> {
        let defaults = Profile::of(self.version()?);
        let gates = self.switched.iter().filter_map(|name| Gate::named(name));
        Ok(gates.fold(defaults, |profile, gate| profile.with(gate, !defaults.is_on(gate))))
    }

    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let tree: Value = serde_json::from_slice(json).unwrap_or_default();
        let minor = tree["kubernetes"].as_str().and_then(|version| version.strip_prefix("1.")?.parse().ok());
        let minor = minor.ok_or_else(|| format!("the record {} does not name a version of Kubernetes", Self::PATH))?;
        let switched = tree["switchedGates"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Ok(Self { minor, switched: switched.map(str::to_owned).collect() })
    }

    pub fn collection(store: &Store) -> Collection {
        store.collection(PREFIX)
    }

    pub fn read(store: &Store) -> Result<Option<(Self, Revision)>, String> {
        let stored = Self::collection(store).cached().get(&Key::new("", NAME));
        stored.map(|stored| Ok((Self::parse(stored.body().json())?, stored.revision()))).transpose()
    }

    /// The record that a store has or implies. An empty store has none.
    pub fn of_store(store: &Store) -> Result<Option<Self>, String> {
        let implied = || (!store.prefixes().is_empty()).then_some(Self::UNRECORDED);
        Ok(Self::read(store)?.map(|(record, _)| record).or_else(implied))
    }

    /// `replaced` is the revision of the record that the store has.
    pub fn write(&self, store: &Store, replaced: Option<Revision>) -> Write {
        let version = format!("1.{}", self.minor);
        let tree = json!({"metadata": {"name": NAME}, "kubernetes": version, "switchedGates": self.switched});
        let (records, key, body) = (Self::collection(store), Key::new("", NAME), Body::encode("kelson.dev/v1", &tree));
        match replaced {
            Some(revision) => Write::update(&records, key, revision, body),
            None => Write::create(&records, key, body),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clusters have this text, so it must never stop parsing.
    #[test]
    fn a_stored_record_gives_its_profile() {
        let stored = br#"{"metadata":{"name":"version"},"kubernetes":"1.35","switchedGates":["EnvFiles"]}"#;
        let profile = Profile::of("1.35".parse().unwrap()).with(Gate::EnvFiles, false);
        assert_eq!(Record::parse(stored), Ok(Record::of(profile)));
        assert_eq!(Record::of(profile).profile(), Ok(profile));
        assert_eq!(Record::PATH, format!("{PREFIX}/{NAME}"));
    }

    #[test]
    fn a_garbled_or_unknown_version_is_named() {
        assert!(Record::parse(b"k8s\0").unwrap_err().contains("does not name a version"));
        assert!(Record::parse(br#"{"kubernetes":"1.99"}"#).unwrap().profile().unwrap_err().contains("1.99"));
    }
}

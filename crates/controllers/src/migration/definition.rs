//! What a migration writes into the status of a custom resource's definition.

use jiff::Timestamp;
use kelson_types::apiextensions::v1::CustomResourceDefinition;

use super::plan::Outcome;
use crate::{
    objects::{Meta, whole_seconds},
    typed::Partial,
};

const MIGRATING: &str = "StorageMigrating";

/// A merge patch that holds only for the version of the definition that it was made from.
pub type Edit = Partial<CustomResourceDefinition>;

view! {
    pub struct Definition: apiextensions::v1::CustomResourceDefinition {
        metadata: Meta,
        spec: DefinitionSpec,
        status: DefinitionStatus,
    }

    struct DefinitionSpec: apiextensions::v1::CustomResourceDefinitionSpec {
        versions: Vec<DefinedVersion>,
    }

    struct DefinedVersion: apiextensions::v1::CustomResourceDefinitionVersion {
        name: String,
        served: bool,
        storage: bool,
    }

    struct DefinitionStatus: apiextensions::v1::CustomResourceDefinitionStatus {
        conditions: Vec<DefinitionCondition>,
    }

    /// It has every field, since the list is written back whole.
    struct DefinitionCondition: apiextensions::v1::CustomResourceDefinitionCondition {
        r#type: String,
        status: String,
        reason: String,
        message: String,
        last_transition_time: Option<Timestamp>,
        observed_generation: Option<i64>,
    }
}

impl Definition {
    pub fn served_storage_version(&self) -> Option<&str> {
        self.storage().filter(|version| version.served).map(|version| version.name.as_str())
    }

    pub fn begin(&self, migration: &str, now: Timestamp) -> Option<Edit> {
        let message = format!("The migration {migration} is running");
        let is_told = self.mark().is_some_and(|mark| mark.message == message);
        (!is_told).then(|| self.marked("True", "MigrationRunning", message, now))
    }

    /// After any edit, the storage version may have been another for a while.
    pub fn has_the_spec_of(&self, before: &Self) -> bool {
        (&self.metadata.uid, self.metadata.generation) == (&before.metadata.uid, before.metadata.generation)
    }

    pub fn conclude(&self, outcome: &Outcome, now: Timestamp) -> Edit {
        if let Err(why) = outcome {
            return self.marked("False", "MigrationFailed", why.clone(), now);
        }
        let mut edit = self.marked("False", "MigrationSucceeded", "Every object is in the storage version".into(), now);
        set!(edit, status.stored_versions: Vec::from_iter(self.storage().map(|version| &version.name)));
        edit
    }

    pub fn abandon(&self, now: Timestamp) -> Option<Edit> {
        self.mark().map(|_| self.marked("False", "MigrationFailed", "The migration was called off".into(), now))
    }

    fn storage(&self) -> Option<&DefinedVersion> {
        self.spec.versions.iter().find(|version| version.storage)
    }

    fn mark(&self) -> Option<&DefinitionCondition> {
        self.status.conditions.iter().find(|it| it.r#type == MIGRATING && it.status == "True")
    }

    fn marked(&self, status: &str, reason: &str, message: String, now: Timestamp) -> Edit {
        let mut conditions = self.status.conditions.clone();
        conditions.retain(|condition| condition.r#type != MIGRATING);
        conditions.push(DefinitionCondition {
            r#type: MIGRATING.into(),
            status: status.into(),
            reason: reason.into(),
            message,
            last_transition_time: Some(whole_seconds(now)),
            observed_generation: Some(self.metadata.generation),
        });
        fields!(apiextensions::v1::CustomResourceDefinition {
            metadata.resource_version: self.metadata.version(),
            status.conditions: conditions,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{at, object};

    fn definition(generation: i64, is_marked: bool) -> Definition {
        let mark =
            is_marked.then(|| json!({"type": MIGRATING, "status": "True", "message": "The migration m is running"}));
        let conditions: Vec<_> = [json!({"type": "Established"})].into_iter().chain(mark).collect();
        object(json!({
            "metadata": {"generation": generation, "resourceVersion": "7"},
            "spec": {"versions": [{"name": "v1", "served": true}, {"name": "v2", "served": true, "storage": true}]},
            "status": {"conditions": conditions},
        }))
    }

    #[test]
    fn old_versions_are_struck_only_after_a_whole_migration() {
        let (idle, marked, edited, now) =
            (definition(1, false), definition(1, true), definition(2, true), at("00:00:00"));
        assert!(marked.has_the_spec_of(&idle) && !edited.has_the_spec_of(&idle));
        let cases = [
            ("it begins", idle.begin("m", now), Some(("MigrationRunning", json!(null)))),
            ("once", marked.begin("m", now), None),
            ("it succeeds", Some(marked.conclude(&Ok(()), now)), Some(("MigrationSucceeded", json!(["v2"])))),
            ("it fails", Some(marked.conclude(&Err("no".into()), now)), Some(("MigrationFailed", json!(null)))),
            ("it is called off", marked.abandon(now), Some(("MigrationFailed", json!(null)))),
            ("none ran", idle.abandon(now), None),
        ];
        for (rule, edit, expected) in cases {
            let edit = edit.map(Edit::into_json);
            let summary = edit.as_ref().map(|edit| {
                assert_eq!(edit["metadata"]["resourceVersion"], "7");
                assert_eq!(edit["status"]["conditions"][0]["type"], "Established");
                (edit["status"]["conditions"][1]["reason"].as_str().unwrap(), edit["status"]["storedVersions"].clone())
            });
            assert_eq!(summary, expected, "{rule}");
        }
    }
}

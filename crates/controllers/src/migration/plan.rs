//! What a migration works on, and what its status says.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kelson_meta::{ApiError, GroupResource};

use crate::{
    objects::{Condition, Conditions, Meta},
    runtime::{Discovery, Failure, Key, Patch, Plan, Resource, Result, kind},
};

const RUNNING: &str = "Running";
const SUCCEEDED: &str = "Succeeded";
const FAILED: &str = "Failed";
/// A migration may be applied together with the definition of its resource.
const PATIENCE: SignedDuration = SignedDuration::from_mins(1);
const LOOK_AGAIN: Duration = Duration::from_secs(5);

view! {
    pub struct Migration: storagemigration::v1::StorageVersionMigration {
        pub metadata: Meta,
        spec: MigrationSpec,
        status: MigrationStatus,
    }

    struct MigrationSpec: storagemigration::v1::StorageVersionMigrationSpec {
        resource: Name,
    }

    struct Name: meta::v1::GroupResource {
        group: String,
        resource: String,
    }

    struct MigrationStatus: storagemigration::v1::StorageVersionMigrationStatus {
        conditions: Vec<Condition>,
        resource_version: String,
    }
}
kind!(Migration);

/// Why it failed, if it did.
pub type Outcome = std::result::Result<(), String>;

impl Migration {
    /// As a definition would be named.
    pub fn resource(&self) -> Key {
        let Name { group, resource } = &self.spec.resource;
        Key::cluster(&GroupResource::new(group, resource).to_string())
    }

    pub fn is_open(&self) -> bool {
        !self.metadata.is_deleting() && ![SUCCEEDED, FAILED].iter().any(|end| self.status.conditions.is_true(end))
    }

    pub fn is_running(&self) -> bool {
        self.status.conditions.is_true(RUNNING)
    }
}

pub enum Target {
    Found(Resource),
    Awaited(Plan),
    Unfit(String),
}

pub fn begin(migration: &Migration, now: Timestamp) -> Plan {
    let running = Condition::new(RUNNING, true, "MigrationRunning", "The objects are being written again");
    Plan::new().patch(migration, (!migration.is_running()).then(|| Patch::conditions(&[running.after(&[], now)])))
}

pub fn target(migration: &Migration, discovery: &Discovery, now: Timestamp) -> Target {
    let name = migration.resource();
    let is_young = migration.metadata.creation_timestamp.is_some_and(|time| now.duration_since(time) < PATIENCE);
    let is_its_group = |api_version: &String| api_version.split('/').next() == Some(&migration.spec.resource.group);
    match discovery.served.iter().find(|served| served.resource.qualified_name() == name.name()) {
        Some(served) if served.allows(&["list", "patch"]) => Target::Found(served.resource.clone()),
        Some(_) => Target::Unfit(format!("The resource {name} cannot be listed and patched")),
        None if is_young || discovery.unreachable.iter().any(is_its_group) => {
            Target::Awaited(Plan::new().wake_after(LOOK_AGAIN))
        }
        None => Target::Unfit(format!("No resource {name} is served")),
    }
}

/// The revision at which the work began. It never changes.
pub fn note_revision(migration: &Migration, revision: Option<String>) -> Plan {
    let revision = revision.filter(|_| migration.status.resource_version.is_empty());
    let status =
        revision.map(|it| fields!(storagemigration::v1::StorageVersionMigrationStatus { resource_version: it }));
    Plan::new().patch(migration, status.map(|status| Patch::status(status).any_version()))
}

/// What it means for the migration that an object could not be written. An error has it tried again.
pub fn judge(object: &Key, error: ApiError) -> Result<Outcome> {
    // A 404 that names no object says that the resource, or this version of it, is not served.
    let is_gone = error.is_missing() && error.to_status()["details"]["name"].is_string();
    match error.code() {
        _ if is_gone => Ok(Ok(())),
        404 | 408 | 409 | 429 | 500.. => Err(error),
        _ => Ok(Err(format!("{object} cannot be written: {}", error.message()))),
    }
}

pub fn conclude(migration: &Migration, outcome: &Outcome, now: Timestamp) -> Plan {
    let end = match outcome {
        Ok(()) => Condition::new(SUCCEEDED, true, "StorageVersionMigrationSucceeded", "Every object was written again"),
        Err(why) => Condition::new(FAILED, true, "StorageVersionMigrationFailed", why),
    };
    let conditions = [Condition::new(RUNNING, false, "MigrationCompleted", "The migration is over"), end];
    Plan::new().patch(migration, Patch::conditions(&conditions.map(|it| it.after(&[], now))).any_version())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    fn migration(status: serde_json::Value) -> Migration {
        let spec = json!({"resource": {"group": "a.example", "resource": "things"}});
        object(json!({"metadata": {"creationTimestamp": at("00:00:00")}, "spec": spec, "status": status}))
    }

    #[test]
    fn the_status_is_written_once_for_each_stage() {
        let (new, now) = (migration(json!({})), at("00:00:00"));
        let running = migration(json!({"conditions": [{"type": RUNNING, "status": "True"}], "resourceVersion": "5"}));
        let cases = [
            ("it begins", begin(&new, now), "patch a/status MigrationRunning"),
            ("once", begin(&running, now), ""),
            ("it notes its revision", note_revision(&new, Some("9".into())), "patch resourceVersion=9"),
            ("and keeps it", note_revision(&running, Some("9".into())), ""),
            ("it succeeds", conclude(&running, &Ok(()), now), "patch MigrationCompleted type:Succeeded"),
            ("or fails", conclude(&running, &Err("why".into()), now), "patch MigrationCompleted type:Failed why"),
        ];
        for (rule, plan, expected) in cases {
            assert_plan(plan, expected, rule);
        }
    }

    #[test]
    fn a_missing_resource_is_awaited_for_a_while() {
        for (now, unreachable, is_awaited) in
            [("00:00:59", "", true), ("00:01:00", "b.example/v1", false), ("09:00:00", "a.example/v1", true)]
        {
            let discovery = Discovery { served: Vec::new(), unreachable: vec![unreachable.into()] };
            let target = target(&migration(json!({})), &discovery, at(now));
            assert_eq!(matches!(target, Target::Awaited(_)), is_awaited, "{now}");
        }
    }

    #[test]
    fn only_an_object_that_is_gone_may_be_left_out() {
        let cases =
            [(404, Some("a"), Ok(true)), (404, None, Err(404)), (403, Some("a"), Ok(false)), (500, None, Err(500))];
        for (code, name, expected) in cases {
            let details = name.map(|name| json!({"name": name, "kind": "things"}));
            let error = ApiError::from_status(&json!({"code": code, "details": details}));
            let verdict = judge(&Key::cluster("a"), error).map(|outcome| outcome.is_ok()).map_err(|error| error.code());
            assert_eq!(verdict, expected, "{code} {name:?}");
        }
    }
}

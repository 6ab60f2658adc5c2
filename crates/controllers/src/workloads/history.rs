//! The ControllerRevisions of StatefulSets and DaemonSets, which `kubectl rollout` reads.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    hash,
    ownership::{Owner, Ownership},
    template::Template,
    up_to,
};
use crate::{
    objects::{Meta, Pod},
    runtime::{Key, Patch, Plan, Result, kind},
    typed::{Field, Fits, Partial},
};

/// The label by which a pod names its revision.
pub const POD_REVISION: &str = "controller-revision-hash";

pub fn is_at_revision(pod: &Pod, revision: &str) -> bool {
    pod.metadata.label(POD_REVISION) == Some(revision)
}

view! {
    pub struct Revision: apps::v1::ControllerRevision {
        pub metadata: Meta,
        pub data: RevisionData,
        pub revision: i64,
    }
}
kind!(Revision);

/// A patch that gives the owner its template back. Other controllers keep any JSON there.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(from = "Value", into = "Value")]
pub struct RevisionData {
    pub template: Template,
}

impl Field for RevisionData {}
impl Fits<Value> for RevisionData {}

impl From<Value> for RevisionData {
    fn from(mut data: Value) -> Self {
        let template = data.pointer_mut("/spec/template").filter(|template| template["metadata"].is_object());
        Self { template: template.map(|template| template.take().into()).unwrap_or_default() }
    }
}

impl From<RevisionData> for Value {
    fn from(data: RevisionData) -> Self {
        let mut template = Value::from(data.template);
        template["$patch"] = "replace".into();
        fields!(apps::v1::StatefulSet { spec.template: Partial::unchecked(template) }).into_json()
    }
}

pub struct History {
    /// The revision of the owner's template.
    pub latest: Arc<Revision>,
    /// The others, oldest first.
    pub earlier: Vec<Arc<Revision>>,
    /// For the owner's status.
    pub collisions: i32,
}

impl<O: Owner> Ownership<O, Revision> {
    /// Makes `template` the latest revision.
    pub async fn record(
        &self,
        owner: &O,
        template: &Template,
        (hash_label, hash): (&str, &(dyn Fn(i32) -> String + Sync)),
        mut collisions: i32,
    ) -> Result<History> {
        let mut earlier = self.claim(owner).await?;
        let latest = match next_step(&mut earlier, template) {
            Step::Keep(known) => known,
            Step::Renumber(known, number) => {
                let patch = Patch::merge(fields!(apps::v1::ControllerRevision { revision: number }));
                self.children.patch(&known, patch).await?
            }
            Step::Create(number) => {
                let meta = owner.meta();
                let is_taken = |name: &str| self.children.get(&Key::new(&meta.namespace, name)).is_some();
                let (name, hash) = hash::free_name(meta, hash, &mut collisions, is_taken);
                let body = fields!(apps::v1::ControllerRevision {
                    metadata.name: name,
                    metadata.labels: template.labels,
                    metadata.labels[hash_label]: hash,
                    metadata.annotations: meta.annotations,
                    metadata.owner_references: [meta.as_controller(O::RESOURCE)],
                    data: RevisionData { template: template.clone() },
                    revision: number,
                });
                self.children.create(&meta.namespace, body).await?
            }
        };
        Ok(History { latest, earlier, collisions })
    }
}

enum Step {
    Keep(Arc<Revision>),
    Renumber(Arc<Revision>, i64),
    Create(i64),
}

/// What makes `template` the latest revision. It leaves the other revisions, oldest first.
fn next_step(revisions: &mut Vec<Arc<Revision>>, template: &Template) -> Step {
    revisions.sort_by_key(|revision| revision.revision);
    let known = revisions.iter().rposition(|it| it.data.template == *template).map(|at| revisions.remove(at));
    let next = revisions.last().map_or(0, |newest| newest.revision).saturating_add(1);
    match known {
        Some(known) if known.revision >= next => Step::Keep(known),
        Some(known) => Step::Renumber(known, next),
        None => Step::Create(next),
    }
}

impl History {
    /// Keeps `limit` earlier revisions, besides those whose name or hash is `in_use`.
    pub fn prune(&self, limit: i32, in_use: &HashSet<&str>) -> Plan {
        let used = self.earlier.len() - self.unused(in_use).count();
        self.prune_to(limit.saturating_add(used.try_into().unwrap_or(i32::MAX)), in_use)
    }

    /// Like [`Self::prune`], but those in use count toward the limit.
    pub fn prune_to(&self, limit: i32, in_use: &HashSet<&str>) -> Plan {
        let surplus = self.unused(in_use).take(self.earlier.len().saturating_sub(up_to(limit)));
        surplus.map(|revision| Plan::new().delete(revision)).collect()
    }

    fn unused(&self, in_use: &HashSet<&str>) -> impl Iterator<Item = &Revision> {
        let is_used = |meta: &Meta| in_use.contains(meta.label(POD_REVISION).unwrap_or(&meta.name));
        self.earlier.iter().map(|revision| &**revision).filter(move |revision| !is_used(&revision.metadata))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    /// Numbered from 1, each with the template that its name labels.
    fn revisions(names: &str) -> Vec<Arc<Revision>> {
        let revision = |(name, number)| {
            let data = json!({"spec": {"template": {"$patch": "replace", "metadata": {"labels": {"v": name}}}}});
            object(json!({"metadata": {"name": name}, "data": data, "revision": number}))
        };
        names.split_whitespace().zip(1..).map(revision).collect()
    }

    #[test]
    fn the_template_becomes_the_latest_revision() {
        let cases = [("", "create 1"), ("y x", "keep x"), ("y z", "create 3"), ("x y", "renumber x 3")];
        for (present, expected) in cases {
            let step = match next_step(&mut revisions(present), &revisions("x")[0].data.template) {
                Step::Keep(it) => format!("keep {}", it.metadata.name),
                Step::Renumber(it, number) => format!("renumber {} {number}", it.metadata.name),
                Step::Create(number) => format!("create {number}"),
            };
            assert_eq!(step, expected, "{present}");
        }
    }

    #[test]
    fn the_oldest_unused_revisions_are_pruned() {
        let history = History { latest: Arc::default(), earlier: revisions("x y z"), collisions: 0 };
        for (limit, in_use, expected) in [(3, "", ""), (1, "", "delete x; delete y"), (1, "x", "delete y")] {
            assert_plan(history.prune(limit, &[in_use].into()), expected, in_use);
        }
        assert_plan(history.prune_to(1, &["x"].into()), "delete y; delete z", "one in use fills the limit");
    }
}

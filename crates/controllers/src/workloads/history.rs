//! The ControllerRevisions of StatefulSets and DaemonSets, which `kubectl rollout` reads.

use std::{collections::HashSet, sync::Arc};

use serde::Deserialize;
use serde_json::json;

use super::{
    family::{Family, Owner},
    template::Template,
    up_to,
};
use crate::{
    objects::{Meta, Pod},
    runtime::{Key, Patch, Result, kind},
};

/// The label by which a pod names its revision.
pub const POD_REVISION: &str = "controller-revision-hash";

pub fn is_at_revision(pod: &Pod, revision: &str) -> bool {
    pod.metadata.label(POD_REVISION) == Some(revision)
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Revision {
    pub metadata: Meta,
    #[serde(rename = "data", deserialize_with = "template_in_patch")]
    pub template: Template,
    pub revision: i64,
}
kind!(Revision, "apps/v1", "ControllerRevision", "controllerrevisions");

/// Other controllers keep any JSON there.
fn template_in_patch<'de, D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Template, D::Error> {
    let mut data = serde_json::Value::deserialize(from)?;
    let template = data.pointer_mut("/spec/template").filter(|template| template["metadata"].is_object());
    Ok(template.map(|template| template.take().into()).unwrap_or_default())
}

pub struct History {
    /// The revision of the owner's template.
    pub latest: Arc<Revision>,
    /// The others, oldest first.
    pub earlier: Vec<Arc<Revision>>,
}

impl<O: Owner> Family<O, Revision> {
    /// Makes `template` the latest revision. One that had it before is renumbered.
    pub async fn record(&self, owner: &O, template: &Template, hash_label: &str) -> Result<History> {
        let mut earlier = self.claim(owner).await?;
        earlier.sort_by_key(|revision| revision.revision);
        let known = earlier.iter().rposition(|revision| revision.template == *template).map(|at| earlier.remove(at));
        let next = earlier.last().map_or(0, |newest| newest.revision).saturating_add(1);
        let latest = match known {
            Some(known) if known.revision >= next => known,
            Some(known) => self.children.patch(&known, Patch::merge(json!({"revision": next}))).await?,
            None => {
                let meta = owner.meta();
                let is_taken = |name: &str| self.children.get(&Key::new(&meta.namespace, name)).is_some();
                let (name, hash) = template.versioned_name(meta, is_taken);
                let mut patch = template.to_json();
                let mut labels = patch["metadata"]["labels"].clone();
                labels[hash_label] = hash.into();
                patch["$patch"] = "replace".into();
                let owners = [meta.as_controller(O::RESOURCE)];
                let body = json!({
                    "metadata": {"name": name, "labels": labels, "annotations": meta.annotations, "ownerReferences": owners},
                    "data": {"spec": {"template": patch}},
                    "revision": next,
                });
                self.children.create(&meta.namespace, body).await?
            }
        };
        Ok(History { latest, earlier })
    }

    /// Keeps `limit` earlier revisions, besides those whose name or hash is `in_use`.
    pub async fn prune(&self, history: &History, limit: i32, in_use: &HashSet<&str>) -> Result {
        let is_used = |meta: &Meta| in_use.contains(meta.label(POD_REVISION).unwrap_or(&meta.name));
        let unused: Vec<_> = history.earlier.iter().filter(|revision| !is_used(&revision.metadata)).collect();
        for revision in &unused[..unused.len().saturating_sub(up_to(limit))] {
            self.children.delete(revision).await?;
        }
        Ok(())
    }
}

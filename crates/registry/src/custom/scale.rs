//! The `scale` subresource of a custom resource.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_kinds::apiextensions::ScalePaths;
use kelson_meta::ApiError;
use serde_json::{Value, json};

use super::definition::SUBRESOURCE_VERBS;
use crate::admission::{Operation, Request};
use crate::catalog::{Handler, builtin, tree_of};
use crate::write::Failure;
use crate::{Answer, Call, Change, Endpoint, PatchType, Registry, Result, Stored, Subresource};

/// Stands in a Scale for a replica count that the object lacks, so that a patch must set one.
const NO_REPLICAS: i32 = i32::MIN;

pub(super) fn subresource(paths: ScalePaths) -> Option<Subresource> {
    Some(Subresource {
        name: "scale".to_owned(),
        form: builtin::form(kelson_kinds::find("autoscaling/v1", "Scale")?),
        kind: "Scale".to_owned(),
        verbs: SUBRESOURCE_VERBS.to_vec(),
        handler: Handler::Computed(Arc::new(CustomScale(paths))),
    })
}

struct CustomScale(ScalePaths);

#[async_trait]
impl Endpoint for CustomScale {
    async fn get(&self, registry: &Registry, call: &Call) -> Result<Stored> {
        let live = registry.live(call).await?.ok_or_else(|| call.not_found())?;
        if ScalePaths::read(&live.tree, &self.0.spec_replicas).is_none() {
            return Err(ApiError::internal(format!(
                "the spec replicas field {:?} does not exist",
                self.0.spec_replicas
            )));
        }
        Ok(self.show(call, &live.tree))
    }

    async fn update(&self, registry: &Registry, call: &Call, change: Change) -> Result<Answer> {
        if matches!(change, Change::Patch(PatchType::Strategic, _)) {
            return Err(ApiError::unsupported_media_type("a custom resource takes no strategic merge patch"));
        }
        let mut attempts = registry.turns.attempts(call);
        loop {
            if let Some(outcome) = attempts.judge(self.try_update(registry, call, change.clone()).await).await {
                return outcome;
            }
        }
    }
}

impl CustomScale {
    fn scale_of(&self, parent: &Value) -> Value {
        let read = |path: &String| ScalePaths::read(parent, path);
        let kept = ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"];
        let metadata: Value =
            kept.into_iter().filter_map(|field| Some((field, parent["metadata"].get(field)?.clone()))).collect();
        json!({
            "metadata": metadata,
            "spec": {"replicas": read(&self.0.spec_replicas).unwrap_or(&NO_REPLICAS.into())},
            "status": {"replicas": read(&self.0.status_replicas), "selector": self.0.selector.as_ref().and_then(read)},
        })
    }

    fn show(&self, call: &Call, parent: &Value) -> Stored {
        call.form().detach(&call.form().strategy().decode(self.scale_of(parent)).tree())
    }

    async fn try_update(&self, registry: &Registry, call: &Call, change: Change) -> Result<Answer, Failure> {
        let live = registry.live(call).await?.ok_or_else(|| call.not_found())?;
        let path = ScalePaths::steps(&self.0.spec_replicas);
        let mut old = self.scale_of(&live.tree);
        kelson_merge::lend_replicas(&live.tree, &path, &mut old);
        let old = call.form().strategy().decode(old);
        let mut scale = registry.draft_change(call, change, Some(&old.tree()))?;
        let (sent, current) = (scale.meta(), old.meta());
        let differs = |sent: &String, current| !sent.is_empty() && sent != current;
        if differs(&sent.resource_version, &current.resource_version) || differs(&sent.uid, &current.uid) {
            return Err(call.stale().into());
        }
        let request = Request { registry, call, operation: Operation::Update, name: &call.name, old: Some(&*old) };
        registry.admission.mutate(&request, Some(&mut scale)).await?;
        registry.admission.validate(&request, Some(&*scale)).await?;

        let scale = scale.tree();
        let replicas = scale["spec"]["replicas"].as_i64().unwrap_or(0);
        if replicas == i64::from(NO_REPLICAS) {
            let why = format!("the spec replicas field {:?} cannot be empty", self.0.spec_replicas);
            return Err(ApiError::bad_request(why).into());
        }
        let mut parent = live.tree;
        let wrap = |inner, step: &&str| json!({*step: inner});
        kelson_merge::merge_patch(&mut parent, path.iter().rev().fold(replicas.into(), wrap))?;
        kelson_merge::return_replicas(&mut parent, &path, &call.resource.form.api_version, &scale);
        let parent_call = Call { needs_admission: false, ..call.on_subresource("") };
        match registry.update(&parent_call, Change::Computed(Arc::new(move |_| Ok(parent.clone())))).await {
            Err(error) if error.is_conflict() => Err(Failure::Raced),
            outcome => {
                let written = outcome?.object().map(|written| tree_of(written)).ok_or_else(|| call.not_found())??;
                Ok(Answer::Ok(self.show(call, &written)))
            }
        }
    }
}

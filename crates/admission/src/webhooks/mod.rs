//! MutatingAdmissionWebhook and ValidatingAdmissionWebhook.

mod hook;
mod response;

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use async_trait::async_trait;
use futures::future::join_all;
use kelson_catalog::Result;
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_store::Store;
use kelson_table::Gate;
use parking_lot::Mutex;
use serde_json::Value;

use crate::plugin::{Plugin, Request};
use crate::reinvocation::{Dispatcher, History};
use hook::Hook;

/// The webhooks of one kind of configuration: by the configuration's name, then as listed.
struct Hooks(Arc<ArcSwap<Vec<Arc<Hook>>>>);

impl Hooks {
    fn follow(store: &Store, plural: &str) -> Self {
        let current = Arc::<ArcSwap<Vec<Arc<Hook>>>>::default();
        let (published, by_name) = (current.clone(), Mutex::new(BTreeMap::new()));
        kelson_catalog::collection(store, "admissionregistration.k8s.io", plural).observe(move |old, new| {
            let mut by_name = by_name.lock();
            if let Some(old) = old {
                by_name.remove(old.name());
            }
            if let Some(new) = new {
                let entries =
                    new.body().raw("webhooks").and_then(|json| serde_json::from_slice::<Vec<Value>>(json).ok());
                let hooks = entries.into_iter().flatten().filter_map(|entry| Hook::new(new.name(), entry));
                let hooks: Vec<_> = hooks.map(Arc::new).collect();
                by_name.insert(new.name().to_owned(), hooks);
            }
            published.store(Arc::new(by_name.values().flatten().cloned().collect()));
        });
        Self(current)
    }

    fn any_for(&self, request: &Request) -> bool {
        let spares_reviews = request.cluster.profile.is_on(Gate::ExcludeAdmissionWebhookVirtualResources);
        let is_exempt = request.configures_admission() || (spares_reviews && request.is_access_review());
        !is_exempt && self.0.load().iter().any(|hook| hook.matcher.resource(request).is_some())
    }
}

pub(super) struct Mutating(Hooks);

impl Mutating {
    pub fn new(store: &Store) -> Self {
        Self(Hooks::follow(store, "mutatingwebhookconfigurations"))
    }
}

#[async_trait]
impl Dispatcher for Mutating {
    fn handles(&self, request: &Request) -> bool {
        self.0.any_for(request)
    }

    async fn mutate(
        &self,
        request: &Request<'_>,
        mut object: Option<&mut Box<dyn Object>>,
        history: &mut History,
    ) -> Result<()> {
        for hook in self.0.0.load_full().iter() {
            if history.is_due(&hook.key)
                && let Some(has_changed) = call_mutating(hook, request, object.as_deref_mut()).await?
            {
                history.note(has_changed);
                if hook.wants_reinvocation {
                    history.watch_for(&hook.key);
                }
            }
        }
        Ok(())
    }
}

/// Whether the hook changed the object, or `None` if it was not about this request.
async fn call_mutating(
    hook: &Hook,
    request: &Request<'_>,
    object: Option<&mut Box<dyn Object>>,
) -> Result<Option<bool>> {
    let Some((resource, mut review)) = hook.review(request, object.as_deref().map(Box::as_ref)).await? else {
        return Ok(None);
    };
    let Some(patch) = hook.call(request, &review, true).await? else { return Ok(Some(false)) };
    let unusable =
        |why: &str| ApiError::internal(format!("the patch of admission webhook {:?} is unusable: {why}", hook.name));
    let object = object.ok_or_else(|| unusable("this operation has no object to change"))?;
    let mut tree = review["object"].take();
    kelson_merge::json_patch(&mut tree, patch).map_err(|why| unusable(why.message()))?;
    if kelson_codec::is_too_deep(&tree) {
        return Err(unusable("the result is nested too deeply"));
    }
    let before = std::mem::replace(object, request.readmit(tree, &resource).await?);
    Ok(Some(before.tree() != object.tree()))
}

pub(super) struct Validating(Hooks);

impl Validating {
    pub fn new(store: &Store) -> Self {
        Self(Hooks::follow(store, "validatingwebhookconfigurations"))
    }
}

#[async_trait]
impl Plugin for Validating {
    fn handles(&self, request: &Request) -> bool {
        self.0.any_for(request)
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let hooks = self.0.0.load_full();
        let mut reviews = Vec::new();
        for hook in hooks.iter() {
            reviews.extend(hook.review(request, object).await?.map(|(_, review)| (hook, review)));
        }
        // All are heard out, so that every warning arrives and the same refusal wins each time.
        let verdicts = join_all(reviews.iter().map(|(hook, review)| hook.call(request, review, false))).await;
        verdicts.into_iter().try_for_each(|verdict| verdict.map(drop))
    }
}

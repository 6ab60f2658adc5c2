//! Create.

use kelson_catalog::{Answer, Call, Change, Edit, Endpoint, Failure, Result, Sent};
use kelson_meta::{ApiError, FieldErrors};
use kelson_object::Object;
use kelson_store::Key;
use serde_json::Value;

use crate::{Operation, Proposal, Verbs};

impl Verbs {
    pub async fn create(&self, call: &Call, sent: Sent) -> Result<Answer> {
        if let Some(endpoint) = call.endpoint() {
            return self.post(endpoint, call, sent).await;
        }
        self.create_edited(call, sent, &|_| Ok(())).await
    }

    async fn create_edited(&self, call: &Call, sent: Sent, edit: Edit<'_>) -> Result<Answer> {
        let (mut change, mut attempts) = (Change::Replace(sent).for_each_attempt(), self.retries.attempts(call));
        loop {
            let mut draft = self.drafter.draft(call, change()?, None).await?;
            edit(&mut *draft)?;
            if let Some(outcome) = attempts.judge(self.insert(call, draft).await).await {
                return outcome;
            }
        }
    }

    /// Creates an object, given with its `apiVersion` and `kind`, unless one of its name exists.
    pub async fn seed(&self, object: Value) -> Result<()> {
        self.seed_edited(object, &|_| Ok(())).await
    }

    /// `edit` may give it what no client can create an object with, such as a status.
    pub async fn seed_edited(&self, object: Value, edit: Edit<'_>) -> Result<()> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let resource = self.catalog.current().find_kind(text("/apiVersion"), text("/kind")).cloned();
        let resource = resource.ok_or_else(|| ApiError::internal(format!("{} is not served", text("/kind"))))?;
        let call = Call::internal(resource, text("/metadata/namespace"), "");
        if call.storage()?.collection.cached().get(&Key::new(&call.namespace, text("/metadata/name"))).is_some() {
            return Ok(());
        }
        match self.create_edited(&call, object.into(), edit).await {
            Err(error) if !error.is_already_exists() => Err(error),
            _ => Ok(()),
        }
    }

    /// One attempt to store a new object. A name that was taken meanwhile is a lost race, and shows in the next.
    pub(super) async fn insert(&self, call: &Call, draft: Box<dyn Object>) -> Result<Answer, Failure> {
        let finished = self.finish(call, draft, None).await?;
        // As in Kubernetes, only storage objects to a version, so a dry run may carry one.
        let has_version = finished.object.meta().resource_version.parse::<u64>().is_ok_and(|version| version != 0);
        if has_version && !call.options.is_dry_run() {
            return Err(ApiError::bad_request("resourceVersion should not be set on objects to be created").into());
        }
        Ok(Answer::Created(self.put(call, finished, None).await?))
    }

    /// A create that stores nothing itself, such as a review or an eviction.
    async fn post(&self, endpoint: &dyn Endpoint, call: &Call, mut sent: Sent) -> Result<Answer> {
        endpoint.upgrade(&mut sent.tree);
        let mut object = self.drafter.draft(call, Change::Replace(sent), None).await?;
        let name = if call.name.is_empty() { object.meta().name.clone() } else { call.name.clone() };
        let proposal = Proposal { drafter: &self.drafter, call, operation: Operation::Create, name: &name, old: None };
        self.admission.mutate(&proposal, Some(&mut object)).await?;
        let (strategy, context) = (call.form().strategy(), self.context(call));
        strategy.prepare(&mut *object, None, &context);
        let mut errors = FieldErrors::default();
        strategy.validate(&*object, None, &context, &mut errors);
        call.refuse_invalid(&object.meta().name, errors)?;
        self.admission.validate(&proposal, Some(&*object)).await?;
        endpoint.create(self, call, object).await
    }
}

//! The verbs as endpoints and effects call them.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kelson_catalog::{Answer, Api, Attempts, Call, Change, Edit, Resource, Result, Stored};
use kelson_meta::FieldErrors;
use kelson_object::Object;
use kelson_table::Profile;
use kelson_types::meta::v1::DeleteOptions;

use crate::{Operation, Proposal, Verbs};

#[async_trait]
impl Api for Verbs {
    fn profile(&self) -> Profile {
        self.profile
    }

    fn now(&self) -> Timestamp {
        self.store.clock().now()
    }

    fn resource(&self, api_version: &str, plural: &str) -> Result<Arc<Resource>> {
        self.catalog.resource(api_version, plural)
    }

    fn attempts<'a>(&'a self, call: &'a Call) -> Attempts<'a> {
        self.retries.attempts(call)
    }

    async fn latest(&self, call: &Call) -> Result<Stored> {
        self.get(call, "").await
    }

    async fn update(&self, call: &Call, change: Change) -> Result<Answer> {
        Self::update(self, call, change).await
    }

    async fn delete(&self, call: &Call, options: &DeleteOptions) -> Result<Answer> {
        Self::delete(self, call, options).await
    }

    async fn rewrite(&self, call: &Call, edit: Edit<'_>) -> Result<Stored> {
        Self::rewrite(self, call, edit).await
    }

    async fn draft(&self, call: &Call, change: Change, old: &dyn Object) -> Result<Box<dyn Object>> {
        self.drafter.draft(call, change, Some(old)).await
    }

    async fn admit_update(
        &self,
        call: &Call,
        mut object: Box<dyn Object>,
        old: &dyn Object,
    ) -> Result<Box<dyn Object>> {
        let proposal =
            Proposal { drafter: &self.drafter, call, operation: Operation::Update, name: &call.name, old: Some(old) };
        self.admission.mutate(&proposal, Some(&mut object)).await?;
        // A custom resource reports a wrong value on its own field.
        if !call.resource.form.is_custom {
            let mut errors = FieldErrors::default();
            call.form().strategy().validate(&*object, None, &self.context(call), &mut errors);
            call.refuse_invalid(&call.name, errors)?;
        }
        self.admission.validate(&proposal, Some(&*object)).await?;
        Ok(object)
    }
}

//! A request as webhooks and policies see it: the `request` of an AdmissionReview.

use std::sync::Arc;

use kelson_catalog::{Form, Resource, Result, tree_of};
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_types::Json;
use kelson_types::authentication::v1::UserInfo;
use kelson_verbs::{ConnectOptions, Operation};
use serde_json::{Value, json};

use crate::plugin::Request;

impl Request<'_> {
    /// The request in the version of `resource`, with `object` and `oldObject` but no `uid`.
    pub(crate) async fn review(&self, resource: &Arc<Resource>, object: Option<&dyn Object>) -> Result<Value> {
        let (call, form) = (self.call, self.form_in(resource));
        let kind = |form: &Form| json!({"group": form.group, "version": form.version, "kind": form.kind});
        let name_of =
            |r: &Resource| json!({"group": r.name.group, "version": r.form.version, "resource": r.name.resource});
        let user = (*call.user).clone();
        let user = UserInfo { username: user.name, uid: user.uid, groups: user.groups, extra: user.extra };
        let mut review = json!({
            "kind": kind(form),
            "resource": name_of(resource),
            "requestKind": kind(call.form()),
            "requestResource": name_of(&call.resource),
            "operation": self.operation.name(),
            "userInfo": user.to_value(),
            "dryRun": call.options.is_dry_run(),
            "options": self.options(),
        });
        let subresource = call.subresource_name();
        let texts = [
            ("name", self.name),
            ("namespace", self.namespace()),
            ("subResource", subresource),
            ("requestSubResource", subresource),
        ];
        for (field, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            review[field] = text.into();
        }
        for (field, object) in [("object", object), ("oldObject", self.old)] {
            review[field] = match object {
                Some(object) => form.with_type(self.convert(object.tree(), &call.resource, resource).await?),
                None => Value::Null,
            };
        }
        if self.operation == Operation::Connect {
            for field in ["kind", "requestKind", "object"] {
                review[field]["kind"] = ConnectOptions::kind(call).into();
            }
        }
        Ok(review)
    }

    /// Turns the `object` of a review under `resource`, which a policy or webhook has changed, back into an object.
    pub(crate) async fn readmit(&self, mut tree: Value, resource: &Arc<Resource>) -> Result<Box<dyn Object>> {
        if self.operation == Operation::Connect {
            return ConnectOptions::patched(self.cluster.profile.version(), self.call, tree);
        }
        if !Arc::ptr_eq(resource, &self.call.resource) {
            kelson_verbs::prune(self.form_in(resource), &mut tree)
                .map_err(|why| ApiError::internal(format!("the mutated object is unusable: {why}")))?;
            tree = self.convert(tree, resource, &self.call.resource).await?;
        }
        self.drafter.redraft(self.call, tree, self.old)
    }

    /// Takes one of this request's objects from one version of its resource to another, by way of the stored form.
    async fn convert(&self, tree: Value, from: &Arc<Resource>, to: &Arc<Resource>) -> Result<Value> {
        let differs = self.form_in(from).api_version != self.form_in(to).api_version;
        let Some(storage) = from.storage().filter(|_| differs) else { return Ok(tree) };
        let detached = from.form.detach(&tree);
        let stored =
            kelson_store::Object::new(detached.key().clone(), detached.revision(), storage.body_of(&tree).await?);
        tree_of(&*to.serve(Arc::new(stored)).await?)
    }

    pub(crate) fn form_in<'a>(&self, resource: &'a Resource) -> &'a Form {
        resource.subresource(self.call.subresource_name()).map_or(&resource.form, |subresource| &subresource.form)
    }

    fn options(&self) -> Value {
        let given = &self.call.options;
        let (kind, mut options) = match self.operation {
            Operation::Connect => return Value::Null,
            Operation::Delete(options) => ("DeleteOptions", options.to_value()),
            Operation::Create => ("CreateOptions", json!({})),
            Operation::Update => ("UpdateOptions", json!({})),
        };
        let texts = [
            ("apiVersion", "meta.k8s.io/v1"),
            ("kind", kind),
            ("fieldManager", &given.field_manager),
            ("fieldValidation", &given.field_validation),
        ];
        for (field, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            options[field] = text.into();
        }
        if given.is_dry_run() {
            options["dryRun"] = json!(given.dry_run);
        }
        options
    }
}

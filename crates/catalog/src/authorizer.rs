//! The question that every request must get a yes to.

use std::sync::Arc;

use kelson_meta::FieldErrors;
use kelson_object::{Object, User};

use crate::{AuditAnnotations, Call, Result, Verb};

/// What a request asks to do. A request for a path outside the resources has an empty `resource`.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub user: Arc<User>,
    pub verb: Verb,
    pub path: String,
    pub group: String,
    pub version: String,
    pub resource: String,
    pub subresource: String,
    /// For a Namespace, its own name.
    pub namespace: String,
    pub name: String,
    pub field_selector: String,
    pub label_selector: String,
}

impl Attributes {
    pub fn is_resource(&self) -> bool {
        // An access review may leave the resource empty.
        !self.resource.is_empty() || self.path.is_empty()
    }

    /// The refusal, in the words that clients match on.
    pub fn forbidden(&self, reason: &str) -> kelson_meta::ApiError {
        let Self { user, verb, path, group, resource, subresource, namespace, name, .. } = self;
        let slash = if subresource.is_empty() { "" } else { "/" };
        let target = match (self.is_resource(), namespace.as_str()) {
            (false, _) => format!("path {path:?}"),
            (true, "") => {
                format!("resource \"{resource}{slash}{subresource}\" in API group {group:?} at the cluster scope")
            }
            (true, _) => {
                format!(
                    "resource \"{resource}{slash}{subresource}\" in API group {group:?} in the namespace {namespace:?}"
                )
            }
        };
        let colon = if reason.is_empty() { "" } else { ": " };
        let why = format!("User {:?} cannot {verb} {target}{colon}{reason}", user.name);
        kelson_meta::ApiError::forbidden(&kelson_meta::GroupResource::new(group, resource), name, why)
    }
}

/// Each case carries a reason for the user, which may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Allow(String),
    /// Nothing allows it, so it is refused.
    NoOpinion(String),
    Deny(String),
}

/// Decides from state in memory, so it never waits.
pub trait Authorizer: Send + Sync {
    fn authorize(&self, attributes: &Attributes) -> Decision;

    /// Reports the changed fields that need a right of their own, which the caller of an allowed update lacks.
    fn check_fields(&self, _call: &Call, _new: &dyn Object, _old: &dyn Object, _errors: &mut FieldErrors) {}

    fn allows(&self, attributes: &Attributes) -> bool {
        matches!(self.authorize(attributes), Decision::Allow(_))
    }

    /// Fails with 403 unless the request is allowed.
    fn require(&self, attributes: &Attributes) -> Result<()> {
        self.require_and_annotate(attributes, &AuditAnnotations::default())
    }

    /// Also tells the audit log what was decided, and why.
    fn require_and_annotate(&self, attributes: &Attributes, audit: &AuditAnnotations) -> Result<()> {
        let decision = self.authorize(attributes);
        let (Decision::Allow(reason) | Decision::NoOpinion(reason) | Decision::Deny(reason)) = &decision;
        let verdict = if matches!(decision, Decision::Allow(_)) { "allow" } else { "forbid" };
        audit.add("authorization.k8s.io/decision", verdict);
        audit.add("authorization.k8s.io/reason", reason);
        match decision {
            Decision::Allow(_) => Ok(()),
            Decision::NoOpinion(reason) | Decision::Deny(reason) => Err(attributes.forbidden(&reason)),
        }
    }
}

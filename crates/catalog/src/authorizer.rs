//! The question that every request must get a yes to.

use std::sync::Arc;

use kelson_meta::{ApiError, FieldErrors};
use kelson_object::{Object, User};

use crate::{AuditAnnotations, Call, Eventually, Result, Verb};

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
    pub fn forbidden(&self, reason: &str) -> ApiError {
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
        ApiError::forbidden(&kelson_meta::GroupResource::new(group, resource), name, why)
    }
}

/// Each case carries a reason for the user, which may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Allow(String),
    /// Nothing allows it, so it is refused.
    NoOpinion(String),
    Deny(String),
    /// Nothing allows it, and an authorizer that might have could not be asked.
    Failed {
        /// Whether that authorizer's failure policy is to deny.
        denies: bool,
        reason: String,
        error: String,
    },
}

/// It decides from state in memory, and waits only if it has to ask a webhook.
pub trait Authorizer: Send + Sync {
    fn authorize<'a>(&'a self, attributes: &'a Attributes) -> Eventually<'a, Decision>;

    /// The changed fields that need a right of their own, which the caller of an allowed update lacks.
    fn check_fields<'a>(
        &'a self,
        call: &'a Call,
        new: &'a dyn Object,
        old: &'a dyn Object,
    ) -> Eventually<'a, FieldErrors>;

    fn allows<'a>(&'a self, attributes: &'a Attributes) -> Eventually<'a, bool> {
        self.authorize(attributes).map(|decision| matches!(decision, Decision::Allow(_)))
    }

    /// For a further right that a request turns out to need. Fails with 403 unless it is held.
    fn require<'a>(&'a self, attributes: &'a Attributes) -> Eventually<'a, Result<()>> {
        self.authorize(attributes).map(|decision| match decision {
            Decision::Allow(_) => Ok(()),
            Decision::NoOpinion(why) | Decision::Deny(why) | Decision::Failed { error: why, .. } => {
                Err(attributes.forbidden(&why))
            }
        })
    }
}

impl Decision {
    /// For the request itself. It also tells the audit log what was decided, and why.
    pub fn enforce(self, attributes: &Attributes, audit: &AuditAnnotations) -> Result<()> {
        let (verdict, reason) = match &self {
            Self::Allow(reason) => ("allow", reason),
            Self::NoOpinion(reason) | Self::Deny(reason) => ("forbid", reason),
            // The cause is in the log. It tells of the server's own network, and the client may be anyone.
            Self::Failed { .. } => {
                audit.add("authorization.k8s.io/reason", "internal error");
                return Err(ApiError::internal("an authorization webhook failed; the server's log has the cause"));
            }
        };
        audit.add("authorization.k8s.io/decision", verdict);
        audit.add("authorization.k8s.io/reason", reason);
        if matches!(self, Self::Allow(_)) { Ok(()) } else { Err(attributes.forbidden(reason)) }
    }
}

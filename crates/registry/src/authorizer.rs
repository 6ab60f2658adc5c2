//! The question that every request must get a yes to.

use std::sync::Arc;

use crate::User;

/// What a request asks to do. A request for a path outside the resources has an empty `resource`.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub user: Arc<User>,
    /// `get`, `list`, `watch`, `create` and so on; for other paths, the HTTP method in lower case.
    pub verb: String,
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
}

/// The refusal, in the words that clients match on.
pub(crate) fn forbidden(attributes: &Attributes, reason: &str) -> kelson_meta::ApiError {
    let Attributes { user, verb, path, group, resource, subresource, namespace, name, .. } = attributes;
    let slash = if subresource.is_empty() { "" } else { "/" };
    let target = match (attributes.is_resource(), namespace.as_str()) {
        (false, _) => format!("path {path:?}"),
        (true, "") => {
            format!("resource \"{resource}{slash}{subresource}\" in API group {group:?} at the cluster scope")
        }
        (true, _) => {
            format!("resource \"{resource}{slash}{subresource}\" in API group {group:?} in the namespace {namespace:?}")
        }
    };
    let colon = if reason.is_empty() { "" } else { ": " };
    let why = format!("User {:?} cannot {verb} {target}{colon}{reason}", user.name);
    kelson_meta::ApiError::forbidden(&kelson_meta::GroupResource::new(group, resource), name, why)
}

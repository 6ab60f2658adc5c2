//! Whether a rule is about a request.

use std::sync::Arc;

use kelson_catalog::Attributes;
use kelson_object::User;

use super::Fault;

/// A request as rules see it.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// With the name from the body, for a create.
    pub attributes: Attributes,
    pub impersonator: Option<Arc<User>>,
    /// Whether one of kelson's own controllers sends it.
    pub is_own: bool,
}

impl Subject {
    pub(super) fn is_by(&self, user: &str) -> bool {
        self.attributes.user.name == user || self.impersonator.as_ref().is_some_and(|it| it.name == user)
    }
}

impl Fault {
    pub(super) fn matches(&self, subject: &Subject) -> bool {
        let Attributes { verb, group, resource, subresource, namespace, name, .. } = &subject.attributes;
        let is_resource = |wanted: &String| match wanted.split_once('.') {
            Some(qualified) => qualified == (resource, group),
            None => wanted == resource,
        };
        let equals = |wanted: &Option<String>, given| wanted.as_ref().is_none_or(|wanted| wanted == given);
        subject.attributes.is_resource()
            && self.user.as_ref().map_or(!subject.is_own, |user| subject.is_by(user))
            && (self.verbs.is_empty() || self.verbs.iter().any(|wanted| wanted == verb.as_str()))
            && self.resource.as_ref().is_none_or(is_resource)
            && equals(&self.subresource, subresource)
            && equals(&self.namespace, namespace)
            && equals(&self.name, name)
    }
}

//! What expressions ask of `authorizer`, and its answers.

use crate::types::Kind;

/// Answers the questions that expressions put to `authorizer`.
pub trait Authorizer {
    fn check(&self, access: Access) -> Decision;
}

/// May the request's user do this? Either `path` or `resource` is set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The namespace and name of a service account to ask about instead of the user.
    pub service_account: Option<(String, String)>,
    pub verb: String,
    pub path: String,
    pub group: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub field_selector: String,
    pub label_selector: String,
}

impl Access {
    pub(crate) fn text_bytes(&self) -> usize {
        let Self { path, group, resource, subresource, namespace, name, field_selector, label_selector, .. } = self;
        [path, group, resource, subresource, namespace, name, field_selector, label_selector]
            .map(String::len)
            .iter()
            .sum()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    pub allowed: bool,
    pub reason: String,
    /// Empty unless an authorizer could not be asked.
    pub error: String,
}

/// A question for the authorizer. Its kind says how far it has been put together.
#[derive(Clone)]
pub(crate) struct Question<'a> {
    pub kind: Kind,
    pub authorizer: &'a dyn Authorizer,
    pub access: Access,
}

//! Bootstrap tokens, `ID.SECRET`, with which a new node asks for its certificate. Each is a Secret in `kube-system`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use kelson_catalog::part;
use kelson_object::User;
use kelson_store::{Collection, Key, Store};
use serde_json::Value;

use super::fingerprint;
use crate::users::authenticated;

const GROUP: &str = "system:bootstrappers";
const MAX_GROUP_SUFFIX: usize = 256;

pub(super) struct BootstrapTokens {
    secrets: Collection,
}

impl BootstrapTokens {
    pub fn new(store: &Store) -> Self {
        Self { secrets: kelson_catalog::collection(store, "", "secrets") }
    }

    pub fn user(&self, token: &str, now: Timestamp) -> Option<Arc<User>> {
        let (id, secret) = token.split_once('.').filter(|(id, secret)| id.len() == 6 && secret.len() == 16)?;
        if !id.chars().chain(secret.chars()).all(is_alphanumeric) {
            return None;
        }
        let stored = self.secrets.cached().get(&Key::new("kube-system", &format!("bootstrap-token-{id}")))?;
        let data: BTreeMap<String, String> = part(&stored, "data");
        let field = |name: &str| {
            let bytes = data.get(name).and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let (expiration, extra_groups) = (field("expiration"), field("auth-extra-groups"));
        let mut groups: BTreeSet<&str> = extra_groups.split(',').filter(|_| !extra_groups.is_empty()).collect();
        let holds = part::<String>(&stored, "type") == "bootstrap.kubernetes.io/token"
            && part::<Value>(&stored, "metadata.deletionTimestamp").is_null()
            && fingerprint(field("token-secret").as_bytes()) == fingerprint(secret.as_bytes())
            && field("token-id") == id
            && field("usage-bootstrap-authentication") == "true"
            && (expiration.is_empty() || expiration.parse().is_ok_and(|end: Timestamp| now < end))
            && groups.iter().all(|group| is_bootstrap_group(group));
        groups.insert(GROUP);
        let groups = groups.into_iter().map(String::from).collect();
        holds.then(|| authenticated(User { name: format!("system:bootstrap:{id}"), groups, ..User::default() }))
    }
}

fn is_alphanumeric(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

/// The right to write such a Secret must not be the right to join any group.
fn is_bootstrap_group(group: &str) -> bool {
    group.strip_prefix(GROUP).and_then(|rest| rest.strip_prefix(':')).is_some_and(|suffix| {
        suffix.len() <= MAX_GROUP_SUFFIX
            && suffix.ends_with(is_alphanumeric)
            && suffix.chars().all(|c| is_alphanumeric(c) || c == ':' || c == '-')
    })
}

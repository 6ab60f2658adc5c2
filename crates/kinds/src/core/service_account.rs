//! ServiceAccount.

use std::borrow::Cow;

use jiff::Timestamp;
use kelson_table::Change;
use kelson_types::core::v1::{ObjectReference, ServiceAccount};
use serde_json::Value;

use crate::common::table::{age, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const HIDES_SECRETS: Change = Change::since("1.35");
const ENFORCE_ANNOTATION: &str = "kubernetes.io/enforce-mountable-secrets";

impl Strategy for ServiceAccount {
    const RULES: Rules = Rules { delete_returns_object: true, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Secrets"), Column::AGE];

    fn columns(profile: Profile) -> Cow<'static, [Column]> {
        if profile.has(HIDES_SECRETS) { vec![Column::NAME, Column::AGE].into() } else { Self::COLUMNS.into() }
    }

    fn prepare_create(&mut self, _: &Context) {
        // An account can only name secrets of its own namespace, so the rest of a reference would mislead.
        for secret in &mut self.secrets {
            *secret = ObjectReference { name: std::mem::take(&mut secret.name), ..ObjectReference::default() };
        }
    }

    fn prepare_update(&mut self, _: &Self, context: &Context) {
        self.prepare_create(context);
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        let enforces = |account: &Self| account.metadata.annotations.contains_key(ENFORCE_ANNOTATION);
        if !enforces(self) || old.is_some_and(enforces) {
            return Vec::new();
        }
        vec![format!("metadata.annotations[{ENFORCE_ANNOTATION}]: deprecated; keep secrets apart with namespaces")]
    }

    fn cells(&self, now: Timestamp, profile: Profile) -> Vec<Value> {
        if profile.has(HIDES_SECRETS) {
            return row![self.metadata.name, age(&self.metadata, now)];
        }
        row![self.metadata.name, self.secrets.len(), age(&self.metadata, now)]
    }
}

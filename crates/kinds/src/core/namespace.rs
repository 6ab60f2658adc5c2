//! Namespace.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::Namespace;
use serde_json::Value;

use crate::checks::default_text;
use crate::common::table::{age, row};
use crate::common::validate_finalizer_name;
use crate::{Column, Context, MetadataAccess, Part, Profile, Rules, Strategy};

/// Lets label selectors pick a namespace by name.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// Holds a deleted namespace until its contents are gone.
const CONTENT_FINALIZER: &str = "kubernetes";

impl Strategy for Namespace {
    const RULES: Rules = Rules {
        name: names::dns_label,
        delete_returns_object: true,
        selectable_fields: &[("status.phase", "status.phase", "")],
        status_metadata: MetadataAccess::ALL,
        parts: &[Part { name: "finalize", path: &["spec", "finalizers"], metadata: MetadataAccess::ALL }],
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Status"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        if !self.metadata.name.is_empty() {
            self.metadata.labels.insert(NAME_LABEL.to_owned(), self.metadata.name.clone());
        }
        default_text(&mut self.status.phase, "Active");
    }

    fn prepare_create(&mut self, context: &Context) {
        // A generated name is known only now.
        self.set_defaults(context.profile);
        if !self.spec.finalizers.iter().any(|finalizer| finalizer == CONTENT_FINALIZER) {
            self.spec.finalizers.push(CONTENT_FINALIZER.to_owned());
        }
    }

    fn prepare_update(&mut self, old: &Self, _: &Context) {
        self.spec.finalizers.clone_from(&old.spec.finalizers);
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        for finalizer in &self.spec.finalizers {
            validate_finalizer_name(finalizer, &FieldPath::new("spec.finalizers"), errors);
        }
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        let (phase, when) = match self.metadata.deletion_timestamp {
            None => ("Active", "until"),
            Some(_) => ("Terminating", "once"),
        };
        if self.status.phase != phase {
            let why = format_args!("must be {phase} {when} the namespace is deleted");
            errors.invalid(&FieldPath::new("status.Phase"), &self.status.phase, why);
        }
    }

    fn validate_part(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        for (finalizer, path) in FieldPath::new("spec.finalizers").items(&self.spec.finalizers) {
            validate_finalizer_name(finalizer, &path, errors);
        }
    }

    fn prepare_deletion(&mut self, _: &Context) {
        self.status.phase = "Terminating".to_owned();
    }

    fn holds_deletion(&self) -> bool {
        !self.spec.finalizers.is_empty()
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, self.status.phase, age(&self.metadata, now)]
    }
}

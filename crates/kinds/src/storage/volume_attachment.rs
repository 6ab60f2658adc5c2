//! VolumeAttachment.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::storage::v1::VolumeAttachment;
use serde_json::Value;

use crate::checks::{Checks, text_of};
use crate::common::table::{age, row};
use crate::core::persistent_volume::{default_volume_spec, validate_inline_volume_spec};
use crate::pod_spec::validate_csi_driver_name;
use crate::{Column, Context, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");
const MAX_METADATA_BYTES: usize = 256 * 1024;
const MAX_ERROR_BYTES: usize = 1024;

impl Strategy for VolumeAttachment {
    const RULES: Rules = Rules { unconditional_update: false, delete_returns_object: true, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::of("Attacher", "string", "name", 0),
        Column::string("PV"),
        Column::string("Node"),
        Column::boolean("Attached"),
        Column::AGE,
    ];

    fn set_defaults(&mut self, _: Profile) {
        if let Some(spec) = &mut self.spec.source.inline_volume_spec {
            default_volume_spec(spec);
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        validate_csi_driver_name(&self.spec.attacher, &SPEC.child("attacher"), errors);
        errors.matching(&SPEC.child("nodeName"), &self.spec.node_name, names::dns_subdomain);
        let (source, path) = (&self.spec.source, SPEC.child("source"));
        const CHOICE: &str = "set exactly one of persistentVolumeName and inlineVolumeSpec";
        match (&source.persistent_volume_name, &source.inline_volume_spec) {
            (None, None) => errors.required(&path, CHOICE),
            (Some(_), Some(_)) => errors.forbidden(&path, CHOICE),
            (None, Some(spec)) => validate_inline_volume_spec(spec, &path.child("inlineVolumeSpec"), errors),
            (Some(name), None) => {
                errors.non_empty(&path.child("persistentVolumeName"), name);
                errors.matching(&path.child("persistentVolumeName"), name, names::dns_subdomain);
            }
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.unchanged(&SPEC, &self.spec, &old.spec);
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        let (status, path) = (&self.status, FieldPath::new("status"));
        let size = status.attachment_metadata.iter().map(|(key, value)| key.len() + value.len()).sum();
        errors.max_bytes(&path.child("attachmentMetadata"), size, MAX_METADATA_BYTES);
        for (field, error) in [("attachError", &status.attach_error), ("detachError", &status.detach_error)] {
            let (Some(error), path) = (error, path.child(field)) else { continue };
            errors.max_bytes(&path.child("message"), error.message.len(), MAX_ERROR_BYTES);
            errors.at_least(&path.child("errorCode"), error.error_code, 0);
        }
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let (spec, volume) = (&self.spec, text_of(&self.spec.source.persistent_volume_name));
        row![self.metadata.name, spec.attacher, volume, spec.node_name, self.status.attached, age(&self.metadata, now)]
    }
}

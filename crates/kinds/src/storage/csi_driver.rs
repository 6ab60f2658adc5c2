//! CSIDriver.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::{Change, Gate};
use kelson_types::storage::v1::CSIDriver;
use serde_json::Value;

use crate::checks::{Checks, Seen};
use crate::common::table::{age, join, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const SPEC: FieldPath = FieldPath::new("spec");
const SPELLS_ATTACH_REQUIRED: Change = Change::since("1.38");

impl Strategy for CSIDriver {
    const RULES: Rules = Rules { unconditional_update: false, delete_returns_object: true, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::boolean("AttachRequired"),
        Column::boolean("PodInfoOnMount"),
        Column::boolean("StorageCapacity"),
        Column::string("TokenRequests"),
        Column::boolean("RequiresRepublish"),
        Column::string("Modes"),
        Column::AGE,
    ];

    fn set_defaults(&mut self, profile: Profile) {
        let spec = &mut self.spec;
        spec.attach_required.get_or_insert(true);
        spec.pod_info_on_mount.get_or_insert(false);
        spec.storage_capacity.get_or_insert(false);
        spec.requires_republish.get_or_insert(false);
        if profile.is_on(Gate::SELinuxMountReadWriteOncePod) {
            spec.se_linux_mount.get_or_insert(false);
        }
        if profile.is_on(Gate::VolumeLimitScaling) {
            spec.prevent_pod_scheduling_if_missing.get_or_insert(false);
        }
        spec.fs_group_policy.get_or_insert_with(|| "ReadWriteOnceWithFSType".to_owned());
        if spec.volume_lifecycle_modes.is_empty() {
            spec.volume_lifecycle_modes.push("Persistent".to_owned());
        }
    }

    fn prepare_update(&mut self, old: &Self, _: &Context) {
        // Unlike other kinds, it has no generation until its first change.
        if self.spec != old.spec {
            self.metadata.generation = old.metadata.generation.saturating_add(1);
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        errors.one_of(
            &SPEC.child("fsGroupPolicy"),
            &spec.fs_group_policy,
            &["File", "None", "ReadWriteOnceWithFSType"],
        );
        for mode in &spec.volume_lifecycle_modes {
            errors.one_of(&SPEC.child("volumeLifecycleModes"), mode, &["Persistent", "Ephemeral"]);
        }
        errors.at_least(
            &SPEC.child("nodeAllocatableUpdatePeriodSeconds"),
            spec.node_allocatable_update_period_seconds,
            10,
        );
        if let Some(value) = spec.service_account_token_in_secrets.filter(|_| spec.token_requests.is_empty()) {
            errors.invalid(&SPEC.child("serviceAccountTokenInSecrets"), value, "needs tokenRequests to be set");
        }
        let mut audiences = Seen::new();
        for (request, path) in SPEC.child("tokenRequests").items(&spec.token_requests) {
            if errors.distinct(&path.child("audience"), &request.audience, &mut audiences) {
                errors.within(&path.child("expirationSeconds"), request.expiration_seconds, 600..=1 << 32);
            }
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        let (new, old) = (&self.spec, &old.spec);
        let field = if context.profile.has(SPELLS_ATTACH_REQUIRED) { "attachRequired" } else { "attachedRequired" };
        errors.unchanged(&SPEC.child(field), &new.attach_required, &old.attach_required);
        errors.unchanged(&SPEC.child("volumeLifecycleModes"), &new.volume_lifecycle_modes, &old.volume_lifecycle_modes);
    }

    fn warnings(&self, old: Option<&Self>, profile: Profile) -> Vec<String> {
        let tokens = &self.spec.token_requests;
        let is_exposed = profile.is_on(Gate::CSIServiceAccountTokenSecrets)
            && self.spec.service_account_token_in_secrets.is_none()
            && !tokens.is_empty()
            && old.is_none_or(|old| old.spec.token_requests != *tokens);
        let warning =
            "spec.serviceAccountTokenInSecrets is unset, so tokens go into the volume context, which may be logged";
        is_exposed.then(|| warning.to_owned()).into_iter().collect()
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let spec = &self.spec;
        let audiences = join(spec.token_requests.iter().map(|request| &request.audience), ",");
        row![
            self.metadata.name,
            spec.attach_required,
            spec.pod_info_on_mount,
            spec.storage_capacity,
            if spec.token_requests.is_empty() { "<unset>" } else { &audiences },
            spec.requires_republish,
            spec.volume_lifecycle_modes.join(","),
            age(&self.metadata, now),
        ]
    }
}

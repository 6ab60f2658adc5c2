//! StatefulSet.

use std::borrow::Cow;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, names};
use kelson_table::{Change, Gate};
use kelson_types::Json;
use kelson_types::apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetUpdateStrategy};
use kelson_types::core::v1::{PersistentVolumeClaimVolumeSource, PodTemplateSpec, Volume, VolumeSource};
use serde_json::Value;

use crate::checks::{Checks, Seen, default_text};
use crate::common::table::{self, row};
use crate::common::{default_claim_spec, validate_claim_spec};
use crate::workload::{self, SPEC, STATUS, TEMPLATE, WORKLOAD_RULES};
use crate::{Column, Context, Profile, Rules, Strategy, pod_spec};

const NAMES_EACH_IMMUTABLE_FIELD: Change = Change::since("1.37");

impl Strategy for StatefulSet {
    // The name becomes the host name of each pod.
    const RULES: Rules = Rules { name: names::dns_label, ..WORKLOAD_RULES };
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::string("Ready"), Column::AGE, Column::wide("Containers"), Column::wide("Images")];

    fn set_defaults(&mut self, profile: Profile) {
        let spec = &mut self.spec;
        spec.replicas.get_or_insert(1);
        spec.revision_history_limit.get_or_insert(10);
        default_text(&mut spec.pod_management_policy, "OrderedReady");
        let strategy = &mut spec.update_strategy;
        if strategy.r#type.is_empty() {
            strategy.r#type = "RollingUpdate".into();
            strategy.rolling_update.get_or_insert_default();
        }
        if let Some(rolling) = strategy.rolling_update.as_mut().filter(|_| strategy.r#type == "RollingUpdate") {
            rolling.partition.get_or_insert(0);
            if profile.is_on(Gate::MaxUnavailableStatefulSet) {
                rolling.max_unavailable.get_or_insert(1.into());
            }
        }
        let retention = spec.persistent_volume_claim_retention_policy.get_or_insert_default();
        default_text(&mut retention.when_deleted, "Retain");
        default_text(&mut retention.when_scaled, "Retain");
        spec.volume_claim_templates.iter_mut().for_each(|claim| {
            default_claim_spec(&mut claim.spec);
            default_text(&mut claim.status.phase, "Pending");
        });
        pod_spec::default_pod_spec(&mut spec.template.spec, profile);
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        pod_spec::drop_disabled(&mut self.spec.template.spec, old.map(|old| &old.spec.template.spec), profile);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_changeable(&self.spec, context, errors);
        errors.empty_or_matching(&SPEC.child("serviceName"), &self.spec.service_name, names::dns_label);
        for (claim, path) in SPEC.child("volumeClaimTemplates").items(&self.spec.volume_claim_templates) {
            validate_claim_spec(&claim.spec, &path.child("spec"), errors);
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        workload::check_sparing(spec, &old.spec, errors, |it, errors| validate_changeable(it, context, errors));
        if context.profile.has(NAMES_EACH_IMMUTABLE_FIELD) {
            let old = &old.spec;
            errors.unchanged(&SPEC.child("selector"), &spec.selector, &old.selector);
            errors.unchanged(&SPEC.child("serviceName"), &spec.service_name, &old.service_name);
            errors.unchanged(
                &SPEC.child("podManagementPolicy"),
                &spec.pod_management_policy,
                &old.pod_management_policy,
            );
            let claims = SPEC.child("volumeClaimTemplates");
            return errors.unchanged(&claims, &spec.volume_claim_templates, &old.volume_claim_templates);
        }
        let permitted = StatefulSetSpec {
            selector: old.spec.selector.clone(),
            service_name: old.spec.service_name.clone(),
            pod_management_policy: old.spec.pod_management_policy.clone(),
            volume_claim_templates: old.spec.volume_claim_templates.clone(),
            ..spec.clone()
        };
        if permitted != *spec {
            let changed = workload::changed_fields(&permitted.to_value(), &spec.to_value());
            let why = format_args!(
                "updates to statefulset spec for fields other than replicas, ordinals, template, updateStrategy, \
                 revisionHistoryLimit, persistentVolumeClaimRetentionPolicy and minReadySeconds are forbidden; \
                 this one changes {changed}"
            );
            errors.forbidden(&SPEC, why);
        }
    }

    fn validate_status(&self, old: &Self, _: &Context, errors: &mut FieldErrors) {
        let status = &self.status;
        errors.at_least(&STATUS.child("observedGeneration"), status.observed_generation, 0);
        let counts: &[(_, _, &[_])] = &[
            ("replicas", status.replicas, &[]),
            ("readyReplicas", status.ready_replicas, &["replicas"]),
            ("currentReplicas", status.current_replicas, &["replicas"]),
            ("updatedReplicas", status.updated_replicas, &["replicas"]),
            ("availableReplicas", status.available_replicas, &["replicas", "readyReplicas"]),
        ];
        workload::validate_counts(counts, errors);
        workload::validate_collision_count(status.collision_count, old.status.collision_count, errors);
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        let mut warnings =
            workload::warnings(self, old, || pod_spec::template_warnings(&self.spec.template, &TEMPLATE));
        for (claim, path) in SPEC.child("volumeClaimTemplates").items(&self.spec.volume_claim_templates) {
            let size = claim.spec.resources.requests.get("storage").filter(|size| !size.is_integer());
            warnings.extend(size.map(|size| format!("{path}: {size} is not a whole number of bytes")));
        }
        if self.spec.revision_history_limit.is_some_and(|limit| limit < 0) {
            warnings.push("spec.revisionHistoryLimit: a negative limit keeps every revision".into());
        }
        warnings
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let [containers, images] = workload::container_cells(&self.spec.template.spec);
        row![
            self.metadata.name,
            format!("{}/{}", self.status.ready_replicas, self.spec.replicas.unwrap_or(0)),
            table::age(&self.metadata, now),
            containers,
            images,
        ]
    }
}

fn validate_changeable(spec: &StatefulSetSpec, context: &Context, errors: &mut FieldErrors) {
    errors.at_least(&SPEC.child("replicas"), spec.replicas, 0);
    errors.at_least(&SPEC.child("minReadySeconds"), spec.min_ready_seconds, 0);
    errors.at_least(&SPEC.child("ordinals.start"), spec.ordinals.as_ref().map(|ordinals| ordinals.start), 0);
    let management = &spec.pod_management_policy;
    if management != "OrderedReady" && management != "Parallel" {
        errors.invalid(&SPEC.child("podManagementPolicy"), management, "must be OrderedReady or Parallel");
    }
    if let Some(retention) = &spec.persistent_volume_claim_retention_policy {
        let path = SPEC.child("persistentVolumeClaimRetentionPolicy");
        errors.one_of(&path.child("whenDeleted"), &retention.when_deleted, &["Retain", "Delete"]);
        errors.one_of(&path.child("whenScaled"), &retention.when_scaled, &["Retain", "Delete"]);
    }
    validate_strategy(&spec.update_strategy, context.profile, errors);
    if workload::validate_selector(spec.selector.as_deref(), &spec.template, errors) {
        workload::validate_lasting_template(&template_as_run(spec), context, errors);
    }
}

fn validate_strategy(strategy: &StatefulSetUpdateStrategy, profile: Profile, errors: &mut FieldErrors) {
    let path = SPEC.child("updateStrategy");
    let types: &[_] = match profile.is_on(Gate::StatefulSetRecreateStrategy) {
        true => &["RollingUpdate", "OnDelete", "Recreate"],
        false => &["RollingUpdate", "OnDelete"],
    };
    if !types.contains(&strategy.r#type.as_str()) {
        return errors.invalid(&path, &strategy.r#type, format_args!("the type must be one of {}", types.join(", ")));
    }
    let Some(rolling) = &strategy.rolling_update else { return };
    let path = path.child("rollingUpdate");
    if strategy.r#type != "RollingUpdate" {
        return errors.invalid(&path, rolling.to_value(), "needs the type RollingUpdate");
    }
    errors.at_least(&path.child("partition"), rolling.partition, 0);
    let (most, path) = (&rolling.max_unavailable, path.child("maxUnavailable"));
    if most.is_some() && workload::validate_count_or_percent(most, Some(100), &path, errors) == 0 {
        errors.invalid(&path, most.to_value(), "must be above 0, or no pod could be updated");
    }
}

/// The template as the controller completes it: each claim template is a volume, and the host name is the pod's own.
fn template_as_run(spec: &StatefulSetSpec) -> Cow<'_, PodTemplateSpec> {
    let claims = &spec.volume_claim_templates;
    let pod = &spec.template.spec;
    if claims.is_empty() && pod.hostname.is_empty() && pod.subdomain.is_empty() {
        return Cow::Borrowed(&spec.template);
    }
    let mut names = Seen::new();
    let claimed = claims.iter().map(|claim| &claim.metadata.name).filter(|name| names.insert(*name)).map(|name| {
        let claim = PersistentVolumeClaimVolumeSource { claim_name: name.clone(), read_only: false };
        let volume_source = VolumeSource { persistent_volume_claim: Some(Box::new(claim)), ..Default::default() };
        Volume { name: name.clone(), volume_source }
    });
    let mut volumes: Vec<_> = claimed.collect();
    volumes.extend(pod.volumes.iter().filter(|volume| !names.contains(&&volume.name)).cloned());
    let mut template = spec.template.clone();
    template.spec.volumes = volumes;
    template.spec.hostname.clear();
    template.spec.subdomain.clear();
    Cow::Owned(template)
}

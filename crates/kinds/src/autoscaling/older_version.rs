//! HorizontalPodAutoscaler in v1, which follows the rules of v2 by converting to it.

use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_table::{Gate, Gates};
use kelson_types::autoscaling::{v1, v2};
use kelson_types::{Gated, Json};
use serde_json::Value;

use super::conversion::{SPEC_ANNOTATIONS, STATUS_ANNOTATIONS, to_v1, to_v2};
use crate::{Column, Context, Profile, Rules, Strategy};

impl Strategy for v1::HorizontalPodAutoscaler {
    const COLUMNS: &'static [Column] = v2::HorizontalPodAutoscaler::COLUMNS;

    fn rules(profile: Profile) -> Rules {
        v2::HorizontalPodAutoscaler::rules(profile)
    }

    fn set_defaults(&mut self, _: Profile) {
        self.spec.min_replicas.get_or_insert(1);
    }

    /// The gated fields of v2 travel in annotations, where the write path does not find them.
    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        let (mut whole, mut used, mut in_use) = (newer(self, profile), Gates::default(), Gates::default());
        whole.note_gates(&mut used);
        if used.iter().all(|gate| profile.is_on(gate)) {
            return;
        }
        old.inspect(|old| newer(old, profile).note_gates(&mut in_use));
        whole.drop_gated(&profile.with_all(in_use));
        self.metadata.annotations = Self::from_value(to_v1(whole.to_value())).metadata.annotations;
    }

    fn prepare_create(&mut self, context: &Context) {
        restore(self, &Self::default(), STATUS_ANNOTATIONS);
        show_default_target(self, context.profile);
    }

    fn prepare_update(&mut self, old: &Self, context: &Context) {
        let profile = context.profile;
        restore(self, old, STATUS_ANNOTATIONS);
        show_default_target(self, profile);
        if profile.is_on(Gate::HPAGeneration) && newer(self, profile).spec != newer(old, profile).spec {
            self.metadata.generation = old.metadata.generation.saturating_add(1);
        }
    }

    fn prepare_subresource(&mut self, old: &Self, _: &Context) {
        restore(self, old, SPEC_ANNOTATIONS);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        newer(self, context.profile).validate(context, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        newer(self, context.profile).validate_update(&newer(old, context.profile), context, errors);
    }

    fn validate_status(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        newer(self, context.profile).validate_status(&newer(old, context.profile), context, errors);
    }

    fn cells(&self, now: Timestamp, profile: Profile) -> Vec<Value> {
        newer(self, profile).cells(now, profile)
    }
}

fn newer(autoscaler: &v1::HorizontalPodAutoscaler, profile: Profile) -> v2::HorizontalPodAutoscaler {
    Json::from_value(to_v2(autoscaler.to_value(), profile))
}

/// The default comes from v2, so in v1 no manager owns it.
fn show_default_target(autoscaler: &mut v1::HorizontalPodAutoscaler, profile: Profile) {
    let stored: v1::HorizontalPodAutoscaler = Json::from_value(to_v1(to_v2(autoscaler.to_value(), profile)));
    autoscaler.spec.target_cpu_utilization_percentage = stored.spec.target_cpu_utilization_percentage;
}

/// Parts of the spec and of the status live in annotations here, and must be kept apart like the rest.
fn restore(autoscaler: &mut v1::HorizontalPodAutoscaler, old: &v1::HorizontalPodAutoscaler, keys: [&str; 2]) {
    for key in keys {
        match old.metadata.annotations.get(key) {
            Some(value) => autoscaler.metadata.annotations.insert(key.into(), value.clone()),
            None => autoscaler.metadata.annotations.remove(key),
        };
    }
}

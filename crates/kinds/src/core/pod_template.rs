//! PodTemplate.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::core::v1::PodTemplate;
use serde_json::Value;

use crate::common::table::row;
use crate::workload::{self, container_cells, is_new_generation, labels_cell};
use crate::{Column, Context, Generation, Profile, Rules, Strategy, pod_spec};

const TEMPLATE: FieldPath<'static> = FieldPath::new("template");

impl Strategy for PodTemplate {
    const RULES: Rules = Rules {
        qualified_finalizers: true,
        generation: Generation::Content,
        delete_returns_object: true,
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::string("Containers"), Column::string("Images"), Column::string("Pod Labels")];

    fn set_defaults(&mut self, profile: Profile) {
        pod_spec::default_pod_spec(&mut self.template.spec, profile);
    }

    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        pod_spec::drop_disabled(&mut self.template.spec, old.map(|old| &old.template.spec), profile);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        pod_spec::validate_template(&self.template, &TEMPLATE, context, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        workload::check_sparing(self, old, errors, |it, errors| it.validate(context, errors));
    }

    fn warnings(&self, old: Option<&Self>, _: Profile) -> Vec<String> {
        if is_new_generation(self, old) { pod_spec::template_warnings(&self.template, &TEMPLATE) } else { Vec::new() }
    }

    fn cells(&self, _: Timestamp, _: Profile) -> Vec<Value> {
        let [containers, images] = container_cells(&self.template.spec);
        row![self.metadata.name, containers, images, labels_cell(&self.template.metadata.labels)]
    }
}

//! CSIStorageCapacity.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::storage::v1::CSIStorageCapacity;

use crate::checks::Checks;
use crate::common::{node_label_warning, validate_label_selector};
use crate::{Context, Profile, Rules, Strategy};

const TOPOLOGY: FieldPath = FieldPath::new("nodeTopology");
const CLASS: FieldPath = FieldPath::new("storageClassName");
const REQUIRES_CLASS: Change = Change::since("1.38");

impl Strategy for CSIStorageCapacity {
    const RULES: Rules = Rules { unconditional_update: false, ..Rules::DEFAULT };

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        if let Some(selector) = &self.node_topology {
            validate_label_selector(selector, &TOPOLOGY, errors);
        }
        if !context.profile.has(REQUIRES_CLASS) || errors.non_empty(&CLASS, &self.storage_class_name) {
            errors.matching(&CLASS, &self.storage_class_name, names::dns_subdomain);
        }
        if let Some(capacity) = self.capacity.as_ref().filter(|capacity| capacity.is_negative()) {
            errors.invalid(&FieldPath::new("capacity"), capacity, "must be greater than or equal to 0");
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.unchanged(&TOPOLOGY, &self.node_topology, &old.node_topology);
        errors.unchanged(&CLASS, &self.storage_class_name, &old.storage_class_name);
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        let Some(selector) = &self.node_topology else { return Vec::new() };
        let labels = selector.match_labels.keys().chain(selector.match_expressions.iter().map(|it| &it.key));
        labels.filter_map(|label| node_label_warning(label, &TOPOLOGY)).collect()
    }
}

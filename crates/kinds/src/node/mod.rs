//! node.k8s.io: RuntimeClass.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::Json;
use kelson_types::node::v1::RuntimeClass;
use serde_json::Value;

use crate::checks::{Checks, Seen};
use crate::common::table::{age, row};
use crate::common::{node_label_warning, validate_labels};
use crate::pod_spec::{validate_overhead, validate_tolerations};
use crate::{Column, Context, Profile, Registration, Rules, Strategy};

pub const KINDS: &[Registration] = &[Registration::of::<RuntimeClass>("node.k8s.io/v1", "RuntimeClass")];

const REQUIRES_HANDLER: Change = Change::since("1.36");
const HANDLER: FieldPath = FieldPath::new("handler");
const NODE_SELECTOR: FieldPath = FieldPath::new("scheduling.nodeSelector");

impl Strategy for RuntimeClass {
    const RULES: Rules =
        Rules { qualified_finalizers: false, create_on_update: true, unconditional_update: false, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Handler"), Column::AGE];

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        if !context.profile.has(REQUIRES_HANDLER) || errors.non_empty(&HANDLER, &self.handler) {
            errors.matching(&HANDLER, &self.handler, names::dns_label);
        }
        if let Some(overhead) = &self.overhead {
            validate_overhead(&overhead.pod_fixed, &FieldPath::new("overhead"), errors);
        }
        let Some(scheduling) = &self.scheduling else { return };
        validate_labels(&scheduling.node_selector, &NODE_SELECTOR, errors);
        let path = FieldPath::new("scheduling.tolerations");
        validate_tolerations(&scheduling.tolerations, &path, errors);
        let mut seen = Seen::new();
        for (toleration, path) in path.items(&scheduling.tolerations) {
            if !seen.insert((&toleration.key, &toleration.operator, &toleration.value, &toleration.effect)) {
                errors.duplicate(&path, toleration.to_value());
            }
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.unchanged(&HANDLER, &self.handler, &old.handler);
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        let labels = self.scheduling.iter().flat_map(|scheduling| scheduling.node_selector.keys());
        labels.filter_map(|label| node_label_warning(label, &NODE_SELECTOR.key(label))).collect()
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, self.handler, age(&self.metadata, now)]
    }
}

//! apiregistration.k8s.io: APIService.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::apiregistration::v1::{APIService, APIServiceCondition, APIServiceSpec};
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::{age, row};
use crate::common::validate_webhook_service;
use crate::{Column, Context, Profile, Registration, Rules, Strategy};

pub const KINDS: &[Registration] = &[Registration::of::<APIService>("apiregistration.k8s.io/v1", "APIService")];

const SPEC: FieldPath = FieldPath::new("spec");

impl Strategy for APIService {
    const RULES: Rules =
        Rules { name: names::path_segment, qualified_finalizers: false, unconditional_update: false, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::string("Service"), Column::string("Available"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        if let Some(service) = &mut self.spec.service {
            service.port.get_or_insert(443);
        }
    }

    fn prepare_create(&mut self, context: &Context) {
        if self.spec.service.is_none() {
            self.status.conditions = vec![APIServiceCondition {
                r#type: "Available".to_owned(),
                status: "True".to_owned(),
                last_transition_time: context.now.into(),
                reason: "Local".to_owned(),
                message: "Local APIServices are always available".to_owned(),
            }];
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let spec = &self.spec;
        let name = format!("{}.{}", spec.version, spec.group);
        if self.metadata.name != name {
            let why = format_args!("must be the version, a dot and the group: {name:?}");
            errors.invalid(&FieldPath::new("metadata.name"), &self.metadata.name, why);
        }
        if name != "v1." {
            errors.required_matching(&SPEC.child("group"), &spec.group, names::dns_subdomain);
        }
        errors.matching(&SPEC.child("version"), &spec.version, names::dns_1035_label);
        errors.within(&SPEC.child("groupPriorityMinimum"), spec.group_priority_minimum, 1..=20_000);
        errors.within(&SPEC.child("versionPriority"), spec.version_priority, 1..=1000);
        validate_backend(spec, errors);
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        for (condition, path) in FieldPath::new("status.conditions").items(&self.status.conditions) {
            errors.one_of(&path.child("status"), &condition.status, &["True", "False", "Unknown"]);
        }
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let service = self.spec.service.as_ref().map(|service| format!("{}/{}", service.namespace, service.name));
        let available = match self.status.conditions.iter().find(|condition| condition.r#type == "Available") {
            None => "Unknown".to_owned(),
            Some(known) if known.status == "True" || known.reason.is_empty() => known.status.clone(),
            Some(known) => format!("{} ({})", known.status, known.reason),
        };
        row![self.metadata.name, service.as_deref().unwrap_or("Local"), available, age(&self.metadata, now)]
    }
}

fn validate_backend(spec: &APIServiceSpec, errors: &mut FieldErrors) {
    let has_bundle = !spec.ca_bundle.is_empty();
    match &spec.service {
        Some(service) => {
            validate_webhook_service(
                &service.namespace,
                &service.name,
                None,
                service.port,
                &SPEC.child("service"),
                errors,
            );
        }
        None if has_bundle => errors.invalid(&SPEC.child("caBundle"), "<bundle>", "needs a service to verify"),
        None => {}
    }
    if spec.insecure_skip_tls_verify && (has_bundle || spec.service.is_none()) {
        errors.invalid(&SPEC.child("insecureSkipTLSVerify"), true, "is only for a service that has no caBundle");
    }
}

//! FlowSchema.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::Json;
use kelson_types::flowcontrol::v1::{FlowSchema, FlowSchemaSpec, PolicyRulesWithSubjects, Subject};
use serde_json::Value;

use super::bootstrap::{fixed_spec, flow_schemas};
use super::{EXEMPT, SPEC, refuse_changed_fixed_spec, validate_condition_types};
use crate::checks::Checks;
use crate::common::table::{age, row};
use crate::common::validate_wildcard_list;
use crate::{Column, Context, Profile, Rules, Strategy};

const VERBS: &[&str] = &["create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"];

/// Sets the condition that says whether the schema's priority level is missing.
pub fn set_dangling(schema: &mut FlowSchema, is_dangling: bool, now: jiff::Timestamp) {
    let (status, reason, fate) = if is_dangling {
        ("True", "NotFound", "does not exist, so no request is matched")
    } else {
        ("False", "Found", "exists")
    };
    schema.status.conditions.retain(|condition| condition.r#type != "Dangling");
    schema.status.conditions.push(kelson_types::flowcontrol::v1::FlowSchemaCondition {
        r#type: "Dangling".into(),
        status: status.into(),
        last_transition_time: now.into(),
        reason: reason.into(),
        message: format!("the priority level {:?} {fate}", schema.spec.priority_level_configuration.name),
    });
}

impl Strategy for FlowSchema {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("PriorityLevel"),
        Column::string("MatchingPrecedence"),
        Column::string("DistinguisherMethod"),
        Column::AGE,
        Column::string("MissingPL"),
    ];

    fn set_defaults(&mut self, _: Profile) {
        if self.spec.matching_precedence == 0 {
            self.spec.matching_precedence = 1000;
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let (name, spec) = (self.metadata.name.as_str(), &self.spec);
        // The first place is the exempt schema's.
        errors.within(
            &SPEC.child("matchingPrecedence"),
            spec.matching_precedence,
            if name == EXEMPT { 1 } else { 2 }..=10_000,
        );
        if let Some(method) = &spec.distinguisher_method {
            errors.one_of(&SPEC.child("distinguisherMethod.type"), &method.r#type, &["ByNamespace", "ByUser"]);
        }
        let level = &spec.priority_level_configuration.name;
        errors.required_matching(&SPEC.child("priorityLevelConfiguration.name"), level, names::dns_subdomain);
        SPEC.child("rules").items(&spec.rules).for_each(|(rule, path)| validate_rule(rule, &path, errors));
        if fixed_spec(name, flow_schemas).is_some_and(|fixed| FlowSchemaSpec::from_value(fixed) != *spec) {
            refuse_changed_fixed_spec(name, errors);
        }
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        validate_condition_types(self.status.conditions.iter().map(|condition| &condition.r#type), errors);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let dangling = self.status.conditions.iter().find(|condition| condition.r#type == "Dangling");
        row![
            self.metadata.name,
            self.spec.priority_level_configuration.name,
            self.spec.matching_precedence,
            self.spec.distinguisher_method.as_ref().map_or("<none>", |method| &method.r#type),
            age(&self.metadata, now),
            dangling.map_or("?", |condition| &condition.status),
        ]
    }
}

fn validate_rule(rule: &PolicyRulesWithSubjects, path: &FieldPath, errors: &mut FieldErrors) {
    errors.has_items(&path.child("subjects"), &rule.subjects);
    path.child("subjects").items(&rule.subjects).for_each(|(subject, path)| validate_subject(subject, &path, errors));
    if rule.resource_rules.is_empty() && rule.non_resource_rules.is_empty() {
        errors.required(path, "needs resourceRules or nonResourceRules");
    }
    for (rule, path) in path.child("resourceRules").items(&rule.resource_rules) {
        validate_verbs(&rule.verbs, &path.child("verbs"), errors);
        validate_wildcard_list(&rule.api_groups, &path.child("apiGroups"), errors);
        validate_wildcard_list(&rule.resources, &path.child("resources"), errors);
        let path = path.child("namespaces");
        if !(rule.cluster_scope && rule.namespaces.is_empty())
            && validate_wildcard_list(&rule.namespaces, &path, errors)
        {
            for (namespace, path) in path.items(&rule.namespaces) {
                errors.matching(&path, namespace, names::dns_label);
            }
        }
    }
    for (rule, path) in path.child("nonResourceRules").items(&rule.non_resource_rules) {
        validate_verbs(&rule.verbs, &path.child("verbs"), errors);
        let path = path.child("nonResourceURLs");
        if validate_wildcard_list(&rule.non_resource_urls, &path, errors) {
            for (url, path) in path.items(&rule.non_resource_urls) {
                errors.matching(&path, url, url_pattern);
            }
        }
    }
}

fn validate_verbs(verbs: &[String], path: &FieldPath, errors: &mut FieldErrors) {
    if validate_wildcard_list(verbs, path, errors) && verbs.iter().any(|verb| !VERBS.contains(&verb.as_str())) {
        errors.not_supported(path, verbs, VERBS);
    }
}

fn url_pattern(url: &str) -> names::Verdict {
    let stem = url.strip_suffix("/*").unwrap_or(url);
    if url.starts_with('/') && !url.contains("//") && !stem.contains([' ', '*']) {
        return Ok(());
    }
    Err("must be an absolute path without spaces or '//', and have '*' only as its whole last part")
}

fn validate_subject(subject: &Subject, path: &FieldPath, errors: &mut FieldErrors) {
    if !errors.one_of(&path.child("kind"), &subject.kind, &["Group", "ServiceAccount", "User"]) {
        return;
    }
    let members = [
        ("Group", "group", subject.group.as_ref().map(|group| &group.name)),
        ("ServiceAccount", "serviceAccount", subject.service_account.as_ref().map(|account| &account.name)),
        ("User", "user", subject.user.as_ref().map(|user| &user.name)),
    ];
    for (kind, field, name) in members {
        match (name, subject.kind == kind) {
            (Some(name), true) => drop(errors.non_empty(&path.child(field).child("name"), name)),
            (Some(_), false) => errors.forbidden(&path.child(field), format_args!("is only for the kind {kind}")),
            (None, true) => errors.required(&path.child(field), format_args!("the kind {kind} needs it")),
            (None, false) => {}
        }
    }
    if let Some(account) = subject.service_account.as_ref().filter(|_| subject.kind == "ServiceAccount") {
        if account.name != "*" {
            errors.empty_or_matching(&path.child("serviceAccount.name"), &account.name, names::dns_subdomain);
        }
        errors.required_matching(&path.child("serviceAccount.namespace"), &account.namespace, names::dns_label);
    }
}

//! What is checked of rules when their CRD is written.

use std::{collections::HashSet, sync::Arc};

use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::Profile;
use serde_json::Value as Json;

use super::{
    KEYWORD, Node, element, field_path, properties,
    rule::{REASONS, Rule, is_transition},
    run::Run,
};
use crate::{
    Dialect,
    estimate::estimate,
    types::{ListType, Shape},
};

/// The estimated cost of one expression, over all the values that it may run on.
const EXPRESSION_LIMIT: u64 = 10_000_000;
/// The same for all the expressions of a schema.
const SCHEMA_LIMIT: u64 = 100_000_000;
/// How many of the costliest expressions are blamed for the total.
const BLAMED: usize = 4;
const ADVICE: &str = "set maxItems, maxProperties and maxLength on what it reads and on the lists around it";

/// Checks the rules in a structural `openAPIV3Schema`: their settings, types and cost, and that defaults obey them.
/// A schema that is among the `stored` ones passes, so that a stricter kelson never strands a CRD.
pub fn check_rules(schema: &Json, path: &FieldPath, stored: &[&Json], profile: Profile, errors: &mut FieldErrors) {
    let Some(root) = Node::root(schema).filter(|_| !stored.contains(&schema)) else { return };
    let mut check = Check { profile, stored: HashSet::new(), errors: FieldErrors::default(), costs: Vec::new() };
    stored.iter().for_each(|schema| check.note_stored(schema));
    check.visit(&root, schema, path, Place { count: Some(1), has_old_self: true });
    check.total_cost(path);
    if check.errors.is_empty() {
        check_defaults(&root, schema, path, &mut Run::new(errors));
    }
    errors.extend(check.errors);
}

struct Check<'a> {
    profile: Profile,
    /// The expressions that the CRD had before.
    stored: HashSet<&'a str>,
    errors: FieldErrors,
    /// Each expression's estimate and path.
    costs: Vec<(u64, String)>,
}

/// What the lists and maps around a schema make of it.
#[derive(Clone, Copy)]
struct Place {
    /// How many values one object can have here, if that is bounded.
    count: Option<u64>,
    /// Whether a value can be paired with its old self.
    has_old_self: bool,
}

impl<'a> Check<'a> {
    fn note_stored(&mut self, schema: &'a Json) {
        for rule in schema[KEYWORD].as_array().into_iter().flatten() {
            self.stored
                .extend(["rule", "messageExpression"].iter().filter_map(|name| Some(rule[name].as_str()?.trim())));
        }
        let children = properties(schema).map(|(_, property)| property).chain([element(schema)]);
        children.filter(|child| child.is_object()).for_each(|child| self.note_stored(child));
    }

    fn dialect(&self, source: &str) -> Dialect {
        if self.stored.contains(source.trim()) { Dialect::Stored } else { Dialect::New(self.profile) }
    }

    fn visit(&mut self, node: &Node, schema: &Json, path: &FieldPath, place: Place) {
        let settings = schema[KEYWORD].as_array().map_or(&[][..], Vec::as_slice);
        let (rules_path, errors_before) = (path.child(KEYWORD), self.errors.len());
        for (rule, path) in rules_path.items(settings) {
            check_settings(rule, schema, &path, &mut self.errors);
        }
        match &node.shape {
            _ if self.errors.len() > errors_before || self.errors.is_full() || settings.is_empty() => {}
            None => self.errors.invalid(&rules_path, (), "rules need a schema that gives the value a type"),
            Some(shape) => {
                for ((rule, path), settings) in rules_path.items(&node.rules).zip(settings) {
                    self.rule(rule, settings, shape, &path, place);
                }
            }
        }

        for (name, child) in &node.properties {
            self.visit(child, &schema["properties"][name], &path.child("properties").key(name), place);
        }
        if let Some(child) = &node.element {
            let is_list = schema.get("items").is_some();
            let bound = schema[if is_list { "maxItems" } else { "maxProperties" }].as_u64();
            let place = Place {
                count: place.count.zip(bound).map(|(outer, inner)| outer.saturating_mul(inner)),
                has_old_self: place.has_old_self && (!is_list || matches!(node.list_type, ListType::Map(_))),
            };
            self.visit(child, element(schema), &path.child(element_keyword(schema)), place);
        }
    }

    fn rule(&mut self, rule: &Rule, settings: &Json, shape: &Arc<Shape>, path: &FieldPath, place: Place) {
        let test = rule.test(shape, self.dialect(&rule.source));
        let message = rule.message_expression(shape, self.dialect(&rule.message_source)).filter(|_| test.is_ok());
        let count = place.count.unwrap_or(shape.max_count());
        for (name, expression, count) in [("rule", Some(test), count), ("messageExpression", message, 1)] {
            match expression {
                Some(Ok(compiled)) => {
                    self.cost(estimate(&compiled.expr, shape, self.profile).saturating_mul(count), &path.child(name))
                }
                Some(Err(error)) => self.errors.invalid(&path.child(name), &settings[name], error),
                None => {}
            }
        }
        if !test.as_ref().is_ok_and(is_transition) {
            if let Some(given) = settings["optionalOldSelf"].as_bool() {
                self.errors.invalid(&path.child("optionalOldSelf"), given, "may be set only if the rule uses oldSelf");
            }
        } else if !place.has_old_self {
            let why = "oldSelf cannot be used within a list whose x-kubernetes-list-type is not map";
            self.errors.invalid(&path.child("rule"), &rule.source, why);
        }
    }

    fn cost(&mut self, cost: u64, path: &FieldPath) {
        if cost > EXPRESSION_LIMIT {
            self.errors
                .forbidden(path, format_args!("estimated rule cost {}; {ADVICE}", excess(cost, EXPRESSION_LIMIT)));
        }
        self.costs.push((cost, path.to_string()));
    }

    fn total_cost(&mut self, path: &FieldPath) {
        let total = self.costs.iter().map(|(cost, _)| *cost).fold(0, u64::saturating_add);
        if total <= SCHEMA_LIMIT {
            return;
        }
        self.costs.sort_by_key(|(cost, _)| std::cmp::Reverse(*cost));
        for (_, path) in self.costs.iter().take(BLAMED).filter(|(cost, _)| *cost >= SCHEMA_LIMIT / 100) {
            self.errors
                .forbidden(&FieldPath::new(path), "is among the costliest, in a schema whose rules cost too much");
        }
        self.errors.forbidden(path, format_args!("estimated cost of all rules {}", excess(total, SCHEMA_LIMIT)));
    }
}

fn excess(cost: u64, limit: u64) -> String {
    match cost as f64 / limit as f64 {
        factor @ ..1.5 => format!("exceeds budget by factor of {factor:.6}x"),
        factor @ ..=100.0 => format!("exceeds budget by factor of {factor:.1}x"),
        _ => "exceeds budget by factor of more than 100x".into(),
    }
}

fn element_keyword(schema: &Json) -> &'static str {
    if schema.get("items").is_some() { "items" } else { "additionalProperties" }
}

fn check_settings(rule: &Json, schema: &Json, path: &FieldPath, errors: &mut FieldErrors) {
    let text = |name: &str| rule[name].as_str().unwrap_or_default();
    let is_blank = |name: &str| !text(name).is_empty() && text(name).trim().is_empty();
    let has_lines = |name: &str| text(name).trim().contains(['\n', '\r']);
    if text("rule").trim().is_empty() {
        errors.required(&path.child("rule"), "a rule needs an expression");
    } else if is_blank("message") || has_lines("message") {
        errors.invalid(&path.child("message"), text("message"), "must be one line of text");
    } else if has_lines("rule") && text("message").is_empty() {
        errors.required(&path.child("message"), "a rule on several lines needs a message");
    }
    if is_blank("messageExpression") {
        errors.required(&path.child("messageExpression"), "must not be blank");
    }
    if let Some(reason) = rule["reason"].as_str() {
        errors.check_one_of(&path.child("reason"), reason, &REASONS.map(|kind| kind.reason()));
    }
    if let Err(why) = field_path::parse(text("fieldPath"), schema) {
        errors.invalid(&path.child("fieldPath"), text("fieldPath"), format_args!("must be a valid path: {why}"));
    }
}

/// A default must be fit to create an object with, and to leave as it is.
fn check_defaults(node: &Node, schema: &Json, path: &FieldPath, run: &mut Run) {
    if let Some(default) = schema.get("default") {
        run.start_on_default(node, default, &path.child("default"));
    }
    for (name, child) in &node.properties {
        check_defaults(child, &schema["properties"][name], &path.child("properties").key(name), run);
    }
    if let Some(child) = &node.element {
        check_defaults(child, element(schema), &path.child(element_keyword(schema)), run);
    }
}

//! Checks a ValidatingAdmissionPolicy's expressions against the kinds that it matches, and warns in its status.

mod schemas;

use std::collections::BTreeSet;

use async_trait::async_trait;
use kelson_cel::admission::{Returns, Scope};
use kelson_meta::ApiError;
use kelson_types::admissionregistration::v1::TypeChecking;
use schemas::{KindSchema, Schemas};
use serde_json::Value;

use crate::{
    Config,
    objects::Meta,
    runtime::{Api, Cache, Controller, Executor, Key, Patch, Plan, Resource, Result, Setup, Spec, kind},
    typed::Partial,
};

const NAME: &str = "validatingadmissionpolicy-status";

pub const CONTROLLERS: &[Spec<Config>] =
    &[Spec { workers: 1, ..Spec::new(NAME, "validatingadmissionpolicy-status-controller", build) }];

/// A policy is checked against the first so many kinds.
const MAX_KINDS: usize = 10;

view! {
    struct Policy: admissionregistration::v1::ValidatingAdmissionPolicy {
        metadata: Meta,
        spec: PolicySpec,
        status: PolicyStatus,
    }

    struct PolicySpec: admissionregistration::v1::ValidatingAdmissionPolicySpec {
        param_kind: Option<ParamKind>,
        match_constraints: Constraints,
        variables: Vec<Variable>,
        validations: Vec<Validation>,
    }

    struct ParamKind: admissionregistration::v1::ParamKind {
        api_version: String,
        kind: String,
    }

    struct Constraints: admissionregistration::v1::MatchResources {
        resource_rules: Vec<Rule>,
    }

    struct Rule: admissionregistration::v1::NamedRuleWithOperations {
        api_groups: Vec<String>,
        api_versions: Vec<String>,
        resources: Vec<String>,
    }

    struct Variable: admissionregistration::v1::Variable {
        name: String,
        expression: String,
    }

    struct Validation: admissionregistration::v1::Validation {
        expression: String,
        message_expression: String,
    }

    struct PolicyStatus: admissionregistration::v1::ValidatingAdmissionPolicyStatus {
        observed_generation: i64,
    }
}
kind!(Policy);

struct TypeChecker {
    policies: Cache<Policy>,
    api: Api,
    executor: Executor,
}

fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let policies = setup.watch();
    policies.wakes(&setup.queue());
    Box::new(TypeChecker { policies, api: setup.api(), executor: setup.executor() })
}

#[async_trait]
impl Controller for TypeChecker {
    async fn reconcile(&self, key: &Key) -> Result {
        let policy = self.policies.get(key).filter(|it| it.status.observed_generation < it.metadata.generation);
        let Some(policy) = policy else { return Ok(()) };
        let schemas = Schemas::discover(self.executor.profile().version(), self.api.clone()).await?;
        let mut kinds = Vec::new();
        for served in schemas.served().filter(|served| policy.spec.rules_for(served).next().is_some()) {
            let versions: BTreeSet<_> = policy.spec.rules_for(served).flat_map(|rule| &rule.api_versions).collect();
            if kinds.len() < MAX_KINDS {
                kinds.extend(schemas.read(served, &|version| versions.iter().any(|it| *it == version)).await?);
            }
        }
        kinds.truncate(MAX_KINDS);
        let params = match &policy.spec.param_kind {
            Some(ParamKind { api_version, kind }) => schemas.of_kind(api_version, kind).await?,
            None => None,
        };
        // Compiling waits for a thread of its own, for each expression and kind.
        let planned = tokio::task::spawn_blocking(move || plan(&policy, &kinds, params.as_ref()));
        self.executor.run(key, planned.await.map_err(ApiError::internal)?).await
    }
}

impl PolicySpec {
    /// The rules that name a resource. One with a wildcard for the group or the version names none.
    fn rules_for(&self, resource: &Resource) -> impl Iterator<Item = &Rule> {
        let has = |list: &[String], word: &str| list.iter().any(|it| it == word);
        self.match_constraints.resource_rules.iter().filter(move |rule| {
            !has(&rule.api_groups, "*")
                && has(&rule.api_groups, resource.group())
                && has(&rule.resources, &resource.plural)
        })
    }
}

fn plan(policy: &Policy, kinds: &[KindSchema], params: Option<&Value>) -> Plan {
    let spec = &policy.spec;
    let scope = |kind: &KindSchema| {
        let mut scope = Scope::for_policy(spec.param_kind.is_some()).with_schemas(&kind.schema, params);
        // As in Kubernetes, only the validations are reported on.
        spec.variables.iter().for_each(|it| drop(scope.declare(&it.name, &it.expression)));
        scope
    };
    let scopes: Vec<_> = kinds.iter().map(scope).collect();
    let mut warnings = Vec::new();
    for (position, validation) in spec.validations.iter().enumerate() {
        let sources = [("expression", &validation.expression), ("messageExpression", &validation.message_expression)];
        for (field, source) in sources.into_iter().filter(|(_, source)| !source.is_empty()) {
            let fault = |(kind, scope): (&KindSchema, &Scope)| {
                Some(format!("{}: {}\n", kind.name, scope.compile(source, Returns::Anything).err()?))
            };
            let text: String = kinds.iter().zip(&scopes).filter_map(fault).collect();
            let place = format!("spec.validations[{position}].{field}");
            warnings
                .extend((!text.is_empty()).then(|| {
                    fields!(admissionregistration::v1::ExpressionWarning { field_ref: place, warning: text })
                }));
        }
    }
    let mut checking = Partial::<TypeChecking>::object();
    if !warnings.is_empty() {
        set!(checking, expression_warnings: warnings);
    }
    let body = fields!(admissionregistration::v1::ValidatingAdmissionPolicy {
        status.observed_generation: policy.metadata.generation,
        status.type_checking: checking,
    });
    Plan::new().patch(policy, Patch::apply(NAME, body).on("status"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    #[test]
    fn an_expression_is_checked_against_each_kind() {
        let kinds = [("apps/v1", "Deployment"), ("v1", "Pod"), ("apiextensions.k8s.io/v1", "CustomResourceDefinition")];
        let [deployment, pod, definition] =
            kinds.map(|(version, kind)| schemas::builtin(Default::default(), version, kind).unwrap());
        let (both, params) =
            ([deployment, pod], schemas::builtin(Default::default(), "v1", "ConfigMap").unwrap().schema);
        let cases = [
            (&both[..], "object.metadata.name == params.data.name && object.kind != ''", ""),
            (&both, "object.spec.replicas > 1", "[0].expression warning:v1, Kind=Pod: undefined 'replicas'"),
            (&both[..1], "oldObject.spec.replicas > '1'", "apps/v1, Kind=Deployment:"),
            (&both[..1], "has(params.spec)", "undefined 'spec'"),
            (&both[..1], "variables.name == 1", "Kind=Deployment:"),
            (&both[1..], "object.spec.containers.all(c, quantity(c.resources.limits.cpu).isInteger())", ""),
            (&[definition], "object.spec.versions[0].schema.openAPIV3Schema.properties.a.type == ''", ""),
            (&[], "object.anything", ""),
        ];
        for (kinds, expression, expected) in cases {
            let variables = json!([{"name": "name", "expression": "object.metadata.name"}]);
            let spec = json!({"paramKind": {}, "variables": variables, "validations": [{"expression": expression}]});
            let policy = object(json!({"metadata": {"generation": 3}, "spec": spec}));
            let plan = plan(&policy, kinds, Some(&params));
            assert_eq!(
                plan.describe()[0].contains("fieldRef"),
                !expected.is_empty(),
                "{expression}: {:?}",
                plan.describe()
            );
            assert_plan(plan, &format!("patch a/status observedGeneration=3 {expected}"), expression);
        }
    }
}

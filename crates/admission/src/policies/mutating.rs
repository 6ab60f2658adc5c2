//! MutatingAdmissionPolicy: lets each bound policy change the object in turn.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use kelson_catalog::{Resource, Result};
use kelson_cel::admission::{Input, Returns, Scope};
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_store::Store;
use kelson_types::Json;
use kelson_types::admissionregistration::v1::{MutatingAdmissionPolicySpec, Mutation};
use kelson_verbs::Operation;
use serde_json::Value;

use super::binding::Binding;
use super::index::{Bound, Index};
use super::policy::{Policy, Reason, Task};
use crate::conditions::Source;
use crate::plugin::Request;
use crate::reinvocation::{Dispatcher, History};

/// Kubernetes answers a failed mutation with this odd pair.
const FAILED: Reason = Reason { code: 403, ..Reason::INVALID };
const MAX_CAUSES: usize = 100;

pub(crate) struct Mutating(Index<Mutations>);

struct Mutations {
    declared: Vec<Mutation>,
    wants_reinvocation: bool,
    /// Compiled on first use, so that neither start-up nor the store's writer waits for it.
    compiled: OnceLock<(Scope, Vec<(Returns, Source)>)>,
}

impl From<Value> for Mutations {
    fn from(spec: Value) -> Self {
        let spec = MutatingAdmissionPolicySpec::from_value(spec);
        let wants_reinvocation = spec.reinvocation_policy == "IfNeeded";
        Self { declared: spec.mutations, wants_reinvocation, compiled: OnceLock::new() }
    }
}

impl Policy<Mutations> {
    fn compiled(&self) -> &(Scope, Vec<(Returns, Source)>) {
        self.rules.compiled.get_or_init(|| {
            let scope = self.scope();
            let compile = |mutation: &Mutation| {
                let (returns, text) = match (&mutation.apply_configuration, &mutation.json_patch) {
                    (Some(configuration), _) => (Returns::ApplyConfiguration, configuration.expression.as_str()),
                    (None, patch) => (Returns::JsonPatch, patch.as_ref().map_or("", |patch| &patch.expression)),
                };
                (returns, Source::new(&scope, text, returns))
            };
            let mutations = self.rules.declared.iter().map(compile).collect();
            (scope, mutations)
        })
    }
}

impl Mutating {
    pub fn new(store: &Store) -> Self {
        Self(Index::follow(store, "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"))
    }
}

#[async_trait]
impl Dispatcher for Mutating {
    fn handles(&self, request: &Request) -> bool {
        !matches!(request.operation, Operation::Delete(_)) && self.0.any_for(request)
    }

    async fn mutate(
        &self,
        request: &Request<'_>,
        object: Option<&mut Box<dyn Object>>,
        history: &mut History,
    ) -> Result<()> {
        let (Some(object), all) = (object, self.0.current()) else { return Ok(()) };
        // Selectors see the object as it was before any policy, and match conditions see it as it is by then.
        let mut tasks = Vec::new();
        for Bound { policy, bindings } in all.iter() {
            tasks.extend(policy.tasks(bindings, request, Some(&**object)).await?.into_iter().map(|it| (policy, it)));
        }
        if tasks.is_empty() {
            return Ok(());
        }
        let namespace = request.namespace_object()?;
        let mut mutator = Mutator { request, object, history, namespace, reason: None, causes: Vec::new() };
        for (policy, task) in &tasks {
            if let Task::Misconfigured { binding, why } = task {
                mutator.fail(policy, *binding, Reason::FORBIDDEN, why);
            }
        }
        for (policy, task) in &tasks {
            let Task::Run { binding, resource, params } = task else { continue };
            for params in params {
                mutator.invoke(policy, binding, resource, params).await?;
            }
        }
        mutator.reason.map_or(Ok(()), |reason| Err(request.denial(Some(&**mutator.object), reason, &mutator.causes)))
    }
}

/// One request before all policies.
struct Mutator<'a> {
    request: &'a Request<'a>,
    object: &'a mut Box<dyn Object>,
    history: &'a mut History,
    namespace: Value,
    /// That of the first failure.
    reason: Option<Reason>,
    causes: Vec<String>,
}

impl Mutator<'_> {
    async fn invoke(
        &mut self,
        policy: &Policy<Mutations>,
        binding: &Binding,
        resource: &Arc<Resource>,
        params: &Value,
    ) -> Result<()> {
        let request = self.request;
        let key = format!("{}/{}", binding.name, params["metadata"]["name"]);
        if !self.history.is_due(&key) {
            return Ok(());
        }
        let mut review = request.review(resource, Some(&**self.object)).await?;
        let holds = request.evaluate(&review, |input| policy.conditions.hold(&Input { params, ..input })).await;
        if !holds.inspect_err(|why| self.fail(policy, Some(binding), FAILED, why)).unwrap_or(false) {
            return Ok(());
        }
        let (before, (scope, mutations)) = (review["object"].clone(), policy.compiled());
        for (returns, source) in mutations {
            let namespace = &self.namespace;
            let mutate = |input: Input| {
                mutated(request, resource, scope, &Input { params, namespace, ..input }, *returns, source)
            };
            let outcome = request.evaluate(&review, mutate).await;
            match outcome {
                Ok(tree) if tree == review["object"] => {}
                Ok(tree) => {
                    check_fit(request, resource, &review["object"], &tree).map_err(|why| {
                        let title = policy.title("policy", Some(binding));
                        ApiError::internal(format!("the mutation of {title} is unusable: {why}"))
                    })?;
                    *self.object = request.readmit(tree, resource).await?;
                    review = request.review(resource, Some(&**self.object)).await?;
                }
                Err(why) => self.fail(policy, Some(binding), FAILED, &why),
            }
        }
        // Unlike a webhook, a policy runs again for a change of its own.
        if policy.rules.wants_reinvocation {
            self.history.watch_for(&key);
        }
        self.history.note(review["object"] != before);
        Ok(())
    }

    fn fail(&mut self, policy: &Policy<Mutations>, binding: Option<&Binding>, reason: Reason, why: &str) {
        if !policy.ignores_errors && self.causes.len() < MAX_CAUSES {
            self.reason.get_or_insert(reason);
            self.causes.push(format!("{} denied request: {why}", policy.title("policy", binding)));
        }
    }
}

/// The input's object after one mutation. The policy's failure policy decides about an error.
fn mutated(
    request: &Request,
    resource: &Resource,
    scope: &Scope,
    input: &Input,
    returns: Returns,
    source: &Source,
) -> Result<Value, String> {
    let mut tree = input.object.clone();
    if returns == Returns::JsonPatch {
        let patch = scope.evaluate(input, |evaluation| source.run(|it| evaluation.json_patch(it)))?;
        let passes_tests = kelson_merge::conditional_json_patch(&mut tree, patch);
        return Ok(if passes_tests.map_err(|why| why.message().to_owned())? { tree } else { input.object.clone() });
    }
    let mut configuration = scope.evaluate(input, |evaluation| source.run(|it| evaluation.apply_configuration(it)))?;
    for field in ["apiVersion", "kind"] {
        configuration.as_object_mut().and_then(|fields| fields.remove(field));
    }
    // Kubernetes finds no schema for the options of a CONNECT, nor for a Scale or other kind from another group.
    let form = request.form_in(resource);
    if request.operation == Operation::Connect || form.group != resource.name.group {
        return Err("this subresource takes only a JSON patch".into());
    }
    kelson_merge::apply_configuration(&mut tree, configuration, form.schema())
        .map_err(|why| format!("invalid ApplyConfiguration: {why}"))?;
    Ok(tree)
}

/// A result that is no longer an object of its kind fails the request, whatever the failure policy.
fn check_fit(request: &Request, resource: &Resource, before: &Value, after: &Value) -> Result<(), String> {
    if kelson_codec::is_too_deep(after) {
        return Err("the result is nested too deeply".into());
    }
    if let Some(field) = ["apiVersion", "kind"].into_iter().find(|field| before[field] != after[field]) {
        return Err(format!("it changes the {field}"));
    }
    let form = request.form_in(resource);
    if form.is_custom || request.operation == Operation::Connect {
        return Ok(());
    }
    let unknown = kelson_verbs::prune(form, &mut after.clone())?;
    unknown.first().map_or(Ok(()), |path| Err(format!("unknown field \"{path}\"")))
}

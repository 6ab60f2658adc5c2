//! CEL over an admission request: what expressions see of it, and match conditions.

use std::cell::{OnceCell, RefCell};
use std::sync::{Arc, OnceLock};

use kelson_catalog::{Attributes, Authorizer, Decision};
use kelson_cel::admission::{self as cel, Access, Expression, Input, Returns, Scope};
use kelson_meta::{FieldSelector, LabelSelector};
use kelson_object::User;
use kelson_types::admissionregistration::v1::MatchCondition;
use serde_json::Value;

use crate::plugin::Request;

impl Request<'_> {
    /// Runs expressions on a [review](Self::review). Their input has no parameters and no namespace yet.
    ///
    /// An evaluation cannot wait. If it asks what only an authorization webhook knows, it is run again with the answer.
    pub(super) async fn evaluate<T>(&self, review: &Value, run: impl Fn(Input) -> T) -> T {
        let mut answers = Vec::new();
        loop {
            let open = {
                let inquiry = Inquiry { request: self, answers: RefCell::new(&mut answers), open: OnceCell::new() };
                let outcome = run(Input {
                    object: &review["object"],
                    old_object: &review["oldObject"],
                    request: review,
                    params: &Value::Null,
                    namespace: &Value::Null,
                    authorizer: &inquiry,
                });
                let Some(open) = inquiry.open.into_inner() else { return outcome };
                open
            };
            let decision = self.cluster.authorizer.authorize(&self.question(open.clone())).await;
            answers.push((open, answer_of(decision)));
        }
    }

    fn question(&self, access: Access) -> Attributes {
        let user = match access.service_account {
            Some((namespace, name)) => Arc::new(User {
                name: format!("system:serviceaccount:{namespace}:{name}"),
                groups: vec!["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}")],
                ..User::default()
            }),
            None => self.call.user.clone(),
        };
        let Access { verb, path, group, resource, subresource, namespace, name, .. } = access;
        // A selector that does not parse narrows nothing, so the question is about all objects.
        let field_selector = Some(access.field_selector).filter(|text| FieldSelector::parse(text).is_ok());
        let label_selector = Some(access.label_selector).filter(|text| LabelSelector::parse(text).is_ok());
        Attributes {
            user,
            verb: verb.as_str().into(),
            path,
            group,
            version: "*".into(),
            resource,
            subresource,
            namespace,
            name,
            field_selector: field_selector.unwrap_or_default(),
            label_selector: label_selector.unwrap_or_default(),
        }
    }
}

struct Inquiry<'a> {
    request: &'a Request<'a>,
    answers: RefCell<&'a mut Vec<(Access, cel::Decision)>>,
    /// The first question that had no answer yet. What the evaluation made of it does not count.
    open: OnceCell<Access>,
}

impl cel::Authorizer for Inquiry<'_> {
    fn check(&self, access: Access) -> cel::Decision {
        if let Some((_, answer)) = self.answers.borrow().iter().find(|(asked, _)| *asked == access) {
            return answer.clone();
        }
        let question = self.request.question(access.clone());
        let decision =
            self.open.get().is_none().then(|| self.request.cluster.authorizer.authorize(&question).ready().ok());
        match decision.flatten() {
            Some(decision) => self.answers.borrow_mut().push_mut((access, answer_of(decision))).1.clone(),
            None => {
                self.open.get_or_init(|| access);
                cel::Decision::default()
            }
        }
    }
}

fn answer_of(decision: Decision) -> cel::Decision {
    match decision {
        Decision::Allow(reason) => cel::Decision { allowed: true, reason, error: String::new() },
        Decision::NoOpinion(reason) | Decision::Deny(reason) => cel::Decision { reason, ..Default::default() },
        Decision::Failed { reason, error, .. } => cel::Decision { allowed: false, reason, error },
    }
}

/// An expression with its source. A stored one compiled when it was written, so a failure is only reported when the
/// expression is needed.
pub(super) struct Source {
    pub text: String,
    compiled: Result<Expression, String>,
}

impl Source {
    pub fn new(scope: &Scope, text: &str, returns: Returns) -> Self {
        Self { text: text.trim().into(), compiled: scope.compile(text, returns).map_err(|error| error.to_string()) }
    }

    /// The error is a sentence for the client.
    pub fn run<'a, T>(
        &'a self,
        run: impl FnOnce(&'a Expression) -> Result<T, kelson_cel::EvalError>,
    ) -> Result<T, String> {
        let outcome =
            self.compiled.as_ref().map_err(Clone::clone).and_then(|it| run(it).map_err(|why| why.to_string()));
        outcome.map_err(|why| format!("expression '{}' resulted in error: {why}", self.text))
    }
}

/// The `matchConditions` of a webhook or a policy.
pub(super) struct Conditions {
    scope: Scope,
    declared: Vec<MatchCondition>,
    /// Compiled on first use, so that neither start-up nor the store's writer waits for it.
    compiled: OnceLock<Vec<Source>>,
}

impl Conditions {
    pub fn new(declared: Vec<MatchCondition>, has_params: bool) -> Self {
        Self { scope: Scope::for_conditions(has_params), declared, compiled: OnceLock::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.declared.is_empty()
    }

    /// Whether all are true. One that is false outweighs the errors of the others.
    pub fn hold(&self, input: &Input) -> Result<bool, String> {
        if self.is_empty() {
            return Ok(true);
        }
        let compile = |condition: &MatchCondition| Source::new(&self.scope, &condition.expression, Returns::Bool);
        let conditions = self.compiled.get_or_init(|| self.declared.iter().map(compile).collect());
        self.scope.evaluate(input, |evaluation| {
            let mut verdict = Ok(true);
            for condition in conditions {
                match condition.run(|expression| evaluation.test(expression)) {
                    Ok(false) => return Ok(false),
                    outcome => verdict = verdict.and(outcome),
                }
            }
            verdict
        })
    }
}

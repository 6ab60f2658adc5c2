//! `authorizer.group('apps').resource('deployments').check('create').allowed()`

use std::rc::Rc;

use super::{Call, Cost, Function, function};
use crate::{
    EvalError,
    error::Result,
    types::Kind,
    value::{Access, Decision, Question, Value},
};

/// An expression's budget allows two checks.
const CHECK_COST: u64 = 350_000;

pub(super) const FUNCTIONS: &[Function] = &[
    function("Authorizer.path(string) -> PathCheck", |call| {
        refine(call, Kind::PathCheck, required(call, "path")?, |access| &mut access.path)
    }),
    function("Authorizer.group(string) -> GroupCheck", |call| {
        refine(call, Kind::GroupCheck, call.text(1)?, |access| &mut access.group)
    }),
    function("Authorizer.serviceAccount(string, string) -> Authorizer", service_account),
    function("GroupCheck.resource(string) -> ResourceCheck", |call| {
        refine(call, Kind::ResourceCheck, required(call, "resource")?, |access| &mut access.resource)
    }),
    function("ResourceCheck.subresource(string) -> ResourceCheck", |call| narrow(call, |it| &mut it.subresource)),
    function("ResourceCheck.namespace(string) -> ResourceCheck", |call| narrow(call, |it| &mut it.namespace)),
    function("ResourceCheck.name(string) -> ResourceCheck", |call| narrow(call, |it| &mut it.name)),
    function("ResourceCheck.fieldSelector(string) -> ResourceCheck", |call| narrow(call, |it| &mut it.field_selector)),
    function("ResourceCheck.labelSelector(string) -> ResourceCheck", |call| narrow(call, |it| &mut it.label_selector)),
    function("PathCheck.check(string) -> Decision; ResourceCheck.check(string) -> Decision", |call| {
        let Question { authorizer, access, .. } = question(call)?;
        Ok(Value::Decision(Rc::new(authorizer.check(Access { verb: call.text(1)?.into(), ..access }))))
    })
    .costs(Cost::Fixed(CHECK_COST)),
    function("Decision.allowed() -> bool", |call| Ok(decision(call)?.allowed.into())),
    function("Decision.reason() -> string", |call| Ok(decision(call)?.reason.clone().into())),
    function("Decision.errored() -> bool", |call| Ok((!decision(call)?.error.is_empty()).into())),
    function("Decision.error() -> string", |call| Ok(decision(call)?.error.clone().into())),
];

/// A copy of the receiver, to build on.
fn question<'a>(call: &Call<'_, 'a>) -> Result<Question<'a>> {
    let question = call.pick(0, |value| if let Value::Question(question) = value { Some(question) } else { None })?;
    call.meter.build_bytes(size_of::<Question>() + question.access.text_bytes())?;
    Ok(Question::clone(question))
}

fn decision<'c>(call: &Call<'c, '_>) -> Result<&'c Decision> {
    call.pick(0, |value| if let Value::Decision(decision) = value { Some(&**decision) } else { None })
}

fn required<'c>(call: &Call<'c, '_>, what: &str) -> Result<&'c str> {
    let text = Some(call.text(1)?).filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| EvalError::new(format!("the {what} must not be empty")))
}

fn refine<'a>(call: &Call<'_, 'a>, kind: Kind, text: &str, part: fn(&mut Access) -> &mut String) -> Result<Value<'a>> {
    let mut question = Question { kind, ..question(call)? };
    call.meter.build_bytes(text.len())?;
    text.clone_into(part(&mut question.access));
    Ok(Value::Question(Rc::new(question)))
}

fn narrow<'a>(call: &Call<'_, 'a>, part: fn(&mut Access) -> &mut String) -> Result<Value<'a>> {
    refine(call, Kind::ResourceCheck, call.text(1)?, part)
}

fn service_account<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (namespace, name) = (call.text(1)?, call.text(2)?);
    kelson_meta::names::dns_label(namespace).map_err(|_| EvalError::not_a("a namespace", namespace))?;
    kelson_meta::names::dns_subdomain(name).map_err(|_| EvalError::not_a("a service account's name", name))?;
    let mut question = question(call)?;
    question.access.service_account = Some((namespace.into(), name.into()));
    Ok(Value::Question(Rc::new(question)))
}

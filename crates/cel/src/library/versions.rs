//! Semantic versions.

use std::{cmp::Ordering, rc::Rc};

use semver::Version;

use super::{Call, Cost, Function, function};
use crate::{EvalError, error::Result, value::Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("isSemver(string) -> bool; isSemver(string, bool) -> bool", |call| Ok(parse(call).is_ok().into()))
        .costs(Cost::Passes(1)),
    function("semver(string) -> Semver; semver(string, bool) -> Semver", |call| {
        Ok(Value::Semver(Rc::new(parse(call)?)))
    })
    .costs(Cost::Passes(1)),
    function("Semver.major() -> int", |call| number(version(call, 0)?.major)),
    function("Semver.minor() -> int", |call| number(version(call, 0)?.minor)),
    function("Semver.patch() -> int", |call| number(version(call, 0)?.patch)),
    function("Semver.isLessThan(Semver) -> bool", |call| Ok(order(call)?.is_lt().into())),
    function("Semver.isGreaterThan(Semver) -> bool", |call| Ok(order(call)?.is_gt().into())),
    function("Semver.compareTo(Semver) -> int", |call| Ok(Value::Int(order(call)? as i64))),
];

fn parse(call: &Call) -> Result<Version> {
    let text = call.text(0)?;
    let parsed = match call.arguments.get(1) {
        Some(Value::Bool(true)) => Version::parse(&normalise(text)),
        _ => Version::parse(text),
    };
    parsed.map_err(|_| EvalError::not_a("a semantic version", text))
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalise(text: &str) -> String {
    let mut parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.');
    let parts = [(); 3].map(|()| {
        let part = parts.next().unwrap_or("0");
        let zeros = part.as_bytes().windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
        &part[zeros..]
    });
    parts.join(".")
}

fn version<'c>(call: &Call<'c, '_>, position: usize) -> Result<&'c Version> {
    call.pick(position, |value| if let Value::Semver(version) = value { Some(&**version) } else { None })
}

fn number<'a>(number: u64) -> Result<Value<'a>> {
    number.try_into().map(Value::Int).map_err(|_| EvalError::overflow())
}

fn order(call: &Call) -> Result<Ordering> {
    Ok(version(call, 0)?.cmp_precedence(version(call, 1)?))
}

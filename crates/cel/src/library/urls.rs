//! URLs and their parts.

use std::{collections::BTreeMap, rc::Rc};

use super::{Call, Cost, Function, Growth, Run, function};
use crate::{
    EvalError,
    error::Result,
    value::{Key, Map, Url, Value},
};

const fn getter(signatures: &'static str, run: Run) -> Function {
    function(signatures, run).grows(Growth::UrlPart(1))
}

pub(super) const FUNCTIONS: &[Function] = &[
    function("isURL(string) -> bool", |call| {
        call.meter.build_bytes(call.text(0)?.len())?;
        Ok(Url::parse(call.text(0)?).is_some().into())
    }),
    function("url(string) -> URL", |call| {
        let text = call.text(0)?;
        Ok(Value::Url(Rc::new(Url::parse(text).ok_or_else(|| EvalError::not_a("an absolute URL or path", text))?)))
    })
    .costs(Cost::Passes(1))
    .grows(Growth::Times(1)),
    getter("URL.getScheme() -> string", |call| part(call, |url| &url.scheme)),
    getter("URL.getHost() -> string", |call| part(call, |url| &url.host)),
    getter("URL.getHostname() -> string", |call| part(call, Url::hostname)),
    getter("URL.getPort() -> string", |call| part(call, Url::port)),
    getter("URL.getEscapedPath() -> string", |call| part(call, |url| &url.path)).grows(Growth::UrlPart(3)),
    getter("URL.getQuery() -> map<string,list<string>>", query),
];

fn receiver<'c>(call: &Call<'c, '_>) -> Result<&'c Url> {
    call.pick(0, |value| if let Value::Url(url) = value { Some(&**url) } else { None })
}

fn part<'a>(call: &Call<'_, 'a>, read: fn(&Url) -> &str) -> Result<Value<'a>> {
    let part = read(receiver(call)?);
    call.meter.build_bytes(part.len())?;
    Ok(part.to_owned().into())
}

fn query<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let mut groups = BTreeMap::<String, Vec<Value>>::new();
    for (name, value) in form_urlencoded::parse(receiver(call)?.query.as_bytes()) {
        call.meter.charge(2)?;
        call.meter.build_bytes(name.len() + value.len())?;
        groups.entry(name.into_owned()).or_default().push(value.into_owned().into());
    }
    let entries = groups.into_iter().map(|(name, values)| {
        let name = Value::from(name);
        Ok((Key::require(&name)?, (name, values.into())))
    });
    Ok(Value::Map(Map::new(entries.collect::<Result<_>>()?)))
}

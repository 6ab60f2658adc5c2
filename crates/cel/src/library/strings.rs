//! Strings and regular expressions. Positions count characters.

use kelson_schema::Pattern;

use super::{Availability, Call, Cost, Function, Growth, Literals, Run, function};
use crate::{EvalError, error::Result, meter::Meter, value::Value};

/// A function that makes one pass, and gives a text no longer than its receiver.
const fn rewrite(signatures: &'static str, run: Run) -> Function {
    function(signatures, run).costs(Cost::Passes(1)).grows(Growth::Times(1))
}

const fn matcher(signatures: &'static str, run: Run) -> Function {
    function(signatures, run).costs(Cost::Match).literals(Literals::Pattern)
}

pub(super) const FUNCTIONS: &[Function] = &[
    function("string.contains(string) -> bool", |call| Ok(call.text(0)?.contains(call.text(1)?).into()))
        .costs(Cost::Search),
    function("string.startsWith(string) -> bool", |call| Ok(call.text(0)?.starts_with(call.text(1)?).into()))
        .costs(Cost::ReadsSecond(0)),
    function("string.endsWith(string) -> bool", |call| Ok(call.text(0)?.ends_with(call.text(1)?).into()))
        .costs(Cost::ReadsSecond(0)),
    function("string.charAt(int) -> string", |call| {
        let text = call.text(0)?;
        Ok(text[offset(text, call.int(1)?)?..].chars().take(1).collect::<String>().into())
    }),
    function("string.indexOf(string) -> int; string.indexOf(string, int) -> int", index_of).costs(Cost::Passes(1)),
    function("string.lastIndexOf(string) -> int; string.lastIndexOf(string, int) -> int", last_index_of)
        .costs(Cost::Passes(1)),
    rewrite("string.lowerAscii() -> string", |call| Ok(call.text(0)?.to_ascii_lowercase().into())),
    rewrite("string.upperAscii() -> string", |call| Ok(call.text(0)?.to_ascii_uppercase().into())),
    rewrite("string.trim() -> string", |call| Ok(call.text(0)?.trim().to_owned().into())),
    rewrite("string.substring(int) -> string; string.substring(int, int) -> string", substring),
    function("string.replace(string, string) -> string; string.replace(string, string, int) -> string", replace)
        .costs(Cost::Passes(2))
        .grows(Growth::Replace),
    function("string.split(string) -> list<string>; string.split(string, int) -> list<string>", split)
        .costs(Cost::Passes(2))
        .grows(Growth::Split),
    function("list<string>.join() -> string; list<string>.join(string) -> string", join)
        .costs(Cost::Join)
        .grows(Growth::Join),
    function("strings::quote(string) -> string", |call| Ok(quote(call.text(0)?).into()))
        .costs(Cost::Passes(1))
        .grows(Growth::Times(2)),
    function("jsonpatch::escapeKey(string) -> string", |call| {
        Ok(call.text(0)?.replace('~', "~0").replace('/', "~1").into())
    })
    .costs(Cost::Passes(1))
    .available(Availability::InMutations),
    matcher("string.matches(string) -> bool; matches(string, string) -> bool", |call| {
        with_pattern(call, |pattern, text| Ok(pattern.is_match(text).into()))
    }),
    matcher("string.find(string) -> string", |call| {
        with_pattern(call, |pattern, text| Ok(pattern.find_all(text).next().unwrap_or_default().to_owned().into()))
    })
    .grows(Growth::Times(1)),
    matcher("string.findAll(string) -> list<string>; string.findAll(string, int) -> list<string>", |call| {
        with_pattern(call, |pattern, text| list_of(pattern.find_all(text).take(limit(call, 2)), call.meter))
    })
    .grows(Growth::Times(1)),
];

/// The byte offset of a character, or of the end.
fn offset(text: &str, position: i64) -> Result<usize> {
    let found = usize::try_from(position).ok().and_then(|position| match text.is_ascii() {
        true => Some(position).filter(|position| *position <= text.len()),
        false => text.char_indices().map(|(offset, _)| offset).chain([text.len()]).nth(position),
    });
    found.ok_or_else(|| EvalError::new(format!("index out of range: {position}")))
}

/// Where a search starts, if that is within the text. A negative position is an error.
fn search_start(text: &str, position: i64) -> Result<Option<usize>> {
    offset(text, position).map(Some).or_else(|error| if position < 0 { Err(error) } else { Ok(None) })
}

fn position<'a>(text: &str, offset: Option<usize>) -> Value<'a> {
    offset.map_or(Value::Int(-1), |offset| text[..offset].chars().count().into())
}

fn index_of<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, wanted) = (call.text(0)?, call.text(1)?);
    let start = search_start(text, call.optional_int(2).unwrap_or(0))?;
    Ok(position(text, start.and_then(|start| Some(start + text[start..].find(wanted)?))))
}

fn last_index_of<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, wanted) = (call.text(0)?, call.text(1)?);
    let Some(latest) = call.optional_int(2) else { return Ok(position(text, text.rfind(wanted))) };
    let start = search_start(text, latest)?.filter(|start| *start < text.len() || wanted.is_empty());
    let found = start.and_then(|start| text[..text.floor_char_boundary(start + wanted.len())].rfind(wanted));
    Ok(position(text, found))
}

fn substring<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let text = call.text(0)?;
    let end = call.optional_int(2).map_or(Ok(text.len()), |end| offset(text, end))?;
    let part = text.get(offset(text, call.int(1)?)?..end);
    Ok(part.ok_or_else(|| EvalError::new("invalid substring range: it ends before it starts"))?.to_owned().into())
}

/// A count that is absent or negative means no limit.
fn limit(call: &Call, position: usize) -> usize {
    call.optional_int(position).and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX)
}

fn replace<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    let count = text.matches(old).take(limit(call, 3)).count();
    call.meter.build_bytes(count.saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, count).into())
}

fn split<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, separator, limit) = (call.text(0)?, call.text(1)?, limit(call, 2));
    if !separator.is_empty() {
        return list_of(text.splitn(limit, separator), call.meter);
    }
    let characters = text.char_indices().take(limit).enumerate().map(|(count, (start, character))| {
        if count + 1 == limit { &text[start..] } else { &text[start..start + character.len_utf8()] }
    });
    list_of(characters, call.meter)
}

fn list_of<'a, 't>(texts: impl Iterator<Item = &'t str>, meter: &Meter) -> Result<Value<'a>> {
    let items = texts.map(|text| meter.charge(1).map(|()| Value::from(text.to_owned())));
    Ok(items.collect::<Result<Vec<_>>>()?.into())
}

fn join<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (mut joined, separator) = (String::new(), call.text(1).unwrap_or_default());
    for (position, item) in call.list(0)?.iter().enumerate() {
        let Value::String(item) = item? else { return Err(EvalError::no_overload()) };
        call.meter.build_bytes(separator.len() + item.len())?;
        joined.extend([if position > 0 { separator } else { "" }, &item]);
    }
    Ok(joined.into())
}

pub(super) fn quote(text: &str) -> String {
    const ESCAPED: &str = "\x07\x08\x0c\n\r\t\x0b\\\"";
    const LETTERS: &[u8] = b"abfnrtv\\\"";
    let mut quoted = String::from('"');
    for character in text.chars() {
        match ESCAPED.find(character) {
            Some(position) => quoted.extend(['\\', LETTERS[position].into()]),
            None => quoted.push(character),
        }
    }
    quoted + "\""
}

fn with_pattern<'a>(call: &Call<'_, 'a>, run: impl FnOnce(&Pattern, &str) -> Result<Value<'a>>) -> Result<Value<'a>> {
    match call.value(1)? {
        Value::Pattern(pattern) => run(pattern, call.text(0)?),
        _ => run(&*call.meter.pattern(call.text(1)?)?, call.text(0)?),
    }
}

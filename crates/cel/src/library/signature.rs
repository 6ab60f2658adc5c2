//! The notation for signatures: `size(string) -> int` is a function, `list<A>.indexOf(A) -> int` a method, and
//! `sets::contains(list<A>, list<A>) -> bool` a function with a dotted name. A single letter is a type parameter.

use super::{Function, Overload};
use crate::types::{Kind, Type};

pub(super) fn parse(text: &str, function: &'static Function) -> Option<(String, Overload)> {
    let (head, rest) = text.trim().split_once('(')?;
    let (parameters, result) = rest.split_once(") -> ")?;
    let (receiver, name) = head.rsplit_once('.').map_or((None, head), |(receiver, name)| (Some(receiver), name));
    let parameters = parameters.split(", ").filter(|parameter| !parameter.is_empty());
    let parameters = receiver.into_iter().chain(parameters).map(parse_type).collect::<Option<_>>()?;
    let overload = Overload { is_method: receiver.is_some(), parameters, result: parse_type(result)?, function };
    Some((name.replace("::", "."), overload))
}

/// A map's key and value are separated by a comma without a space.
fn parse_type(text: &str) -> Option<Type> {
    match text.strip_suffix('>').and_then(|generic| generic.split_once('<')) {
        Some(("list", item)) => Some(Type::list(parse_type(item)?)),
        Some(("optional", held)) => Some(Type::optional(parse_type(held)?)),
        Some(("map", parts)) => {
            let (key, value) = parts.split_once(',')?;
            Some(Type::map(parse_type(key)?, parse_type(value)?))
        }
        Some(_) => None,
        None if text == "dyn" => Some(Type::Dyn),
        None => text.parse().map(Type::Parameter).ok().or_else(|| Kind::abbreviated(text).map(Type::Plain)),
    }
}

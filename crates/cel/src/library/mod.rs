//! Operators and functions. Each is one row: its signatures, its cost and its code.

mod authorizer;
mod conversions;
mod cost;
mod formats;
mod list_extensions;
mod lists;
mod network;
mod operators;
mod quantities;
mod signature;
mod strings;
mod template;
mod times;
mod urls;
mod versions;

use std::{collections::HashMap, sync::LazyLock};

pub(crate) use cost::{Cost, Growth, NEW_LIST, tenth};
use kelson_table::Change;
pub(crate) use list_extensions::sort_by_key;
pub(crate) use template::check_template;

use crate::{
    EvalError,
    error::Result,
    meter::Meter,
    types::Type,
    value::{List, Value},
};

const LIBRARIES: [&[Function]; 13] = [
    operators::FUNCTIONS,
    conversions::FUNCTIONS,
    times::FUNCTIONS,
    strings::FUNCTIONS,
    template::FUNCTIONS,
    lists::FUNCTIONS,
    list_extensions::FUNCTIONS,
    urls::FUNCTIONS,
    network::FUNCTIONS,
    quantities::FUNCTIONS,
    versions::FUNCTIONS,
    formats::FUNCTIONS,
    authorizer::FUNCTIONS,
];

type Run = for<'a> fn(&Call<'_, 'a>) -> Result<Value<'a>>;

#[derive(Debug)]
pub(crate) struct Function {
    /// Separated by semicolons. See [`signature`].
    signatures: &'static str,
    pub run: Run,
    pub cost: Cost,
    pub growth: Growth,
    pub literals: Literals,
    pub availability: Availability,
}

/// Which expressions may use a function.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Availability {
    Always,
    /// New expressions may from this version on.
    Since(Change),
    /// A gate decides for device selectors, and the version for the rest.
    InDevicesOrSince(Change),
    InMutations,
}

/// What the checker can do with a function's literal arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Literals {
    Ordinary,
    /// The second argument is a regular expression.
    Pattern,
    /// The one argument must convert.
    Converted,
    /// The first argument is a template for the list after it.
    Template,
}

const fn function(signatures: &'static str, run: Run) -> Function {
    Function {
        signatures,
        run,
        cost: Cost::Fixed(1),
        growth: Growth::Unknown,
        literals: Literals::Ordinary,
        availability: Availability::Always,
    }
}

impl Function {
    const fn costs(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }

    const fn grows(self, growth: Growth) -> Self {
        Self { growth, ..self }
    }

    const fn available(self, availability: Availability) -> Self {
        Self { availability, ..self }
    }

    const fn literals(self, literals: Literals) -> Self {
        Self { literals, ..self }
    }
}

/// One signature of a function.
#[derive(Debug)]
pub(crate) struct Overload {
    /// The first parameter is written before the name.
    pub is_method: bool,
    pub parameters: Vec<Type>,
    pub result: Type,
    pub function: &'static Function,
}

pub(crate) fn overloads(name: &str) -> &'static [Overload] {
    static BY_NAME: LazyLock<HashMap<String, Vec<Overload>>> = LazyLock::new(|| {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for function in LIBRARIES.into_iter().flatten() {
            for (name, overload) in function.signatures.split(';').filter_map(|text| signature::parse(text, function)) {
                by_name.entry(name).or_default().push(overload);
            }
        }
        by_name
    });
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

/// One call in progress. A method's receiver is argument 0.
pub(crate) struct Call<'c, 'a> {
    pub arguments: &'c [Value<'a>],
    pub meter: &'c Meter,
}

impl<'c, 'a> Call<'c, 'a> {
    /// Charges for and runs the first overload that suits the arguments.
    pub fn dispatch(&self, overloads: &[&Overload]) -> Result<Value<'a>> {
        let suits = |overload: &&&Overload| {
            overload
                .parameters
                .iter()
                .zip(self.arguments)
                .all(|(parameter, argument)| parameter.admits(argument.kind()))
        };
        let function = overloads.iter().find(suits).ok_or_else(EvalError::no_overload)?.function;
        self.meter.charge(function.cost.of(&|at| self.arguments.get(at).map_or(0, |value| value.size() as u64)))?;
        self.meter.read_bytes(self.arguments.iter().map(Value::text_bytes).sum())?;
        (function.run)(self)
    }

    fn value(&self, position: usize) -> Result<&'c Value<'a>> {
        self.arguments.get(position).ok_or_else(EvalError::no_overload)
    }

    /// The argument, if `pick` finds it to be of the right kind.
    fn pick<T>(&self, position: usize, pick: impl FnOnce(&'c Value<'a>) -> Option<T>) -> Result<T> {
        pick(self.value(position)?).ok_or_else(EvalError::no_overload)
    }

    fn text(&self, position: usize) -> Result<&'c str> {
        self.pick(position, |value| if let Value::String(text) = value { Some(&**text) } else { None })
    }

    fn bytes(&self, position: usize) -> Result<&'c [u8]> {
        self.pick(position, |value| if let Value::Bytes(bytes) = value { Some(&bytes[..]) } else { None })
    }

    fn int(&self, position: usize) -> Result<i64> {
        self.pick(position, |value| if let Value::Int(int) = value { Some(*int) } else { None })
    }

    /// An integer that only some signatures have.
    fn optional_int(&self, position: usize) -> Option<i64> {
        self.int(position).ok()
    }

    fn double(&self, position: usize) -> Result<f64> {
        self.pick(position, Value::as_f64)
    }

    fn list(&self, position: usize) -> Result<&'c List<'a>> {
        self.pick(position, |value| if let Value::List(list) = value { Some(list) } else { None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signature_parses() {
        for function in LIBRARIES.into_iter().flatten() {
            for text in function.signatures.split(';') {
                assert!(signature::parse(text, function).is_some(), "{text}");
            }
        }
    }
}

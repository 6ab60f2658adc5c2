//! The device selectors of dynamic resource allocation. The API server checks them, and the scheduler runs them.

use std::{collections::BTreeMap, rc::Rc};

use kelson_meta::Quantity;
use kelson_table::{Gate, Profile};

use crate::{
    CompileError, EvalError,
    compile::{Declarations, Returns, compile},
    error::Result,
    eval::Evaluator,
    expr::Expr,
    meter::{EXPRESSION_LIMIT, Meter},
    types::{Form, Shape},
    types::{Kind, Type},
    value::{Key, Map, Value},
};

/// What a selector sees of a device. A name without a domain is in the driver's.
pub struct Device<'a> {
    pub driver: &'a str,
    pub attributes: Vec<(&'a str, DeviceValue<'a>)>,
    pub capacity: Vec<(&'a str, DeviceValue<'a>)>,
    pub allows_multiple_allocations: bool,
}

#[derive(Clone, PartialEq)]
pub enum DeviceValue<'a> {
    Int(i64),
    Bool(bool),
    String(&'a str),
    Version(&'a str),
    Quantity(&'a Quantity),
    List(Vec<Self>),
}

impl<'a> DeviceValue<'a> {
    fn to_value(&self) -> Result<Value<'a>> {
        Ok(match *self {
            Self::Int(number) => number.into(),
            Self::Bool(flag) => flag.into(),
            Self::String(text) => text.into(),
            Self::Version(text) => Value::Semver(Rc::new(text.parse().map_err(EvalError::new)?)),
            Self::Quantity(quantity) => Value::Quantity(Rc::new(quantity.clone())),
            Self::List(ref items) => items.iter().map(Self::to_value).collect::<Result<Vec<_>>>()?.into(),
        })
    }
}

/// A compiled expression over `device`.
pub struct DeviceSelector(Expr);

impl DeviceSelector {
    /// It may use what any gate adds, since it may have been stored while that gate was on.
    pub fn compile(source: &str) -> Result<Self, CompileError> {
        compile_selector(source, |_| true).map(Self)
    }

    pub fn matches<'a>(&'a self, device: &Device<'a>) -> Result<bool> {
        let attributes = by_domain(device.driver, &device.attributes)?;
        let capacity = by_domain(device.driver, &device.capacity)?;
        let fields = [
            ("driver", device.driver.into()),
            ("allowMultipleAllocations", device.allows_multiple_allocations.into()),
            ("attributes", Value::Map(attributes.clone())),
            ("capacity", Value::Map(capacity.clone())),
        ];
        let meter = Meter::new(EXPRESSION_LIMIT);
        let mut evaluator = Evaluator::new(&meter, vec![Value::Map(map_of(fields))], &[]);
        evaluator.open_maps = vec![attributes, capacity];
        evaluator.run(&self.0)?.as_bool()
    }
}

fn by_domain<'a>(driver: &'a str, named: &[(&'a str, DeviceValue<'a>)]) -> Result<Map<'a>> {
    let mut domains: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for &(name, ref value) in named {
        let (domain, name) = name.split_once('/').unwrap_or((driver, name));
        domains.entry(domain).or_default().push((name, value.to_value()?));
    }
    Ok(map_of(domains.into_iter().map(|(domain, values)| (domain, Value::Map(map_of(values))))))
}

fn map_of<'a>(members: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Map<'a> {
    let entry = |(name, value): (&'a str, _)| Some((Key::of(&name.into())?, (name.into(), value)));
    Map::new(members.into_iter().filter_map(entry).collect())
}

/// Checks the syntax and types of an expression over `device`.
pub fn check_device_selector(source: &str, profile: Profile) -> Result<(), CompileError> {
    compile_selector(source, |gate| profile.is_on(gate)).map(drop)
}

fn compile_selector(source: &str, is_on: impl Fn(Gate) -> bool) -> Result<Expr, CompileError> {
    let by_domain_and_name = |value| Form::Map(Shape::unbounded(Form::Map(Shape::unbounded(value))));
    let fields = [
        ("driver", Form::Scalar(Kind::String)),
        ("attributes", by_domain_and_name(Form::Dyn)),
        ("capacity", by_domain_and_name(Form::Scalar(Kind::Quantity))),
    ];
    let sharing = is_on(Gate::DRAConsumableCapacity).then_some(("allowMultipleAllocations", Form::Scalar(Kind::Bool)));
    let fields = fields.into_iter().chain(sharing).map(|(name, form)| (name.into(), Shape::unbounded(form)));
    let device = Shape::unbounded(Form::Object(fields.collect()));
    let globals = [("device", Some(Type::Object(device)))];
    let declarations = Declarations {
        has_bind: true,
        has_includes: Some(is_on(Gate::DRAListTypeAttributes)),
        ..Declarations::of(&globals)
    };
    match compile(source, declarations, Returns::Anything)?.expr {
        expr if expr.ty.join(&Type::BOOL).is_some() => Ok(expr),
        expr => Err(CompileError::WrongResult { wanted: "bool", found: expr.ty.to_string() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_are_type_checked() {
        let cases = [
            ("device.driver == 'gpu.example.com'", true),
            ("device.attributes['example.com'].healthy", true),
            ("cel.bind(it, device.attributes['example.com'], it.version.isGreaterThan(semver('1.0.0')))", true),
            ("device.capacity['example.com'].memory.compareTo(quantity('1Gi')) >= 0", true),
            ("device.capacity['example.com'].memory > 1", false),
            ("cel.bind(it, device.driver, it)", false),
            ("device.name == 'a'", false),
        ];
        for (source, is_valid) in cases {
            assert_eq!(check_device_selector(source, Profile::default()).is_ok(), is_valid, "{source}");
        }
        let gated = [
            ("device.allowMultipleAllocations", Gate::DRAConsumableCapacity),
            ("device.attributes['example.com'].models.includes('a')", Gate::DRAListTypeAttributes),
        ];
        for (source, gate) in gated {
            let is_valid = |is_on| check_device_selector(source, Profile::default().with(gate, is_on)).is_ok();
            assert_eq!([false, true].map(is_valid), [false, true], "{source}");
        }
    }

    #[test]
    fn selectors_see_a_device_by_domain() {
        let cases = [
            ("device.attributes['gpu.test'].cores == 8 && device.driver == 'gpu.test'", Some(true)),
            ("device.attributes['other.test'].version.isLessThan(semver('1.2.0'))", Some(false)),
            ("device.capacity['gpu.test'].memory.isGreaterThan(quantity('1Gi'))", Some(true)),
            ("has(device.attributes['unknown.test'].cores) || 'unknown.test' in device.attributes", Some(false)),
            ("device.allowMultipleAllocations", Some(true)),
            (
                "device.attributes['gpu.test'].buses.includes(2) && device.attributes['gpu.test'].cores.includes(8)",
                Some(true),
            ),
            (
                "device.attributes['gpu.test'].buses.includes(3) || device.attributes['gpu.test'].cores.includes('8')",
                Some(false),
            ),
            ("device.attributes['gpu.test'].missing", None),
            ("device.attributes['gpu.test'].cores", None),
        ];
        for (source, expected) in cases {
            let selector = DeviceSelector::compile(source).unwrap();
            let attributes = vec![
                ("cores", DeviceValue::Int(8)),
                ("other.test/version", DeviceValue::Version("1.10.0")),
                ("buses", DeviceValue::List([1, 2].map(DeviceValue::Int).into())),
            ];
            let memory = Quantity::parse("2Gi").unwrap();
            let capacity = vec![("memory", DeviceValue::Quantity(&memory))];
            assert_eq!(
                selector
                    .matches(&Device { driver: "gpu.test", attributes, capacity, allows_multiple_allocations: true })
                    .ok(),
                expected,
                "{source}"
            );
        }
    }
}

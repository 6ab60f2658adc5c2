//! The device selectors of dynamic resource allocation. The API server only checks them; a scheduler runs them.

use crate::{
    CompileError,
    compile::{Declarations, Returns, compile},
    types::{Form, Shape},
    types::{Kind, Type},
};

/// Checks the syntax and types of an expression over `device`.
pub fn check_device_selector(source: &str) -> Result<(), CompileError> {
    let by_domain_and_name = |value| Form::Map(Shape::unbounded(Form::Map(Shape::unbounded(value))));
    let fields = [
        ("driver", Form::Scalar(Kind::String)),
        ("attributes", by_domain_and_name(Form::Dyn)),
        ("capacity", by_domain_and_name(Form::Scalar(Kind::Quantity))),
    ];
    let device =
        Shape::unbounded(Form::Object(fields.map(|(name, form)| (name.into(), Shape::unbounded(form))).into()));
    let globals = [("device", Some(Type::Object(device)))];
    let declarations = Declarations { has_bind: true, ..Declarations::of(&globals) };
    match compile(source, declarations, Returns::Anything)?.expr.ty {
        ty if ty.join(&Type::BOOL).is_some() => Ok(()),
        ty => Err(CompileError::WrongResult { wanted: "bool", found: ty.to_string() }),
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
            ("device.allowMultipleAllocations", false),
        ];
        for (source, is_valid) in cases {
            assert_eq!(check_device_selector(source).is_ok(), is_valid, "{source}");
        }
    }
}

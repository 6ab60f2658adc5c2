//! Kubernetes' named string formats: `format.dns1123Label().validate(self)`.

use kelson_meta::names;
use kelson_schema::custom::has_format;

use super::{Call, Cost, Function, function};
use crate::{
    EvalError,
    error::Result,
    value::{NamedFormat, Value},
};

/// Declares each format, and the function that is named after it.
macro_rules! formats {
    ($($name:literal => $check:expr,)*) => {
        static FORMATS: &[NamedFormat] = &[$(NamedFormat { name: $name, check: $check },)*];

        pub(super) const FUNCTIONS: &[Function] = &[
            function("format::named(string) -> optional<NamedFormat>", |call| {
                Ok(Value::optional(named(call.text(0)?)))
            }),
            function("NamedFormat.validate(string) -> optional<list<string>>", validate).costs(Cost::Validate),
            $(function(concat!("format::", $name, "() -> NamedFormat"), |_| {
                named($name).ok_or_else(EvalError::no_overload)
            }),)*
        ];
    };
}

formats! {
    "dns1123Label" => names::dns_label,
    "dns1123Subdomain" => names::dns_subdomain,
    "dns1035Label" => names::dns_1035_label,
    "dns1123LabelPrefix" => |text| names::prefix(text, names::dns_label),
    "dns1123SubdomainPrefix" => |text| names::prefix(text, names::dns_subdomain),
    "dns1035LabelPrefix" => |text| names::prefix(text, names::dns_1035_label),
    "qualifiedName" => names::qualified_name,
    "labelValue" => names::label_value,
    "uri" => |text| has_format("uri", text).then_some(()).ok_or("must be an absolute URL or path"),
    "uuid" => |text| has_format("uuid", text).then_some(()).ok_or("must be a UUID"),
    "byte" => |text| has_format("byte", text).then_some(()).ok_or("must be base64"),
    "date" => |text| has_format("date", text).then_some(()).ok_or("must be a date, such as 2006-01-02"),
    "datetime" => |text| has_format("datetime", text).then_some(()).ok_or("must be an RFC 3339 time"),
}

fn named<'a>(name: &str) -> Option<Value<'a>> {
    FORMATS.iter().find(|format| format.name == name).map(Value::Format)
}

/// Gives what is wrong, or nothing.
fn validate<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let format = call.pick(0, |value| if let Value::Format(format) = value { Some(*format) } else { None })?;
    Ok(Value::optional((format.check)(call.text(1)?).err().map(|why| vec![Value::from(why)].into())))
}

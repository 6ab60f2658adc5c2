//! The columns that `kubectl get` shows.

use std::borrow::Cow;

use jiff::Timestamp;
use kelson_types::Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: Cow<'static, str>,
    /// An OpenAPI type: `string`, `integer`, `number`, `boolean` or `date`.
    pub r#type: Cow<'static, str>,
    pub format: Cow<'static, str>,
    pub description: Cow<'static, str>,
    /// Above 0, the column shows only with `-o wide`.
    pub priority: i32,
}

impl Column {
    pub const NAME: Self = Self::of("Name", "string", "name", 0);
    pub const AGE: Self = Self::string("Age");

    pub const fn of(name: &'static str, r#type: &'static str, format: &'static str, priority: i32) -> Self {
        Self {
            name: Cow::Borrowed(name),
            r#type: Cow::Borrowed(r#type),
            format: Cow::Borrowed(format),
            description: Cow::Borrowed(""),
            priority,
        }
    }

    pub const fn string(name: &'static str) -> Self {
        Self::of(name, "string", "", 0)
    }

    pub const fn integer(name: &'static str) -> Self {
        Self::of(name, "integer", "", 0)
    }

    pub const fn boolean(name: &'static str) -> Self {
        Self::of(name, "boolean", "", 0)
    }

    /// A string column for `-o wide`.
    pub const fn wide(name: &'static str) -> Self {
        Self::of(name, "string", "", 1)
    }
}

/// How long ago something happened, as kubectl shows it.
pub fn age(since: Time, now: Timestamp) -> String {
    if since.is_zero() {
        "<unknown>".to_owned()
    } else {
        kelson_meta::human_duration(now.duration_since(since.timestamp()))
    }
}

//! The parameters after the `?`.

use std::borrow::Cow;

use kelson_catalog::{ListOptions, WriteOptions};
use kelson_meta::{ApiError, FieldSelector};

pub(crate) struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Query<'a> {
    pub fn parse(query: &'a str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).collect())
    }

    /// The first value, as in Go.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.to_string()).collect()
    }

    /// Anything but `false` and `0` is true, as in Kubernetes.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name).map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>, ApiError> {
        let refuse =
            |text| ApiError::bad_request(format!("the {name} parameter {text:?} is not a 64-bit whole number"));
        self.get(name).map(|text| text.parse().map_err(|_| refuse(text))).transpose()
    }

    /// `name` is the one object that the request was authorized for, if any.
    pub fn list_options(&self, name: &str) -> Result<ListOptions, ApiError> {
        let mut field_selector = self.text("fieldSelector").to_owned();
        if !name.is_empty() {
            let separator = if field_selector.is_empty() { "" } else { "," };
            field_selector = format!("{field_selector}{separator}{}", FieldSelector::equal("metadata.name", name));
        }
        Ok(ListOptions {
            label_selector: self.text("labelSelector").to_owned(),
            field_selector,
            shard_selector: self.text("shardSelector").to_owned(),
            resource_version: self.text("resourceVersion").to_owned(),
            resource_version_match: self.text("resourceVersionMatch").to_owned(),
            limit: self.integer("limit")?.and_then(|limit| limit.try_into().ok()).unwrap_or(0),
            continue_token: self.text("continue").to_owned(),
            send_initial_events: self.flag("sendInitialEvents"),
            stale_at: None,
        })
    }

    pub fn write_options(&self, default_manager: String, is_patch: bool) -> WriteOptions {
        WriteOptions {
            dry_run: self.all("dryRun"),
            field_manager: self.text("fieldManager").to_owned(),
            default_manager,
            field_validation: self.text("fieldValidation").to_owned(),
            force: self.flag("force").filter(|_| is_patch),
            is_patch,
        }
    }
}

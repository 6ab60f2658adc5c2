//! The versions of a built-in kind, for following an owner's fields from one to another.

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_kinds::Registration;
use kelson_merge::{Version, Versions};
use kelson_meta::ApiError;
use kelson_schema::{Schema, builtin as table};
use serde_json::Value;

/// The versions of this kind in its own group. As in Kubernetes, an Event's other group does not count.
pub(super) struct BuiltinVersions(pub &'static Registration, pub table::Version);

impl BuiltinVersions {
    fn form(&self, api_version: &str) -> Option<(&'static Registration, &'static Schema)> {
        let group = |form: &Registration| form.api_version.split_once('/').map(|(group, _)| group);
        let form = kelson_kinds::find(api_version, self.0.kind).filter(|form| group(form) == group(self.0))?;
        Some((form, table::schema(self.1, api_version, form.kind)?))
    }
}

#[async_trait]
impl Versions for BuiltinVersions {
    fn find(&self, api_version: &str) -> Version<'_> {
        self.form(api_version).map_or(Version::Gone, |(_, schema)| Version::Converted(schema))
    }

    async fn convert(&self, objects: &mut [Value], from: &str, to: &str) -> Result<()> {
        let unknown = || ApiError::internal(format!("{} has no conversion from {from} to {to}", self.0.kind));
        let ((source, schema), (target, _)) = self.form(from).zip(self.form(to)).ok_or_else(unknown)?;
        for object in objects {
            kelson_schema::normalise(object, schema).map_err(ApiError::bad_request)?;
            if let Some(conversion) = source.conversion {
                *object = (conversion.to_stored_without_defaults)(object.take());
            }
            if let Some(conversion) = target.conversion {
                *object = (conversion.from_stored)(object.take());
            }
        }
        Ok(())
    }
}

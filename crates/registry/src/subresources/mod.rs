//! Subresources that take a body of their own, and change their parent by it.

mod binding;
mod eviction;
mod scale;

use kelson_meta::ApiError;
use serde_json::json;

pub(crate) use self::binding::Bindings;
pub(crate) use self::eviction::Evictions;
pub(crate) use self::scale::Scaler;
use crate::{Answer, Call, Result};

impl Call {
    /// The write to the parent that follows from this call, which has been admitted in its place.
    fn on_parent(&self) -> Self {
        Self { subresource: None, needs_admission: false, ..self.clone() }
    }

    fn check_posted_name(&self, name: &str) -> Result<()> {
        if self.name.is_empty() || self.name == name {
            return Ok(());
        }
        let kind = &self.form().kind;
        Err(ApiError::bad_request(format!("the {kind} is named {name:?}, but the URL names {:?}", self.name)))
    }
}

fn success() -> Answer {
    Answer::Status(201, json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201}))
}

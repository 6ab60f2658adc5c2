//! The verbs on resources.

use kelson_meta::ApiError;
use kelson_registry::Attributes;

use crate::{Request, Response, Server};

pub(crate) async fn handle(_: &Server, attributes: &Attributes, _: Request) -> Result<Response, ApiError> {
    Err(ApiError::new(404, "NotFound", format!("{} are not served", attributes.resource)))
}

//! Calling the lab's routes.

use anyhow::{Context, Result, bail};
use http::Method;
use http_body_util::BodyExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Paths are given without `/kelson/`.
#[derive(Clone)]
pub(crate) struct Client(pub kube::Client);

impl Client {
    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        self.call(Method::GET, &format!("{path}?{query}"), Vec::new()).await
    }

    pub(crate) async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.call(Method::POST, path, serde_json::to_vec(body)?).await
    }

    pub(crate) async fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::DELETE, path, Vec::new()).await
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: Vec<u8>) -> Result<T> {
        let request = http::Request::builder().method(method).uri(format!("/kelson/{path}"));
        let request = request.header(http::header::CONTENT_TYPE, "application/json").body(body.into())?;
        let (head, body) = match self.0.send(request).await {
            Ok(answer) => answer.into_parts(),
            Err(error) => bail!("the cluster does not answer: {}", anyhow::Error::new(error).root_cause()),
        };
        let body = body.collect().await.context("the cluster's answer broke off")?.to_bytes();
        if head.status.is_success() {
            // A history quotes objects, which the server lets nest deeper than serde_json does.
            let mut parser = serde_json::Deserializer::from_slice(&body);
            parser.disable_recursion_limit();
            return T::deserialize(&mut parser).context("cannot read the cluster's answer");
        }
        let status: Value = serde_json::from_slice(&body).unwrap_or_default();
        bail!(
            "{}",
            status["message"].as_str().unwrap_or("the server has no test lab: it is not a kelson, or an older one")
        )
    }
}

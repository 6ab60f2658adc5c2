//! The few requests that a node makes outside its controllers.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, Request, header};
use kelson_clock::real;
use kelson_pki::{Certificate, Identity};
use kube::{Client, Config};
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(30);
/// A watch gets a bookmark more often, so silence for this long means that the connection is dead.
const READ_TIMEOUT: Duration = Duration::from_secs(150);

/// A client of the API, as one user.
#[derive(Clone)]
pub struct Api(pub Client);

/// The server's answer, as opposed to a failure to reach it.
#[derive(Debug)]
struct Refusal {
    code: u16,
    message: String,
}

impl std::error::Error for Refusal {}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

pub(crate) fn is_refusal(error: &anyhow::Error, code: u16) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code == code)
}

impl Api {
    pub(crate) fn with_token(server: &str, authority: &str, token: &str) -> Result<Self> {
        let mut config = config(server, authority)?;
        config.auth_info.token = Some(token.to_owned().into());
        Ok(Self(config.try_into()?))
    }

    pub(crate) fn with_identity(server: &str, authority: &str, identity: &Identity) -> Result<Self> {
        let mut config = config(server, authority)?;
        config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(&identity.certificate));
        config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(&identity.key).into());
        Ok(Self(config.try_into()?))
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Option<Value>> {
        match self.send(Method::GET, path, "application/json", None).await {
            Err(error) if is_refusal(&error, 404) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub(crate) async fn create(&self, collection: &str, object: &Value) -> Result<Value> {
        self.send(Method::POST, collection, "application/json", Some(object)).await
    }

    pub(crate) async fn merge(&self, path: &str, patch: &Value) -> Result<Value> {
        self.send(Method::PATCH, path, "application/merge-patch+json", Some(patch)).await
    }

    /// Sends no write if none is needed. After a boot, a webhook whose pods are yet to start would refuse it.
    pub(crate) async fn apply(&self, path: &str, object: &Value) -> Result<Value> {
        if let Some(present) = self.get(path).await?.filter(|present| holds(present, object)) {
            return Ok(present);
        }
        let path = format!("{path}?fieldManager=kelson&force=true");
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", Some(object)).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Result<Value> {
        self.send(Method::DELETE, path, "application/json", None).await
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: Option<&Value>) -> Result<Value> {
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type);
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let answer = self.0.request(request.header(header::USER_AGENT, "kelson").body(body)?);
        real::timeout(TIMEOUT, answer).await.ok().context("the server gave no answer")?.map_err(|error| match error {
            kube::Error::Api(status) => Refusal { code: status.code, message: status.message.clone() }.into(),
            other => anyhow!("{}", anyhow::Error::new(other).root_cause()),
        })
    }
}

/// Whether an object has all of these fields, with these values.
pub(super) fn holds(object: &Value, fields: &Value) -> bool {
    let mut merged = object.clone();
    json_patch::merge(&mut merged, fields);
    merged == *object
}

fn config(server: &str, authority: &str) -> Result<Config> {
    let mut config = Config::new(server.parse().with_context(|| format!("{server:?} is not a URL"))?);
    config.root_cert = Some(Certificate::all_in(authority)?.iter().map(|it| it.der().to_vec()).collect());
    (config.read_timeout, config.default_retry) = (Some(READ_TIMEOUT), false);
    Ok(config)
}

//! The three calls of the KMS v2 protocol. They are rare, so each has a connection of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use http::Uri;
use http::uri::PathAndQuery;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use kelson_clock::real;
use kelson_config::file::{self, at, require};
use kelson_meta::names;
use prost::Message;
use serde::Deserialize;
use serde_json::Value;
use tokio::net::UnixStream;
use tonic::client::Grpc;
use tonic_prost::ProstCodec;

use super::envelope::{Secret, Wrapped, random};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);
/// kube-apiserver reads no value with more than these.
const MAX_FIELD_BYTES: usize = 1 << 10;
const MAX_ANNOTATION_BYTES: usize = 32 << 10;

#[derive(Clone, PartialEq)]
pub(crate) struct Client {
    pub name: String,
    socket: PathBuf,
    timeout: Duration,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Entry {
    api_version: String,
    name: String,
    endpoint: String,
    timeout: Option<String>,
    cachesize: Option<i64>,
}

#[derive(Message)]
struct StatusRequest {}

#[derive(Message)]
struct StatusResponse {
    #[prost(string, tag = 1)]
    version: String,
    #[prost(string, tag = 2)]
    healthz: String,
    #[prost(string, tag = 3)]
    key_id: String,
}

#[derive(Message)]
struct EncryptRequest {
    #[prost(bytes, tag = 1)]
    plaintext: Vec<u8>,
    #[prost(string, tag = 2)]
    uid: String,
}

#[derive(Message)]
struct EncryptResponse {
    #[prost(bytes, tag = 1)]
    ciphertext: Vec<u8>,
    #[prost(string, tag = 2)]
    key_id: String,
    #[prost(btree_map = "string, bytes", tag = 3)]
    annotations: BTreeMap<String, Vec<u8>>,
}

#[derive(Message)]
struct DecryptRequest {
    #[prost(bytes, tag = 1)]
    ciphertext: Vec<u8>,
    #[prost(string, tag = 2)]
    uid: String,
    #[prost(string, tag = 3)]
    key_id: String,
    #[prost(btree_map = "string, bytes", tag = 4)]
    annotations: BTreeMap<String, Vec<u8>>,
}

#[derive(Message)]
struct DecryptResponse {
    #[prost(bytes, tag = 1)]
    plaintext: Vec<u8>,
}

pub(super) struct Failure {
    pub why: String,
    /// No answer came, so the same would go for any other call now.
    pub is_away: bool,
}

impl From<&str> for Failure {
    fn from(why: &str) -> Self {
        Self { why: why.into(), is_away: false }
    }
}

impl Client {
    /// From the `kms` entry of a provider.
    pub fn new(entry: Value) -> Result<Self, String> {
        let Entry { api_version, name, endpoint, timeout, cachesize } = file::decode(entry)?;
        require(api_version == "v2", "apiVersion", "must be v2, the only version of KMS that kelson speaks")?;
        require(!name.is_empty() && !name.contains(':'), "name", "is required, and must have no colon")?;
        require(cachesize.is_none(), "cachesize", "has no meaning in v2")?;
        let path = endpoint.strip_prefix("unix://").filter(|path| path.starts_with('/'));
        let path = path.ok_or("endpoint: must be a socket such as unix:///run/kms.sock")?;
        let socket = path.strip_prefix("/@").map_or_else(|| path.into(), |name| format!("\0{name}").into());
        let timeout = timeout.as_deref().map_or(Ok(DEFAULT_TIMEOUT), file::duration).map_err(at("timeout"))?;
        require(!timeout.is_zero(), "timeout", "must be positive").map(|()| Self { name, socket, timeout })
    }

    /// The ID of the key that it wraps with now.
    pub(super) async fn status(&self) -> Result<String, Failure> {
        let status: StatusResponse = self.call("/v2.KeyManagementService/Status", StatusRequest {}).await?;
        if status.healthz != "ok" {
            Err(format!("it says that its health is {:.200}", format!("{:?}", status.healthz)).as_str().into())
        } else if !["v2", "v2beta1"].contains(&&*status.version) {
            Err("it does not speak version v2".into())
        } else if !(1..=MAX_FIELD_BYTES).contains(&status.key_id.len()) {
            Err("its key ID is empty, or longer than 1 KiB".into())
        } else {
            Ok(status.key_id)
        }
    }

    pub(super) async fn encrypt(&self, secret: &Secret) -> Result<Wrapped, Failure> {
        let request = EncryptRequest { plaintext: secret.into(), uid: uid() };
        let EncryptResponse { ciphertext, key_id, annotations } =
            self.call("/v2.KeyManagementService/Encrypt", request).await?;
        let annotation_bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
        if !(1..=MAX_FIELD_BYTES).contains(&ciphertext.len()) {
            Err("its ciphertext is empty, or longer than 1 KiB".into())
        } else if annotation_bytes > MAX_ANNOTATION_BYTES
            || annotations.keys().any(|key| names::fully_qualified_domain_name(key).is_err())
        {
            Err("its annotations must have domain names as keys, and take at most 32 KiB".into())
        } else {
            Ok(Wrapped { ciphertext, key_id, annotations })
        }
    }

    pub(super) async fn decrypt(
        &self,
        Wrapped { ciphertext, key_id, annotations }: Wrapped,
    ) -> Result<Secret, Failure> {
        let request = DecryptRequest { ciphertext, uid: uid(), key_id, annotations };
        let DecryptResponse { plaintext } = self.call("/v2.KeyManagementService/Decrypt", request).await?;
        plaintext.try_into().map_err(|_| "what it decrypted is not a key of 32 bytes".into())
    }

    async fn call<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: &'static str,
        request: Q,
    ) -> Result<A, Failure> {
        let away = |why: &dyn std::fmt::Display| Failure {
            why: format!("cannot call {}: {why}", self.socket.display().to_string().replace('\0', "@")),
            is_away: true,
        };
        let exchange = async {
            let socket = UnixStream::connect(&self.socket).await.map_err(|why| away(&why))?;
            let (mut sender, connection) =
                http2::handshake(TokioExecutor::new(), TokioIo::new(socket)).await.map_err(|why| away(&why))?;
            tokio::spawn(connection);
            let service = tower::service_fn(move |request| sender.send_request(request));
            let mut grpc = Grpc::with_origin(service, Uri::from_static("http://localhost"));
            let answer = grpc
                .unary(tonic::Request::new(request), PathAndQuery::from_static(method), ProstCodec::default())
                .await;
            answer.map(tonic::Response::into_inner).map_err(|status| Failure {
                why: format!("it answered {:?}: {:.200}", status.code(), format!("{:?}", status.message())),
                is_away: status.code() == tonic::Code::Unavailable,
            })
        };
        real::timeout(self.timeout, exchange)
            .await
            .unwrap_or_else(|_| Err(away(&format_args!("no answer within {:?}", self.timeout))))
    }
}

/// By which the plugin's log names a call.
fn uid() -> String {
    format!("{:032x}", u128::from_le_bytes(random().unwrap_or_default()))
}

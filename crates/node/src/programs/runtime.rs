//! The container runtime: the few calls of the Container Runtime Interface that kelson needs, and importing images.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use http::uri::{PathAndQuery, Uri};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kelson_clock::real;
use prost::Message;
use tokio::net::UnixStream;
use tonic::{Request, body::Body, client::Grpc};
use tonic_prost::ProstCodec;

use super::run;
use crate::machine::{Footprint, Layout};

const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(20);
const MAX_MESSAGE_BYTES: usize = 64 << 20;

#[derive(Clone, PartialEq, Message)]
struct Sandboxes {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Sandbox>,
}

/// With only its ID, it is also the request to stop or remove one.
#[derive(Clone, PartialEq, Message)]
struct Sandbox {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(message, optional, tag = "2")]
    metadata: Option<SandboxMetadata>,
}

#[derive(Clone, PartialEq, Message)]
struct SandboxMetadata {
    #[prost(string, tag = "2")]
    uid: String,
}

pub struct Runtime(SendRequest<Body>);

impl Runtime {
    /// Succeeds only if the runtime is ready for a kubelet.
    pub async fn connect(socket: &Path) -> Result<Self> {
        let greet = async {
            let stream = TokioIo::new(UnixStream::connect(socket).await?);
            let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
            tokio::spawn(connection);
            let runtime = Self(sender);
            runtime.call::<(), ()>("Version", ()).await.context("is its CRI plugin turned off?").map(|()| runtime)
        };
        let greeted = real::timeout(GREETING_TIMEOUT, greet).await.map_err(Into::into).flatten();
        greeted.with_context(|| format!("no container runtime answers at {}", socket.display()))
    }

    /// For one that is starting. It waits for ever.
    pub async fn wait_for(socket: &Path) -> Self {
        loop {
            match Self::connect(socket).await {
                Ok(runtime) => return runtime,
                Err(_) => real::sleep(POLL).await,
            }
        }
    }

    /// Ends and removes the pods whose UID is chosen, with their containers and their part of the network.
    pub async fn remove_pods(&self, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
        let listed: Sandboxes = self.call("ListPodSandbox", ()).await?;
        let chosen = listed.items.into_iter().filter(|it| it.metadata.as_ref().is_some_and(|pod| is_chosen(&pod.uid)));
        let removals = chosen.map(async |Sandbox { id, .. }| {
            for method in ["StopPodSandbox", "RemovePodSandbox"] {
                self.call::<_, ()>(method, Sandbox { id: id.clone(), metadata: None }).await?;
            }
            Ok(())
        });
        futures::future::join_all(removals).await.into_iter().collect()
    }

    async fn call<Q: Message + 'static, A: Message + Default + 'static>(&self, method: &str, message: Q) -> Result<A> {
        let mut sender = self.0.clone();
        let service = tower::service_fn(move |request| sender.send_request(request));
        let grpc = Grpc::with_origin(service, Uri::from_static("http://localhost"));
        let mut grpc = grpc.max_decoding_message_size(MAX_MESSAGE_BYTES);
        let path = PathAndQuery::try_from(format!("/runtime.v1.RuntimeService/{method}"))?;
        let answer = real::timeout(CALL_TIMEOUT, grpc.unary(Request::new(message), path, ProstCodec::default())).await;
        let answer = answer.ok().with_context(|| format!("the runtime gave no answer to {method}"))?;
        Ok(answer.map_err(|status| anyhow!("{method} failed: {}", status.message()))?.into_inner())
    }
}

/// Into the containerd of a node that runs.
pub async fn import_images(layout: &Layout, archives: &[PathBuf]) -> Result<()> {
    let no_node = || format!("there is no node in {}: start one, or pass its --node-dir", layout.folder.display());
    let socket = Footprint::load(layout)?.with_context(no_node)?.runtime_socket();
    Runtime::connect(&socket).await?;
    for archive in archives {
        let words = ["--namespace=k8s.io", "images", "import"].map(OsStr::new);
        let archive = std::path::absolute(archive)?;
        let arguments = [&["--address".as_ref(), socket.as_os_str()], &words[..], &[archive.as_os_str()]].concat();
        let imported = run("ctr", &arguments).await;
        imported.with_context(|| format!("cannot import {}", archive.display()))?;
    }
    Ok(())
}

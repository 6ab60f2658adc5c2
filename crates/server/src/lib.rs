//! The API over HTTPS: TLS, authentication, routing, negotiation and discovery. It knows no single kind.
//!
//! A [`Listener`] or an [`InProcess`] client hands each request to the stages in `pipeline.rs`.

mod aggregation;
mod attributes;
mod audit;
mod authentication;
mod blocking;
mod body;
mod cork;
mod discovery;
mod exchange;
mod health;
mod impersonation;
mod in_process;
mod lab;
mod list_meta;
mod listener;
mod load;
mod media;
mod metrics;
mod openapi;
mod pipeline;
mod refusals;
mod relay;
mod resources;
mod response;
mod router;
mod server;
mod snapshot;
mod spliced;
mod streams;
mod tls;
mod upgradable;
mod version;
mod websocket;
mod zpages;

pub use audit::{Audit, AuditBackend, AuditFile, AuditMode, AuditPolicy, Batching, Delivery, Rotation, Truncation};
pub use authentication::{Authenticator, Authorities, FrontProxy, IdentityHeaders};
pub use blocking::adopt_thread;
pub use body::Body;
pub use health::{Health, Probe};
pub use in_process::InProcess;
pub use kelson_config::authentication::Anonymous;
pub use lab::{Controls, Cue, Director, Lab, Turn};
pub use listener::{Listener, Tls};
pub use load::Limits;
pub use openapi::{Cache as OpenApiCache, Shared as SharedOpenApi};
pub use response::{Request, Response};
pub use server::{Server, Settings};
pub use tls::TlsSettings;
pub use version::git_version;

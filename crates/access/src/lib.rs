//! Who a bearer token stands for, and who may do what. It decides from the store's cache, or asks the issuers and
//! webhooks that are configured, and writes nothing.

mod authorizers;
mod claim_status;
mod config;
mod impersonation;
mod kubelet_client;
pub mod node;
pub mod rbac;
mod reviews;
mod tokens;
mod users;

pub use authorizers::{AuthorizerChain, Authorizers, RightsWitness};
pub use config::AccessConfig;
pub use impersonation::{Impersonated, Impersonation};
pub use kelson_config::authorization::Mode;
pub use kubelet_client::{KUBELET_CLIENT, KUBELET_CLIENTS, kubelet_client_grant};
pub use reviews::Reviews;
pub use tokens::{
    BearerTokens, CredentialError, Issuers, ServiceAccountTokens, TokenFile, TokenRequests, TokenWebhook,
};
pub use users::{ANONYMOUS, AUTHENTICATED, MASTERS, UNAUTHENTICATED, account_groups, account_of, authenticated};

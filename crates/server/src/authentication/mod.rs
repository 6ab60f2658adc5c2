//! Finding out who sent a request.

mod certificate;
mod token_file;

use std::sync::{Arc, LazyLock};

use http::HeaderMap;
use http::header::AUTHORIZATION;
use kelson_meta::ApiError;
use kelson_registry::User;
use rustls::pki_types::{CertificateDer, UnixTime};

pub use self::certificate::Authorities;
use self::certificate::Certified;
pub use self::token_file::TokenFile;

pub(crate) const ANONYMOUS: &str = "system:anonymous";
pub(crate) const AUTHENTICATED: &str = "system:authenticated";
pub(crate) const UNAUTHENTICATED: &str = "system:unauthenticated";

static ANONYMOUS_USER: LazyLock<Arc<User>> = LazyLock::new(|| {
    Arc::new(User { name: ANONYMOUS.into(), groups: vec![UNAUTHENTICATED.into()], ..User::default() })
});

/// What is wrong with a file of credentials.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

pub struct Authenticator {
    pub client_authorities: Authorities,
    pub tokens: TokenFile,
    /// Whether a request with no credentials goes on, as `system:anonymous`.
    pub allow_anonymous: bool,
}

/// What the client certificate of a connection proves. It is worked out once, after the handshake.
pub(crate) enum Peer {
    Unknown,
    Certified(Certified),
    Rejected,
}

impl Authenticator {
    pub(crate) fn identify(&self, chain: &[CertificateDer]) -> Peer {
        let Some((leaf, intermediates)) = chain.split_first() else { return Peer::Unknown };
        self.client_authorities.certify(leaf, intermediates).map(Peer::Certified).unwrap_or_else(|why| {
            tracing::info!(why, "a client certificate is not trusted");
            Peer::Rejected
        })
    }

    /// A good certificate wins over a token. Bad credentials never count as none.
    pub(crate) fn authenticate(&self, peer: &Peer, headers: &mut HeaderMap) -> Result<Arc<User>, ApiError> {
        let authorization = headers.remove(AUTHORIZATION);
        let token = authorization.as_ref().and_then(|header| bearer_token(header.to_str().ok()?));
        let user = match (peer, token) {
            (Peer::Certified(certified), _) if UnixTime::now().as_secs() <= certified.expires => {
                Some(certified.user.clone())
            }
            (_, Some(token)) => self.tokens.user(token),
            (Peer::Unknown, None) if self.allow_anonymous => Some(ANONYMOUS_USER.clone()),
            _ => None,
        };
        user.ok_or_else(|| ApiError::unauthorized("Unauthorized"))
    }
}

fn bearer_token(header: &str) -> Option<&str> {
    let (scheme, token) = header.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// Adds the group that says whether the user is known.
pub(crate) fn authenticated(mut user: User) -> Arc<User> {
    let group = if user.name == ANONYMOUS { UNAUTHENTICATED } else { AUTHENTICATED };
    if !user.groups.iter().any(|own| own == group || own == UNAUTHENTICATED) {
        user.groups.push(group.into());
    }
    Arc::new(user)
}

//! Finding out who sent a request.

mod certificate;
mod front_proxy;
pub(crate) mod issuer;

use std::sync::{Arc, LazyLock};

use http::HeaderMap;
use http::header::AUTHORIZATION;
use kelson_meta::ApiError;
use kelson_registry::access::{ANONYMOUS, authenticated};
use kelson_registry::{Registry, User};
use rustls::pki_types::CertificateDer;

pub use self::certificate::Authorities;
use self::certificate::Certified;
pub use self::front_proxy::{FrontProxy, IdentityHeaders};

static ANONYMOUS_USER: LazyLock<Arc<User>> =
    LazyLock::new(|| authenticated(User { name: ANONYMOUS.into(), ..User::default() }));

pub struct Authenticator {
    pub client_authorities: Authorities,
    pub front_proxy: Option<FrontProxy>,
    /// Whether a request with no credentials goes on, as `system:anonymous`.
    pub allow_anonymous: bool,
}

/// What the client certificate of a connection proves. It is worked out once, after the handshake.
#[derive(Default)]
pub(crate) struct Peer {
    has_certificate: bool,
    certified: Option<Certified>,
    /// Present if it may speak for others.
    proxy: Option<Certified>,
}

impl Authenticator {
    pub(crate) fn identify(&self, chain: &[CertificateDer]) -> Peer {
        let Some((leaf, intermediates)) = chain.split_first() else { return Peer::default() };
        let proxy = self.front_proxy.as_ref().and_then(|proxy| proxy.certify(leaf, intermediates));
        let certified = self.client_authorities.certify(leaf, intermediates);
        if let (Err(why), None) = (&certified, &proxy) {
            tracing::info!(why, "a client certificate is not trusted");
        }
        Peer { has_certificate: true, certified: certified.ok(), proxy }
    }

    /// A front proxy's word wins over a certificate, and that over a token. Bad credentials never count as none.
    pub(crate) fn authenticate(
        &self,
        registry: &Registry,
        peer: &Peer,
        headers: &mut HeaderMap,
    ) -> Result<Arc<User>, ApiError> {
        let authorization = headers.remove(AUTHORIZATION);
        let token = authorization.as_ref().and_then(|header| bearer_token(header.to_str().ok()?));
        let offered = crate::websocket::take_bearer_token(headers)?;
        let token = token.or(offered.as_deref());
        let vouched = self.front_proxy.as_ref().and_then(|proxy| proxy.headers.take(headers));
        let proxy = self.front_proxy.as_ref().zip(peer.proxy.as_ref());
        let is_proxy = || proxy.is_some_and(|(proxies, certified)| proxies.authorities.still_trust(certified));
        let user = match (vouched, &peer.certified, token) {
            (Some(user), ..) if is_proxy() => Some(authenticated(user)),
            (_, Some(certified), _) if self.client_authorities.still_trust(certified) => Some(certified.user.clone()),
            (.., Some(token)) => {
                registry.authenticate(token).inspect_err(|why| tracing::debug!(why, "a token is refused")).ok()
            }
            _ => (self.allow_anonymous && !peer.has_certificate).then(|| ANONYMOUS_USER.clone()),
        };
        user.ok_or_else(|| ApiError::unauthorized("Unauthorized"))
    }
}

fn bearer_token(header: &str) -> Option<&str> {
    let (scheme, token) = header.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

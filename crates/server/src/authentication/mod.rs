//! Finding out who sent a request.

mod certificate;
mod front_proxy;
pub(crate) mod issuer;

use std::sync::{Arc, LazyLock};

use http::header::AUTHORIZATION;
use kelson_access::{ANONYMOUS, authenticated};
use kelson_catalog::Eventually;
use kelson_clock::Clock;
use kelson_config::authentication::Anonymous;
use kelson_meta::ApiError;
use kelson_object::User;
use kelson_table::Gate;
use rustls::pki_types::CertificateDer;

use self::certificate::{Verdict, VerdictCache};
use crate::{Request, Server};

pub use self::certificate::Authorities;
pub use self::front_proxy::{FrontProxy, IdentityHeaders};

/// Marks what `nodes/proxy` passes on. A node can give the address of an API server as its own, and the request would
/// then arrive there with the certificate that is meant for kubelets.
pub(crate) const FOR_KUBELET: &str = "x-kelson-node-proxy";

static ANONYMOUS_USER: LazyLock<Arc<User>> =
    LazyLock::new(|| authenticated(User { name: ANONYMOUS.into(), ..User::default() }));

pub struct Authenticator {
    pub client_authorities: Authorities,
    pub front_proxy: Option<FrontProxy>,
    /// Where a request with no credentials goes on, as `system:anonymous`.
    pub anonymous: Anonymous,
}

/// The certificates that the client of a connection has shown, if any, and what they prove.
#[derive(Default)]
pub(crate) struct Peer {
    chain: Vec<CertificateDer<'static>>,
    as_client: VerdictCache,
    as_proxy: VerdictCache,
}

impl Authenticator {
    pub(crate) fn identify(&self, chain: &[CertificateDer<'static>], clock: &Clock) -> Peer {
        let peer = Peer { chain: chain.to_vec(), ..Peer::default() };
        if let Some(Verdict::Refused(why)) = self.judge(&peer, clock).filter(|_| !self.is_proxy(&peer, clock)) {
            tracing::info!(%why, "a client certificate is not trusted");
        }
        peer
    }

    fn judge(&self, peer: &Peer, clock: &Clock) -> Option<Verdict> {
        (!peer.chain.is_empty()).then(|| self.client_authorities.judge(&peer.chain, &peer.as_client, clock.real_now()))
    }

    fn is_proxy(&self, peer: &Peer, clock: &Clock) -> bool {
        let proxy = self.front_proxy.as_ref().filter(|_| !peer.chain.is_empty());
        proxy.is_some_and(|it| it.accepts(&it.authorities.judge(&peer.chain, &peer.as_proxy, clock.real_now())))
    }

    /// A front proxy's word wins over a certificate, and that over a token. Bad credentials never count as none.
    pub(crate) fn authenticate<'a>(
        &self,
        server: &'a Server,
        peer: &Peer,
        request: &mut Request,
    ) -> Eventually<'a, Result<Arc<User>, ApiError>> {
        let (registry, headers) = (server.registry(), request.headers_mut());
        let authorization = headers.remove(AUTHORIZATION);
        if headers.contains_key(FOR_KUBELET) {
            return Eventually::now(Err(ApiError::unauthorized(
                "the node's address leads to an API server, and not to a kubelet",
            )));
        }
        let token = authorization.as_ref().and_then(|header| bearer_token(header.to_str().ok()?));
        let offered = match crate::websocket::take_bearer_token(headers) {
            Ok(offered) => offered,
            Err(error) => return Eventually::now(Err(error)),
        };
        let (token, clock) = (token.or(offered.as_deref()), registry.clock());
        let vouched = self.front_proxy.as_ref().and_then(|proxy| proxy.headers.take(headers));
        let ignores_uid = !registry.profile().is_on(Gate::AllowParsingUserUIDFromCertAuth);
        let verdict = self.judge(peer, clock);
        if let Some(Verdict::User(_)) = verdict {
            server.clients().showed_certificate(peer.as_client.seconds_left());
        }
        let unauthorized = || ApiError::unauthorized("Unauthorized");
        let user = match (vouched, verdict, token) {
            (Some(user), ..) if self.is_proxy(peer, clock) => Some(authenticated(user)),
            (_, Some(Verdict::User(user) | Verdict::BadUid(user)), _) if ignores_uid => {
                Some(Arc::new(User { uid: String::new(), ..User::clone(&user) }))
            }
            (_, Some(Verdict::User(user)), _) => Some(user),
            (.., Some(token)) => {
                return registry.tokens().authenticate(token).map(move |outcome| {
                    outcome
                        .inspect_err(|why| tracing::debug!(why = &**why, "a token is refused"))
                        .map_err(|_| unauthorized())
                });
            }
            (_, Some(Verdict::Refused(_) | Verdict::BadUid(_)), _) => None,
            // As in Kubernetes, it is bad credentials if the check for a front proxy refuses it.
            (_, Some(Verdict::Nameless), _) if self.front_proxy.is_some() && !self.is_proxy(peer, clock) => None,
            _ => self.admits_anonymous(request.uri().path()).then(|| ANONYMOUS_USER.clone()),
        };
        Eventually::now(user.ok_or_else(unauthorized))
    }

    fn admits_anonymous(&self, path: &str) -> bool {
        match &self.anonymous {
            Anonymous::Nowhere => false,
            Anonymous::Everywhere => true,
            Anonymous::At(paths) => percent_encoding::percent_decode_str(path)
                .decode_utf8()
                .is_ok_and(|path| paths.iter().any(|it| *it == path)),
        }
    }
}

fn bearer_token(header: &str) -> Option<&str> {
    let (scheme, token) = header.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

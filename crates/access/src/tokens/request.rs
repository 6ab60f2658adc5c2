//! Issues tokens: the subresource `token` of a ServiceAccount.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use kelson_catalog::{Answer, Api, Call, Endpoint, Result, Stored, part};
use kelson_kinds::Object;
use kelson_meta::{ApiError, FieldErrors, FieldPath, GroupResource};
use kelson_table::Gate;
use kelson_types::authentication::v1::{BoundObjectReference, TokenRequest, TokenRequestStatus};

use super::ServiceAccountTokens;
use super::claims::{Claims, Objects, Reference};
use crate::users::account_user_name;

const DEFAULT_SECONDS: i64 = 3600;
/// The odd lifetime by which the token that is mounted in every pod is known.
const MOUNTED_SECONDS: i64 = 3607;
const EXTENDED_SECONDS: i64 = 365 * 24 * 3600;

pub struct TokenRequests(pub ServiceAccountTokens);

#[async_trait]
impl Endpoint for TokenRequests {
    async fn create(&self, api: &dyn Api, call: &Call, mut object: Box<dyn Object>) -> Result<Answer> {
        let request = object.downcast_mut::<TokenRequest>().ok_or_else(|| ApiError::internal("not a TokenRequest"))?;
        let account = find(api, "serviceaccounts", &call.namespace, &call.name).await?;
        check_name(call, request)?;
        let kind = GroupResource::new("authentication.k8s.io", "TokenRequest");
        if let Err(mismatch) = check_uid(&kind, &request.metadata.uid, &account) {
            if api.profile().is_on(Gate::TokenRequestServiceAccountUIDValidation) {
                return Err(mismatch);
            }
            call.warnings.add("the request names another UID than the service account has");
        }
        let mut objects =
            Objects { namespace: call.namespace.clone(), serviceaccount: reference(&account), ..Objects::default() };
        if let Some(bound) = &request.spec.bound_object_ref {
            bind(api, call, bound, &mut objects).await?;
        }

        let now = api.now();
        let metadata = &mut request.metadata;
        (metadata.name, metadata.namespace) = (call.name.clone(), call.namespace.clone());
        metadata.creation_timestamp = now.into();
        if metadata.uid.is_empty() {
            metadata.uid.clone_from(&objects.serviceaccount.uid);
        }
        request.status = self.issue(call, request, objects, now)?;
        Ok(Answer::Created(call.form().detach(&object.tree())))
    }
}

impl TokenRequests {
    /// Completes the request's spec with what was granted.
    fn issue(
        &self,
        call: &Call,
        request: &mut TokenRequest,
        mut objects: Objects,
        now: Timestamp,
    ) -> Result<TokenRequestStatus> {
        let (settings, spec) = (&self.0, &mut request.spec);
        if spec.audiences.is_empty() {
            spec.audiences.clone_from(&settings.audiences);
        }
        let asked = spec.expiration_seconds.unwrap_or(DEFAULT_SECONDS);
        let seconds = settings.max_lifetime.map_or(asked, |max| asked.min(max.as_secs().try_into().unwrap_or(asked)));
        if seconds < asked {
            call.warnings.add(format!("the requested lifetime of {asked} seconds was shortened to {seconds}"));
        }
        spec.expiration_seconds = Some(seconds);
        let expires = now.checked_add(SignedDuration::from_secs(seconds)).map_err(ApiError::bad_request)?;

        let is_for_this_api = spec.audiences.iter().all(|audience| settings.audiences.contains(audience));
        let mut exp = expires.as_second();
        if settings.extend_mounted_tokens && seconds == MOUNTED_SECONDS && objects.pod.is_some() && is_for_this_api {
            objects.warnafter = Some(std::mem::replace(&mut exp, now.as_second() + EXTENDED_SECONDS));
        }
        let claims = Claims {
            aud: spec.audiences.clone(),
            exp,
            iat: now.as_second(),
            iss: settings.issuer.clone(),
            jti: token_id()?,
            nbf: now.as_second(),
            sub: account_user_name(&call.namespace, &call.name),
            objects,
        };
        let token = settings.signing_key.sign(&claims).ok_or_else(|| ApiError::internal("cannot sign the token"))?;
        Ok(TokenRequestStatus { token, expiration_timestamp: expires.into() })
    }
}

/// From the operating system, since no part of a token may follow from a cluster's seed.
fn token_id() -> Result<String> {
    let bytes = ring::rand::generate(&ring::rand::SystemRandom::new()).map_err(ApiError::internal)?;
    Ok(uuid::Builder::from_random_bytes(bytes.expose()).into_uuid().to_string())
}

fn check_name(call: &Call, request: &TokenRequest) -> Result<()> {
    let (sent, mut errors) = (&request.metadata, FieldErrors::default());
    if !sent.name.is_empty() && sent.name != call.name {
        errors.invalid(&FieldPath::new("metadata.name"), &sent.name, "must be the service account's name, or empty");
    }
    call.refuse_invalid(&call.name, errors)
}

async fn bind(api: &dyn Api, call: &Call, bound: &BoundObjectReference, objects: &mut Objects) -> Result<()> {
    let is_core = !bound.api_version.contains('/');
    let (plural, namespace, claim) = match bound.kind.as_str() {
        "Pod" if is_core => ("pods", call.namespace.as_str(), &mut objects.pod),
        "Secret" if is_core => ("secrets", call.namespace.as_str(), &mut objects.secret),
        "Node" if is_core => ("nodes", "", &mut objects.node),
        kind => {
            return Err(ApiError::bad_request(format!(
                "a token can be bound to a Pod, Secret or Node, not to {kind:?}"
            )));
        }
    };
    let object = find(api, plural, namespace, &bound.name).await?;
    *claim = Some(reference(&object));
    if plural == "pods" {
        if part::<String>(&object, "spec.serviceAccountName") != call.name {
            return Err(ApiError::bad_request(format!("the pod {:?} runs as another service account", bound.name)));
        }
        if let Some(node) = object.field("spec.nodeName") {
            let found = find(api, "nodes", "", node).await;
            objects.node =
                Some(found.map_or(Reference { name: node.to_owned(), uid: String::new() }, |node| reference(&node)));
        }
    }
    check_uid(&GroupResource::new("", &bound.kind), &bound.uid, &object)
}

fn check_uid(kind: &GroupResource, expected: &str, object: &Stored) -> Result<()> {
    let uid = reference(object).uid;
    if expected.is_empty() || expected == uid {
        return Ok(());
    }
    let why = format!("the request names the UID {expected}, but the object has {uid}; it may have been recreated");
    Err(ApiError::conflict(kind, object.name(), why))
}

async fn find(api: &dyn Api, plural: &str, namespace: &str, name: &str) -> Result<Stored> {
    api.latest(&Call::internal(api.resource("v1", plural)?, namespace, name)).await
}

fn reference(object: &Stored) -> Reference {
    Reference { name: object.name().to_owned(), uid: part(object, "metadata.uid") }
}

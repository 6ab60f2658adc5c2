//! The admission plugins that guard signers: their requests and their trust bundles.

use async_trait::async_trait;
use kelson_access::MASTERS;
use kelson_catalog::{Attributes, Authorizer, Result, Verb};
use kelson_kinds::Object;
use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_pki::SigningRequest;
use kelson_types::certificates::v1::{CertificateSigningRequest, ClusterTrustBundle, PodCertificateRequest};
use kelson_verbs::Operation;

use crate::plugin::{Plugin, Request, typed};

const GROUP: &str = "certificates.k8s.io";

/// Approving a request needs the verb `approve` on its signer.
pub(crate) struct CertificateApproval;

/// Issuing a certificate, or failing to, needs the verb `sign` on the signer.
pub(crate) struct CertificateSigning;

/// No client certificate may be requested for `system:masters`, whose rights cannot be revoked.
pub(crate) struct CertificateSubjectRestriction;

/// Writing a signer's trust bundle needs the verb `attest` on the signer.
pub(crate) struct ClusterTrustBundleAttest;

/// Answering a PodCertificateRequest needs the verb `sign` on the signer. This cannot be turned off.
pub(crate) struct PodCertificateSigning;

#[async_trait]
impl Plugin for CertificateApproval {
    fn handles(&self, request: &Request) -> bool {
        is_for(request, Operation::Update, "approval")
    }

    async fn validate(&self, request: &Request<'_>, _object: Option<&dyn Object>) -> Result<()> {
        require_right_on_signer(request, Verb::Approve).await
    }
}

#[async_trait]
impl Plugin for CertificateSigning {
    fn handles(&self, request: &Request) -> bool {
        is_for(request, Operation::Update, "status")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let [old, new] = [request.old, object].map(|object| signing_request(object).map(|it| &it.status));
        if old == new { Ok(()) } else { require_right_on_signer(request, Verb::Sign).await }
    }
}

#[async_trait]
impl Plugin for CertificateSubjectRestriction {
    fn handles(&self, request: &Request) -> bool {
        is_for(request, Operation::Create, "")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let spec = signing_request(object).map(|it| &it.spec);
        let Some(spec) = spec.filter(|spec| spec.signer_name == "kubernetes.io/kube-apiserver-client") else {
            return Ok(());
        };
        let why = match SigningRequest::name_in(&spec.request) {
            Ok(subject) if !subject.organizations.iter().any(|group| group == MASTERS) => return Ok(()),
            Ok(_) => format!("the signer {} does not issue certificates for the group {MASTERS}", spec.signer_name),
            Err(_) => "the subject in spec.request cannot be read".to_owned(),
        };
        Err(ApiError::forbidden(&request.call.resource.name, request.name, why))
    }
}

#[async_trait]
impl Plugin for ClusterTrustBundleAttest {
    fn handles(&self, request: &Request) -> bool {
        request.is_for(GROUP, "clustertrustbundles")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(bundle) = typed::<ClusterTrustBundle>(object) else { return Ok(()) };
        // The garbage collector must be able to do its work.
        let beyond_collection = |bundle: &ClusterTrustBundle| {
            let mut bundle = bundle.clone();
            let metadata = &mut bundle.metadata;
            (metadata.owner_references, metadata.finalizers, metadata.managed_fields) = Default::default();
            bundle
        };
        let signer = &bundle.spec.signer_name;
        if signer.is_empty()
            || typed(request.old).map(beyond_collection) == Some(beyond_collection(bundle))
            || has_right_on_signer(request, "attest".into(), signer).await
        {
            return Ok(());
        }
        Err(request.refusal(bundle, format!("user not permitted to attest for signerName {signer:?}")))
    }
}

#[async_trait]
impl Plugin for PodCertificateSigning {
    fn handles(&self, request: &Request) -> bool {
        request.is_for_part(GROUP, "podcertificaterequests", "status")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let [Some(old), Some(new)] = [request.old, object].map(typed::<PodCertificateRequest>) else { return Ok(()) };
        let signer = &old.spec.signer_name;
        let mut errors = FieldErrors::default();
        if old.status != new.status && !has_right_on_signer(request, Verb::Sign, signer).await {
            let why = format_args!("user {:?} is not permitted to sign for {signer:?}", request.call.user.name);
            errors.forbidden(&FieldPath::new("spec.signerName"), why);
        }
        request.call.refuse_invalid(request.name, errors)
    }
}

fn is_for(request: &Request, operation: Operation, subresource: &str) -> bool {
    request.call.resource.is(GROUP, "certificatesigningrequests")
        && request.operation == operation
        && request.call.subresource_name() == subresource
}

fn signing_request(object: Option<&dyn Object>) -> Option<&CertificateSigningRequest> {
    object?.downcast_ref()
}

/// The right may name the signer, or its domain as in `example.com/*`.
async fn has_right_on_signer(request: &Request<'_>, verb: Verb, signer: &str) -> bool {
    let on_signers = Attributes {
        resource: "signers".into(),
        subresource: String::new(),
        namespace: String::new(),
        ..request.call.attributes(verb)
    };
    for name in [signer.to_owned(), format!("{}/*", signer.split('/').next().unwrap_or_default())] {
        if request.cluster.authorizer.allows(&Attributes { name, ..on_signers.clone() }).await {
            return true;
        }
    }
    false
}

async fn require_right_on_signer(request: &Request<'_>, verb: Verb) -> Result<()> {
    let signer = signing_request(request.old).map_or("", |old| &old.spec.signer_name);
    if has_right_on_signer(request, verb.clone(), signer).await {
        return Ok(());
    }
    let why = format!("user not permitted to {verb} requests with signerName {signer:?}");
    Err(ApiError::forbidden(&request.call.resource.name, request.name, why))
}

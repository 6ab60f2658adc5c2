//! The admission plugins that guard certificate signing requests.

use async_trait::async_trait;
use kelson_access::MASTERS;
use kelson_catalog::{Attributes, Authorizer, Result, Verb};
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_pki::SigningRequest;
use kelson_types::certificates::v1::CertificateSigningRequest;
use kelson_verbs::Operation;

use crate::plugin::{Plugin, Request};

/// Approving a request needs the verb `approve` on its signer.
pub(crate) struct CertificateApproval;

/// Issuing a certificate, or failing to, needs the verb `sign` on the signer.
pub(crate) struct CertificateSigning;

/// No client certificate may be requested for `system:masters`, whose rights cannot be revoked.
pub(crate) struct CertificateSubjectRestriction;

#[async_trait]
impl Plugin for CertificateApproval {
    fn handles(&self, request: &Request) -> bool {
        is_for(request, Operation::Update, "approval")
    }

    async fn validate(&self, request: &Request<'_>, _object: Option<&dyn Object>) -> Result<()> {
        require_right_on_signer(request, Verb::Approve)
    }
}

#[async_trait]
impl Plugin for CertificateSigning {
    fn handles(&self, request: &Request) -> bool {
        is_for(request, Operation::Update, "status")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let [old, new] = [request.old, object].map(|object| signing_request(object).map(|it| &it.status));
        if old == new { Ok(()) } else { require_right_on_signer(request, Verb::Sign) }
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

fn is_for(request: &Request, operation: Operation, subresource: &str) -> bool {
    request.call.resource.is("certificates.k8s.io", "certificatesigningrequests")
        && request.operation == operation
        && request.call.subresource_name() == subresource
}

fn signing_request(object: Option<&dyn Object>) -> Option<&CertificateSigningRequest> {
    object?.downcast_ref()
}

/// The right may name the signer, or its domain as in `example.com/*`.
fn require_right_on_signer(request: &Request, verb: Verb) -> Result<()> {
    let signer = signing_request(request.old).map_or("", |old| &old.spec.signer_name);
    let on_signers =
        Attributes { resource: "signers".into(), subresource: String::new(), ..request.call.attributes(verb.clone()) };
    let names = [signer.to_owned(), format!("{}/*", signer.split('/').next().unwrap_or_default())];
    if names.into_iter().any(|name| request.cluster.authorizer.allows(&Attributes { name, ..on_signers.clone() })) {
        return Ok(());
    }
    let why = format!("user not permitted to {verb} requests with signerName {signer:?}");
    Err(ApiError::forbidden(&request.call.resource.name, request.name, why))
}

//! The tokens and certificates that a kubelet may ask for: its own, and those that its pods mount.

use kelson_access::node::{USER_PREFIX, references};
use kelson_catalog::{Attributes, Authorizer, Result, Stored, part, tree_of};
use kelson_kinds::core::pod::is_mirror;
use kelson_meta::ApiError;
use kelson_table::Gate;
use kelson_types::Json;
use kelson_types::authentication::v1::TokenRequest;
use kelson_types::certificates::v1::{CertificateSigningRequest, PodCertificateRequest};
use kelson_types::core::v1::Pod;
use kelson_types::storage::v1::CSIDriverSpec;

use super::{Write, projections, volumes};

const KUBELET_SIGNERS: &[&str] = &["kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"];

impl Write<'_> {
    pub(super) async fn check_token(&self) -> Result<()> {
        let spec = self.sent::<TokenRequest>().map(|request| &request.spec);
        let bound = spec.and_then(|spec| spec.bound_object_ref.as_ref());
        let Some((spec, bound)) =
            spec.zip(bound.filter(|it| it.api_version == "v1" && it.kind == "Pod" && !it.uid.is_empty()))
        else {
            return self.require(false, "request a token unless it is bound to a pod, by name and UID");
        };
        let pod = self.find("", "pods", &self.request.call.namespace, &bound.name)?;
        self.require(part::<String>(&pod, "metadata.uid") == bound.uid, "bind a token to a pod with another UID")?;
        self.check_bound_here(&pod)?;

        if !self.request.cluster.profile.is_on(Gate::ServiceAccountNodeAudienceRestriction) {
            return Ok(());
        }
        self.require(spec.audiences.len() <= 1, "request a token for several audiences")?;
        let audience = spec.audiences.first().map_or("", String::as_str);
        let grant = Attributes {
            resource: audience.to_owned(),
            subresource: String::new(),
            ..self.request.call.attributes("request-serviceaccounts-token-audience".into())
        };
        let is_allowed = self.audiences_of(&pod).iter().any(|own| own == audience)
            || self.request.cluster.authorizer.allows(&grant).await;
        self.require(is_allowed, &format!("request the audience {audience:?}, which the pod's volumes do not use"))
    }

    /// The audiences of a pod's projected tokens, and those that its volumes' CSI drivers ask for.
    fn audiences_of(&self, pod: &Stored) -> Vec<String> {
        let pod = Pod::from_value(pod.body().parse().unwrap_or_default());
        let volume_driver = |claim: String| {
            let claim = self.find("", "persistentvolumeclaims", &pod.metadata.namespace, &claim).ok()?;
            let volume = self.find("", "persistentvolumes", "", &part::<String>(&claim, "spec.volumeName")).ok()?;
            part::<Option<String>>(&volume, "spec.csi.driver")
        };
        let claimed = references::of_pod(&pod, "persistentvolumeclaims").into_iter().filter_map(volume_driver);
        let drivers = volumes(&pod).filter_map(|volume| Some(volume.csi.as_ref()?.driver.clone())).chain(claimed);
        let drivers = drivers.filter_map(|name| self.find("storage.k8s.io", "csidrivers", "", &name).ok());
        let for_drivers = drivers.flat_map(|driver| part::<CSIDriverSpec>(&driver, "spec").token_requests);
        let projected = projections(&pod).filter_map(|it| Some(it.service_account_token.as_ref()?.audience.clone()));
        projected.chain(for_drivers.map(|token| token.audience)).collect()
    }

    pub(super) fn check_signing_request(&self) -> Result<()> {
        let spec = self.sent::<CertificateSigningRequest>().map(|request| &request.spec);
        let Some(spec) = spec.filter(|spec| KUBELET_SIGNERS.contains(&spec.signer_name.as_str())) else {
            return Ok(());
        };
        if self.request.cluster.profile.is_on(Gate::AllowInsecureKubeletCertificateSigningRequests) {
            return Ok(());
        }
        let own_name = format!("{USER_PREFIX}{}", self.node);
        let is_own =
            kelson_pki::SigningRequest::name_in(&spec.request).is_ok_and(|subject| subject.common_names == [own_name]);
        self.require(is_own, "request a kubelet certificate in another name")
    }

    /// Signers trust what such a request says of the pod, so all of it is checked.
    pub(super) async fn check_pod_certificate_request(&self) -> Result<()> {
        let Some(PodCertificateRequest { spec, .. }) = self.sent() else { return Ok(()) };
        let namespace = &self.request.call.namespace;
        self.require(spec.node_name == self.node, "request a certificate for another node's pod")?;
        self.find_current("nodes", "", self.node, &spec.node_uid)?;
        let stored = self.find_current("pods", namespace, &spec.pod_name, &spec.pod_uid)?;
        self.check_bound_here(&stored)?;
        let pod = Pod::from_value(tree_of(&stored)?);
        self.require(!is_mirror(&pod), "request a certificate for a mirror pod")?;
        let account = &spec.service_account_name;
        self.require(*account == pod.spec.service_account_name, "name another service account than the pod's")?;
        self.find_current("serviceaccounts", namespace, account, &spec.service_account_uid)?;

        let signer = &spec.signer_name;
        let grant = Attributes {
            resource: signer.replace('/', ":"),
            name: account.clone(),
            ..self.request.call.attributes("request-serviceaccounts-podcertificate-signer".into())
        };
        let is_mounted = projections(&pod).flat_map(|it| &it.pod_certificate).any(|it| it.signer_name == *signer);
        let is_allowed = is_mounted || self.request.cluster.authorizer.allows(&grant).await;
        self.require(is_allowed, &format!("request the signer {signer:?}, which the pod's volumes do not use"))
    }

    /// A miss may be this server lagging behind, so it is a server's error, after which a kubelet tries again.
    fn find_current(&self, plural: &str, namespace: &str, name: &str, uid: &str) -> Result<Stored> {
        let found = self.find("", plural, namespace, name).ok().filter(|it| part::<String>(it, "metadata.uid") == uid);
        let why = || format!("the request names {plural} {name:?} with the UID {uid:?}, which does not exist");
        found.ok_or_else(|| ApiError::new(500, "", why()))
    }
}

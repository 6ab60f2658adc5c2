//! ResourceClaims and their templates.

use kelson_types::resource::v1::ResourceClaimSpec;

use crate::{
    objects::Meta,
    runtime::kind,
    typed::{Ignored, Partial},
};

view! {
    pub struct ResourceClaim: resource::v1::ResourceClaim {
        pub metadata: Meta,
        pub status: ResourceClaimStatus,
    }

    pub struct ResourceClaimStatus: resource::v1::ResourceClaimStatus {
        pub allocation: Option<Ignored>,
        pub reserved_for: Vec<Consumer>,
    }

    pub struct Consumer: resource::v1::ResourceClaimConsumerReference {
        pub api_group: String,
        pub resource: String,
        pub name: String,
        pub uid: String,
    }

    pub struct ResourceClaimTemplate: resource::v1::ResourceClaimTemplate {
        pub metadata: Meta,
        pub spec: TemplateSpec,
    }

    pub struct TemplateSpec: resource::v1::ResourceClaimTemplateSpec {
        pub metadata: Meta,
        pub spec: Partial<ResourceClaimSpec>,
    }
}
kind!(ResourceClaim);
kind!(ResourceClaimTemplate);

impl Consumer {
    pub fn pod(pod: &Meta) -> Self {
        Self { api_group: String::new(), resource: "pods".into(), name: pod.name.clone(), uid: pod.uid.clone() }
    }

    pub fn is_pod(&self) -> bool {
        self.api_group.is_empty() && self.resource == "pods"
    }
}

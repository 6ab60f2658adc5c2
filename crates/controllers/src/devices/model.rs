//! The templates of ResourceClaims.

use kelson_types::resource::v1::ResourceClaimSpec;

use crate::{objects::Meta, runtime::kind, typed::Partial};

view! {
    pub struct ResourceClaimTemplate: resource::v1::ResourceClaimTemplate {
        pub metadata: Meta,
        pub spec: TemplateSpec,
    }

    pub struct TemplateSpec: resource::v1::ResourceClaimTemplateSpec {
        pub metadata: Meta,
        pub spec: Partial<ResourceClaimSpec>,
    }
}
kind!(ResourceClaimTemplate);

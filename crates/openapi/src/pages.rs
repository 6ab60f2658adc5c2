//! The paths that belong to no group version, such as `/apis` and `/version`.

use std::collections::BTreeSet;

use crate::Resource;
use crate::builtin::Named;
use crate::operations::{Body, DISCOVERY, Media, Operation, group_name, group_tag};

const JSON: &[&str] = &["application/json"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Page {
    CoreVersions,
    Groups,
    Group(String),
    Version,
    OpenIdConfiguration,
    OpenIdKeys,
}

impl Page {
    /// Only a built-in group is described by a page of its own.
    pub fn all(resources: &[Resource]) -> Vec<Self> {
        let builtin = resources.iter().filter(|it| it.custom_schema.is_none() && !it.kind.group.is_empty());
        let groups: BTreeSet<_> = builtin.map(|resource| resource.kind.group.clone()).collect();
        let fixed = [Self::CoreVersions, Self::Groups, Self::Version, Self::OpenIdConfiguration, Self::OpenIdKeys];
        fixed.into_iter().chain(groups.into_iter().map(Self::Group)).collect()
    }

    /// With no slash at either end.
    pub fn path(&self) -> String {
        match self {
            Self::CoreVersions => "api".into(),
            Self::Groups => "apis".into(),
            Self::Group(group) => format!("apis/{group}"),
            Self::Version => "version".into(),
            Self::OpenIdConfiguration => ".well-known/openid-configuration".into(),
            Self::OpenIdKeys => "openid/v1/jwks".into(),
        }
    }

    pub(crate) fn operation(&self) -> Operation {
        let get = |noun: &str, tag: &str, response, media| Operation {
            path: format!("/{}/", self.path()),
            method: "get",
            id: format!("get{noun}"),
            tag: tag.to_owned(),
            action: None,
            options: Vec::new(),
            request: None,
            response,
            codes: &["200"],
            media: Some(media),
            is_custom: false,
        };
        let (named, only) = (|name| Body::Builtin(Named(name)), |produces| Media { consumes: &[], produces });
        match self {
            Self::CoreVersions => get("CoreAPIVersions", "core", named("meta/v1.APIVersions"), DISCOVERY),
            Self::Groups => get("APIVersions", "apis", named("meta/v1.APIGroupList"), DISCOVERY),
            Self::Group(group) => {
                get(&format!("{}APIGroup", group_name(group)), &group_tag(group), named("meta/v1.APIGroup"), DISCOVERY)
            }
            Self::Version => {
                get("CodeVersion", "version", named("version.Info"), Media { consumes: JSON, produces: JSON })
            }
            Self::OpenIdConfiguration => {
                get("ServiceAccountIssuerOpenIDConfiguration", "WellKnown", Body::Text, only(JSON))
            }
            Self::OpenIdKeys => {
                get("ServiceAccountIssuerOpenIDKeyset", "openid", Body::Text, only(&["application/jwk-set+json"]))
            }
        }
    }
}

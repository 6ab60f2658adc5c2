//! Owner references make the garbage collector delete an object, or hold up its owner's deletion. Both take rights.

use async_trait::async_trait;
use kelson_catalog::{Attributes, Authorizer, Result, Verb};
use kelson_kinds::Object;
use kelson_types::meta::v1::OwnerReference;

use crate::plugin::{Plugin, Request};

pub(super) struct OwnerPermissions;

#[async_trait]
impl Plugin for OwnerPermissions {
    fn handles(&self, _: &Request) -> bool {
        true
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(object) = object else { return Ok(()) };
        let Request { cluster, call, .. } = *request;
        let owners = &object.meta().owner_references;
        let before = request.old.map_or(&[][..], |old| &old.meta().owner_references);
        if owners == before {
            return Ok(());
        }
        if request.old.is_some() && !cluster.authorizer.allows(&call.attributes(Verb::Delete)).await {
            return Err(request.refusal(object, "cannot set an ownerRef on a resource you can't delete"));
        }
        let blocks = |owner: &&OwnerReference| owner.block_owner_deletion == Some(true);
        let blocked_before: std::collections::BTreeSet<_> = before.iter().filter(blocks).map(|it| &it.uid).collect();
        for owner in owners.iter().filter(blocks).filter(|owner| !blocked_before.contains(&owner.uid)) {
            // An owner of an unknown kind is allowed only to those who may finalize anything.
            let resource = cluster.catalog.current().find_kind(&owner.api_version, &owner.kind).cloned();
            let (group, plural) = resource.as_ref().map_or(("*", "*"), |it| (&it.name.group, &it.name.resource));
            let namespaced = resource.as_ref().is_some_and(|resource| resource.namespaced);
            let finalizers = Attributes {
                group: group.to_owned(),
                resource: plural.to_owned(),
                subresource: "finalizers".into(),
                namespace: if namespaced { call.namespace.clone() } else { String::new() },
                name: owner.name.clone(),
                ..call.attributes(Verb::Update)
            };
            if !cluster.authorizer.allows(&finalizers).await {
                let why = format!(
                    "cannot set blockOwnerDeletion without the right to update the finalizers of {} {}",
                    owner.kind, owner.name
                );
                return Err(request.refusal(object, why));
            }
        }
        Ok(())
    }
}

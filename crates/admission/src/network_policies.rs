//! Tells whoever writes a NetworkPolicy that the built-in pod network does not enforce it.

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_object::Object;

use crate::plugin::{Plugin, Request};
use crate::settings::Settings;

const WARNING: &str = "this NetworkPolicy has no effect: kelson's built-in pod network enforces none; \
                       start with --disable=pod-network and install a CNI plugin that does";

struct Unenforced;

pub(crate) fn warning(settings: &Settings) -> Option<Box<dyn Plugin>> {
    settings.warns_of_network_policies.then(|| Box::new(Unenforced) as _)
}

#[async_trait]
impl Plugin for Unenforced {
    fn handles(&self, request: &Request) -> bool {
        request.is_for("networking.k8s.io", "networkpolicies")
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        if object.is_some() {
            request.call.warnings.add(WARNING);
        }
        Ok(())
    }
}

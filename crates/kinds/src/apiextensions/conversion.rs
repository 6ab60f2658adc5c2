//! A definition's `spec.conversion`. Mistakes are reported on the field names that Kubernetes uses internally.

use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::apiextensions::v1::{
    CustomResourceConversion, CustomResourceDefinition, WebhookClientConfig, WebhookConversion,
};

use super::status;
use crate::checks::Checks;
use crate::common::{validate_review_versions, validate_webhook_service, validate_webhook_url};

pub(super) fn set_defaults(conversion: &mut CustomResourceConversion) {
    let client = conversion.webhook.as_mut().and_then(|webhook| webhook.client_config.as_mut());
    if let Some(service) = client.and_then(|client| client.service.as_mut()) {
        service.port.get_or_insert(443);
    }
}

fn webhook(definition: &CustomResourceDefinition) -> Option<&WebhookConversion> {
    definition.spec.conversion.as_ref()?.webhook.as_deref()
}

/// Whether the webhook's CA bundle is set but holds no certificate, as a placeholder does.
pub(super) fn has_unusable_ca(definition: &CustomResourceDefinition) -> bool {
    let bundle = webhook(definition).and_then(|webhook| webhook.client_config.as_ref()).map(|client| &client.ca_bundle);
    bundle.is_some_and(|pem| !pem.is_empty() && !String::from_utf8_lossy(pem).contains("-----BEGIN CERTIFICATE-----"))
}

pub(super) fn validate(
    new: &CustomResourceDefinition,
    old: Option<&CustomResourceDefinition>,
    errors: &mut FieldErrors,
) {
    let Some(conversion) = &new.spec.conversion else { return };
    let path = FieldPath::new("spec.conversion");
    let (client_path, versions_path) = (path.child("webhookClientConfig"), path.child("conversionReviewVersions"));
    let client = webhook(new).and_then(|webhook| webhook.client_config.as_deref());
    let versions = webhook(new).map(|webhook| webhook.conversion_review_versions.as_slice()).unwrap_or_default();
    errors.required_one_of(&path.child("strategy"), &conversion.strategy, &["None", "Webhook"]);
    if conversion.strategy != "Webhook" {
        let set = [(client_path, client.is_some()), (versions_path, !versions.is_empty())];
        for (path, _) in set.iter().filter(|(_, is_set)| *is_set) {
            errors.forbidden(path, "should not be set when strategy is not set to Webhook");
        }
        return;
    }
    match client {
        Some(client) => validate_client(client, &client_path, errors),
        None => errors.required(&client_path, "required when strategy is set to Webhook"),
    }
    if has_unusable_ca(new) && old.is_some_and(|old| status::is_established(old) && !has_unusable_ca(old)) {
        errors.invalid(&client_path.child("caBundle"), "", "must hold PEM certificates once the definition is in use");
    }
    validate_review_versions(versions, &versions_path, errors);
}

fn validate_client(client: &WebhookClientConfig, path: &FieldPath, errors: &mut FieldErrors) {
    match (&client.url, &client.service) {
        (Some(url), None) => validate_webhook_url(url, &path.child("url"), errors),
        (None, Some(service)) => {
            let (name, namespace, port) = (&service.name, &service.namespace, service.port);
            validate_webhook_service(namespace, name, service.path.as_deref(), port, &path.child("service"), errors);
        }
        _ => errors.required(path, "exactly one of url or service is required"),
    }
}

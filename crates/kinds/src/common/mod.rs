//! Rules that many kinds share.

mod addresses;
mod changes;
mod claim_spec;
mod conditions;
mod node_labels;
pub(crate) mod table;
mod webhook_client;
mod wildcards;

pub(crate) use addresses::{LegacyAddresses, address_warning, block_warning};
pub(crate) use changes::refuse_change;
pub(crate) use claim_spec::{VOLUME_MODES, validate_access_modes};
pub use claim_spec::{default_claim_spec, validate_claim_spec};
pub use conditions::validate_conditions;
pub use kelson_object::labels::{
    format_selector, to_selector, validate_annotations, validate_label_selector, validate_labels,
};
pub use kelson_object::metadata::{
    metadata_warnings, validate_finalizer_domains, validate_finalizer_name, validate_metadata,
    validate_metadata_update, validate_template_metadata,
};
pub(crate) use node_labels::{node_label_successor, node_label_warning};
pub use webhook_client::{validate_review_versions, validate_webhook_service, validate_webhook_url};
pub(crate) use wildcards::validate_wildcard_list;

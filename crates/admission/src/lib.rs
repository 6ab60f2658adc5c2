//! Admission: the plugins that may change or refuse a write after it is authorized. Begin at `chain.rs`.

mod certificates;
mod chain;
mod conditions;
mod default_classes;
mod escalation;
mod limit_ranger;
mod matching;
mod metrics;
mod namespace_lifecycle;
mod network_policies;
mod node_restriction;
mod node_taint;
mod optional;
mod owner_permissions;
mod plugin;
mod pod_resize;
mod pod_security;
mod pod_topology;
mod policies;
mod priority;
mod quota_recount;
mod reinvocation;
mod resource_quota;
mod review;
mod runtime_class;
mod safeguards;
mod service_account;
mod settings;
mod tolerations;
mod volumes;
mod webhooks;

pub use chain::Chain;
pub use settings::Settings;

//! Services. Choosing addresses and node ports needs the store, so the registry does that, with [`families`].

mod carry_over;
pub mod families;
mod status;
mod table;
mod validate;
mod validate_addresses;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Gate;
use kelson_types::IntOrString;
use kelson_types::core::v1::{Service, ServiceSpec};
use serde_json::Value;

pub use carry_over::keep_allocations;
use validate_addresses::validate_addresses;

use crate::checks::default_text;
use crate::{Column, Context, MetadataAccess, Profile, Rules, Strategy};

const DEFAULT_AFFINITY_SECONDS: i32 = 3 * 60 * 60;

/// What a Service's type and policies imply.
pub trait ServiceShape {
    fn is_headless(&self) -> bool;
    fn is_load_balancer(&self) -> bool;
    /// Headless Services count: their cluster IP is `None`.
    fn has_cluster_ip(&self) -> bool;
    fn may_have_node_ports(&self) -> bool;
    /// Whether a port that names no node port is given one.
    fn assigns_node_ports(&self) -> bool;
    fn has_health_check_port(&self) -> bool;
    fn is_reachable_from_outside(&self) -> bool;
}

impl ServiceShape for ServiceSpec {
    fn is_headless(&self) -> bool {
        self.cluster_ips.first().is_some_and(|ip| ip == "None")
    }

    fn is_load_balancer(&self) -> bool {
        self.r#type == "LoadBalancer"
    }

    fn has_cluster_ip(&self) -> bool {
        self.r#type != "ExternalName"
    }

    fn may_have_node_ports(&self) -> bool {
        self.r#type == "NodePort" || self.is_load_balancer()
    }

    fn assigns_node_ports(&self) -> bool {
        self.r#type == "NodePort" || (self.is_load_balancer() && self.allocate_load_balancer_node_ports != Some(false))
    }

    fn has_health_check_port(&self) -> bool {
        self.is_load_balancer() && self.external_traffic_policy == "Local"
    }

    fn is_reachable_from_outside(&self) -> bool {
        self.may_have_node_ports() || (self.r#type == "ClusterIP" && !self.external_ips.is_empty())
    }
}

/// The form of a Service's name.
pub(crate) fn name_rule(profile: Profile) -> names::Rule {
    if profile.is_on(Gate::RelaxedServiceNameValidation) { names::dns_label } else { names::dns_1035_label }
}

impl Strategy for Service {
    const RULES: Rules = Rules {
        create_on_update: true,
        delete_returns_object: true,
        selectable_fields: &[("spec.clusterIP", "spec.clusterIP", ""), ("spec.type", "spec.type", "")],
        status_metadata: MetadataAccess::ALL,
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] = table::COLUMNS;

    fn rules(profile: Profile) -> Rules {
        Rules { name: name_rule(profile), ..Self::RULES }
    }

    fn set_defaults(&mut self, _: Profile) {
        let spec = &mut self.spec;
        default_text(&mut spec.r#type, "ClusterIP");
        default_text(&mut spec.session_affinity, "None");
        match spec.session_affinity.as_str() {
            "None" => spec.session_affinity_config = None,
            "ClientIP" => {
                let client_ip = spec.session_affinity_config.get_or_insert_default().client_ip.get_or_insert_default();
                client_ip.timeout_seconds.get_or_insert(DEFAULT_AFFINITY_SECONDS);
            }
            _ => {}
        }
        for port in &mut spec.ports {
            default_text(&mut port.protocol, "TCP");
            if matches!(&port.target_port, IntOrString::Int(0))
                || port.target_port == IntOrString::String(String::new())
            {
                port.target_port = IntOrString::Int(port.port);
            }
        }
        if spec.is_reachable_from_outside() {
            default_text(&mut spec.external_traffic_policy, "Cluster");
        }
        if spec.has_cluster_ip() {
            spec.internal_traffic_policy.get_or_insert_with(|| "Cluster".into());
        }
        if spec.is_load_balancer() {
            spec.allocate_load_balancer_node_ports.get_or_insert(true);
            for ingress in self.status.load_balancer.ingress.iter_mut().filter(|ingress| !ingress.ip.is_empty()) {
                ingress.ip_mode.get_or_insert_with(|| "VIP".into());
            }
        }
    }

    fn prepare_create(&mut self, _: &Context) {
        carry_over::drop_internal_traffic_policy(&mut self.spec);
    }

    fn prepare_update(&mut self, old: &Self, _: &Context) {
        carry_over::drop_what_no_longer_applies(self, &old.spec);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate::service(self, None, context.profile, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        validate::changes(&self.spec, &old.spec, &FieldPath::new("spec"), errors);
        validate::service(self, Some(old), context.profile, errors);
    }

    fn validate_status(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        status::validate(self, old, context.profile, errors);
    }

    fn warnings(&self, _: Option<&Self>, profile: Profile) -> Vec<String> {
        validate::warnings(self, profile)
    }

    fn subresource_warnings(&self, _: &Self, _: Profile) -> Vec<String> {
        status::warnings(self)
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        table::cells(self, now)
    }
}

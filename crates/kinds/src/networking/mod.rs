//! networking.k8s.io.

mod ingress;
mod ingress_class;
mod ip_address;
mod network_policy;
mod service_cidr;

use kelson_types::networking::v1::{IPAddress, Ingress, IngressClass, NetworkPolicy, ServiceCIDR};

pub use self::ingress::CLASS_ANNOTATION as INGRESS_CLASS_ANNOTATION;
pub use self::ingress_class::is_default_class;
use crate::Registration;

const V1: &str = "networking.k8s.io/v1";

pub const KINDS: &[Registration] = &[
    Registration::of::<IPAddress>(V1, "IPAddress"),
    Registration::of::<Ingress>(V1, "Ingress"),
    Registration::of::<IngressClass>(V1, "IngressClass"),
    Registration::of::<NetworkPolicy>(V1, "NetworkPolicy"),
    Registration::of::<ServiceCIDR>(V1, "ServiceCIDR"),
];

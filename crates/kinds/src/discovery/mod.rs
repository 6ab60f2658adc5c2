//! discovery.k8s.io.

mod endpoint_slice;

use kelson_types::discovery::v1::EndpointSlice;

use crate::Registration;

pub const KINDS: &[Registration] = &[Registration::of::<EndpointSlice>("discovery.k8s.io/v1", "EndpointSlice")];

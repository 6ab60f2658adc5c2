//! autoscaling. An autoscaler is stored in the form of v2.

mod annotations;
mod autoscaler;
mod conversion;
mod metrics;
mod older_version;
mod scale;

use kelson_types::autoscaling::{v1, v2};

use crate::{Conversion, Registration};

const AUTOSCALER: &str = "HorizontalPodAutoscaler";

pub const KINDS: &[Registration] = &[
    Registration::of::<v1::HorizontalPodAutoscaler>("autoscaling/v1", AUTOSCALER).converted(Conversion {
        stored_as: "autoscaling/v2",
        to_stored: conversion::to_v2,
        to_stored_without_defaults: conversion::to_v2_without_defaults,
        from_stored: conversion::to_v1,
    }),
    Registration::of::<v2::HorizontalPodAutoscaler>("autoscaling/v2", AUTOSCALER),
    Registration::of::<v1::Scale>("autoscaling/v1", "Scale"),
];

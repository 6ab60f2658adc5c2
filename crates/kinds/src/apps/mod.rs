//! apps.

mod controller_revision;
mod daemon_set;
mod deployment;
mod replica_set;
mod stateful_set;

use kelson_types::apps::v1::{ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet};

pub(crate) use self::replica_set::{REPLICA_COLUMNS, validate_replica_counts};
use crate::Registration;

pub const KINDS: &[Registration] = &[
    Registration::of::<ControllerRevision>("apps/v1", "ControllerRevision"),
    Registration::of::<DaemonSet>("apps/v1", "DaemonSet"),
    Registration::of::<Deployment>("apps/v1", "Deployment"),
    Registration::of::<ReplicaSet>("apps/v1", "ReplicaSet"),
    Registration::of::<StatefulSet>("apps/v1", "StatefulSet"),
];

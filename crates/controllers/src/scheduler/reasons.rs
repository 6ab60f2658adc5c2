//! Why a pod does not fit, in the phrases that people search for.

use std::{collections::HashMap, fmt, ops::BitOr};

/// The kinds of thing that stood in a pod's way. They decide which changes make it worth another try.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Obstacles(u16);

impl Obstacles {
    /// The nodes themselves.
    pub const NODES: Self = Self(1);
    /// What a node has even when it is empty.
    pub const SIZE: Self = Self(1 << 1);
    /// What other pods take up on a node.
    pub const ROOM: Self = Self(1 << 2);
    /// Where other pods are.
    pub const PODS: Self = Self(1 << 3);
    /// Where other pods are not.
    pub const MISSING_PODS: Self = Self(1 << 4);
    /// The pod's own PersistentVolumeClaims, or their classes.
    pub const CLAIMS: Self = Self(1 << 5);
    pub const VOLUMES: Self = Self(1 << 6);
    pub const DEVICES: Self = Self(1 << 7);
    /// The pod's own ResourceClaims.
    pub const RESOURCE_CLAIMS: Self = Self(1 << 8);
    /// The classes that provide extended resources.
    pub const DEVICE_CLASSES: Self = Self(1 << 9);

    pub fn include(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Obstacles {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What rules out every node, before any is looked at.
#[derive(Clone, Debug)]
pub struct Blocked {
    pub why: String,
    pub obstacles: Obstacles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason<'a> {
    NotNamed,
    Cordoned,
    Tainted,
    NoLease,
    NotSelected,
    PortTaken,
    TooManyPods,
    Lacks(&'a str),
    /// Even when empty.
    TooSmall(&'a str),
    DiskTaken,
    ClaimTaken,
    TooManyVolumes,
    NoDriver(&'a str),
    VolumeElsewhere,
    NoVolume,
    NoStorage,
    OtherZone,
    NoTopologyLabel,
    Skew,
    Affinity,
    AntiAffinity,
    ExistingAntiAffinity,
    DevicesElsewhere,
    NoDevices,
    InvalidPool,
    Undeclared,
    NoVictims,
    PreemptionUseless,
}

impl Reason<'_> {
    /// Whether removing pods from the node might lift it.
    pub fn yields_to_preemption(self) -> bool {
        use Reason::*;
        matches!(self, PortTaken | TooManyPods | Lacks(_) | DiskTaken | ClaimTaken | TooManyVolumes)
            || matches!(self, NoDriver(_) | Skew | AntiAffinity | ExistingAntiAffinity)
    }

    pub fn obstacles(self) -> Obstacles {
        use Reason::*;
        let own = match self {
            Skew | Affinity => Obstacles::PODS | Obstacles::MISSING_PODS,
            AntiAffinity | ExistingAntiAffinity | ClaimTaken => Obstacles::PODS,
            PortTaken | TooManyPods | Lacks(_) | DiskTaken => Obstacles::ROOM,
            TooSmall(name) if name.contains('/') => Obstacles::SIZE | Obstacles::DEVICE_CLASSES,
            TooSmall(_) => Obstacles::SIZE,
            TooManyVolumes => Obstacles::ROOM | Obstacles::CLAIMS | Obstacles::VOLUMES,
            VolumeElsewhere | NoVolume | NoStorage | OtherZone | NoDriver(_) => Obstacles::CLAIMS | Obstacles::VOLUMES,
            DevicesElsewhere | NoDevices | InvalidPool => Obstacles::DEVICES | Obstacles::RESOURCE_CLAIMS,
            _ => Obstacles::NODES,
        };
        own | Obstacles::NODES
    }
}

impl fmt::Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotNamed => "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            Self::Cordoned => "node(s) were unschedulable",
            Self::Tainted => "node(s) had untolerated taint(s)",
            Self::NoLease => "node(s) had no live Lease or were being deleted",
            Self::NotSelected => "node(s) didn't match Pod's node affinity/selector",
            Self::PortTaken => "node(s) didn't have free ports for the requested pod ports",
            Self::TooManyPods => "Too many pods",
            Self::Lacks(resource) | Self::TooSmall(resource) => return write!(f, "Insufficient {resource}"),
            Self::DiskTaken => "node(s) had no available disk",
            Self::ClaimTaken => {
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by \
                 another pod"
            }
            Self::TooManyVolumes => "node(s) exceed max volume count",
            Self::NoDriver(driver) => return write!(f, "{driver} CSI driver is not installed on the node"),
            Self::VolumeElsewhere => "node(s) didn't match PersistentVolume's node affinity",
            Self::NoVolume => "node(s) didn't find available persistent volumes to bind",
            Self::NoStorage => "node(s) did not have enough free storage",
            Self::OtherZone => "node(s) had no available volume zone",
            Self::NoTopologyLabel => "node(s) didn't match pod topology spread constraints (missing required label)",
            Self::Skew => "node(s) didn't match pod topology spread constraints",
            Self::Affinity => "node(s) didn't match pod affinity rules",
            Self::AntiAffinity => "node(s) didn't match pod anti-affinity rules",
            Self::ExistingAntiAffinity => "node(s) didn't satisfy existing pods anti-affinity rules",
            Self::DevicesElsewhere => "resourceclaim not available on the node",
            Self::NoDevices => "cannot allocate all claims",
            Self::InvalidPool => "invalid resource pools were encountered",
            Self::Undeclared => "node(s) didn't match Pod's required features",
            Self::NoVictims => "No preemption victims found for incoming pod",
            Self::PreemptionUseless => "Preemption is not helpful for scheduling",
        })
    }
}

/// How many nodes had each reason.
#[derive(Default)]
pub struct Tally<'a>(Vec<(Reason<'a>, usize)>);

impl<'a> Tally<'a> {
    pub fn add(&mut self, reason: Reason<'a>, nodes: usize) {
        match self.0.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, count)) => *count += nodes,
            None => self.0.extend((nodes > 0).then_some((reason, nodes))),
        }
    }

    pub fn obstacles(&self) -> Obstacles {
        self.0.iter().fold(Obstacles::NODES, |all, (reason, _)| all | reason.obstacles())
    }

    pub fn message(&self, nodes: usize) -> String {
        let mut by_phrase = HashMap::<_, usize>::new();
        self.0.iter().for_each(|(reason, count)| *by_phrase.entry(reason.to_string()).or_default() += count);
        let mut parts: Vec<_> = by_phrase.iter().map(|(phrase, count)| format!("{count} {phrase}")).collect();
        parts.sort();
        none_available(nodes, &parts.join(", "))
    }
}

pub fn none_available(nodes: usize, why: &str) -> String {
    format!("0/{nodes} nodes are available: {why}.")
}

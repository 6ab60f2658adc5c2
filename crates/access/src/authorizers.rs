//! The authorization modes, and the chain that asks them in turn.

use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use kelson_catalog::{Attributes, Authorizer, Call, Decision};
use kelson_meta::FieldErrors;
use kelson_object::{Object, User};
use kelson_store::Store;
use kelson_table::{Change, Gate, Profile};
use kelson_types::rbac::v1::PolicyRule;
use kelson_types::resource::v1::ResourceClaim;

use crate::claim_status;
use crate::node::{self, NodeAuthorizer};
use crate::rbac::{self, Rbac};
use crate::users::MASTERS;

const REASONS_NAME_THEIR_MODE: Change = Change::since("1.37");

/// A value of `--authorization-mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    AlwaysAllow,
    AlwaysDeny,
    Node,
    Rbac,
}

impl Mode {
    fn label(self) -> &'static str {
        match self {
            Self::AlwaysAllow => "alwaysallow",
            Self::AlwaysDeny => "alwaysdeny",
            Self::Node => "node",
            Self::Rbac => "rbac",
        }
    }
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "AlwaysAllow" => Ok(Self::AlwaysAllow),
            "AlwaysDeny" => Ok(Self::AlwaysDeny),
            "Node" => Ok(Self::Node),
            "RBAC" => Ok(Self::Rbac),
            _ => Err("kelson supports the modes Node, RBAC, AlwaysAllow and AlwaysDeny"),
        }
    }
}

/// Hears of every right that a request turns out to need.
pub trait RightsWitness: Send + Sync {
    fn used(&self, right: &Attributes);

    /// The user could write a role or a binding only because they hold its rules.
    fn passed_on(&self, user: &Arc<User>, namespace: &str, rules: &[PolicyRule]);
}

/// The enabled modes as one authorizer. The group `system:masters` passes without any of them being asked.
pub struct Authorizers {
    profile: Profile,
    modes: Vec<Mode>,
    node: NodeAuthorizer,
    /// Kept current in every mode, since escalation is always checked.
    rbac: Rbac,
    witness: OnceLock<Arc<dyn RightsWitness>>,
}

impl Authorizers {
    pub fn new(profile: Profile, store: &Store, modes: &[Mode]) -> Self {
        let (node, rbac) = (NodeAuthorizer::new(profile, store), Rbac::new(store));
        Self { profile, modes: modes.to_vec(), node, rbac, witness: OnceLock::new() }
    }

    /// The first that is set stays.
    pub fn set_witness(&self, witness: Arc<dyn RightsWitness>) {
        self.witness.get_or_init(|| witness);
    }

    pub fn witness(&self) -> Option<&dyn RightsWitness> {
        self.witness.get().map(Arc::as_ref)
    }

    pub fn rbac(&self) -> &Rbac {
        &self.rbac
    }

    /// For a question that is only asked, as in a review, and so uses no right.
    pub(crate) fn decide(&self, attributes: &Attributes) -> Decision {
        if attributes.user.groups.iter().any(|group| group == MASTERS) {
            return Decision::Allow(String::new());
        }
        let mut reasons = Vec::new();
        for mode in &self.modes {
            let decision = match mode {
                Mode::AlwaysAllow => Decision::Allow(String::new()),
                Mode::AlwaysDeny => Decision::NoOpinion("the authorization mode AlwaysDeny allows nothing".to_owned()),
                Mode::Node => self.node.authorize(attributes),
                Mode::Rbac => self.rbac.authorize(attributes),
            };
            match decision {
                Decision::NoOpinion(reason) if reason.is_empty() => {}
                Decision::NoOpinion(reason) if self.profile.has(REASONS_NAME_THEIR_MODE) => {
                    reasons.push(format!("{}: {reason}", mode.label()));
                }
                Decision::NoOpinion(reason) => reasons.push(reason),
                decided => return decided,
            }
        }
        Decision::NoOpinion(reasons.join("; "))
    }

    /// What a user may do in a namespace, as far as rules can say it, and why the list may be short of the truth.
    pub(crate) fn rules(&self, user: &User, namespace: &str) -> RuleListing {
        let mut listing = RuleListing::default();
        for mode in &self.modes {
            match mode {
                Mode::AlwaysAllow => listing.rules.extend(rbac::rules::everything()),
                Mode::AlwaysDeny => {}
                Mode::Node if node::name_of(user).is_none() => {}
                Mode::Node => {
                    listing.is_incomplete = true;
                    listing.problems.push("what a node may do cannot be listed as rules".to_owned());
                }
                Mode::Rbac => {
                    let (rules, missing_roles) = self.rbac.rules_of(user, namespace);
                    listing.rules.extend(rules);
                    listing.problems.extend(missing_roles);
                }
            }
        }
        listing
    }
}

#[derive(Default)]
pub(crate) struct RuleListing {
    pub rules: Vec<PolicyRule>,
    pub is_incomplete: bool,
    pub problems: Vec<String>,
}

impl Authorizer for Authorizers {
    fn authorize(&self, attributes: &Attributes) -> Decision {
        let decision = self.decide(attributes);
        if let (Some(witness), Decision::Allow(_)) = (self.witness(), &decision) {
            witness.used(attributes);
        }
        decision
    }

    fn check_fields(&self, call: &Call, new: &dyn Object, old: &dyn Object, errors: &mut FieldErrors) {
        if self.profile.is_on(Gate::DRAResourceClaimGranularStatusAuthorization)
            && call.subresource_name() == "status"
            && let Some((new, old)) = new.downcast_ref::<ResourceClaim>().zip(old.downcast_ref::<ResourceClaim>())
        {
            claim_status::check(self, call, &new.status, &old.status, errors);
        }
    }
}

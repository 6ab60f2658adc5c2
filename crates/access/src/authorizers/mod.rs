//! The authorization modes, and the chain that asks them in turn.

mod webhook;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use kelson_catalog::{Attributes, Authorizer, Call, Decision, Eventually};
use kelson_config::authorization::{self as config, Mode};
use kelson_meta::FieldErrors;
use kelson_object::{Object, User};
use kelson_store::Store;
use kelson_table::{Change, Gate, Profile};
use kelson_types::rbac::v1::PolicyRule;
use kelson_types::resource::v1::ResourceClaim;
use prometheus_client::registry::Registry;

use self::webhook::{Metrics, Webhook};
use crate::claim_status;
use crate::node::{self, NodeAuthorizer};
use crate::rbac::{self, Rbac};
use crate::users::MASTERS;

const REASONS_NAME_THEIR_MODE: Change = Change::since("1.37");

/// The authorizers that are configured, in their order. Clones share them, and so follow a reload.
#[derive(Clone)]
pub struct AuthorizerChain {
    links: Arc<ArcSwap<Vec<Link>>>,
    metrics: Metrics,
}

struct Link {
    name: String,
    mode: Mode,
    webhook: Option<Webhook>,
}

impl AuthorizerChain {
    pub fn new(authorizers: impl IntoIterator<Item: Into<config::Authorizer>>) -> Self {
        let metrics = Metrics::default();
        Self { links: Arc::new(ArcSwap::new(links(authorizers, &metrics))), metrics }
    }

    /// The other modes must stay, since the default roles and bindings were made for them.
    pub fn replace(&self, authorizers: Vec<config::Authorizer>) -> Result<(), String> {
        let own_modes = |links: &[Link]| -> BTreeSet<_> {
            links.iter().filter(|link| link.webhook.is_none()).map(|link| link.mode).collect()
        };
        let next = links(authorizers, &self.metrics);
        if own_modes(&next) != own_modes(&self.links.load()) {
            return Err("authorizers: only webhooks can be added or removed without a restart".into());
        }
        self.links.store(next);
        Ok(())
    }

    pub fn has(&self, mode: Mode) -> bool {
        self.links.load().iter().any(|link| link.mode == mode)
    }

    pub fn register(&self, metrics: &mut Registry) {
        self.metrics.register(metrics);
    }
}

fn links(authorizers: impl IntoIterator<Item: Into<config::Authorizer>>, metrics: &Metrics) -> Arc<Vec<Link>> {
    let link = |config::Authorizer { name, mode, webhook }| Link {
        webhook: webhook.map(|settings| Webhook::new(&name, settings, metrics.clone())),
        name,
        mode,
    };
    Arc::new(authorizers.into_iter().map(Into::into).map(link).collect())
}

impl fmt::Debug for AuthorizerChain {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.links.load().iter().map(|link| &link.name)).finish()
    }
}

/// Hears of every right that a request turns out to need.
pub trait RightsWitness: Send + Sync {
    fn used(&self, right: &Attributes);

    /// The user could write a role or a binding only because they hold its rules.
    fn passed_on(&self, user: &Arc<User>, namespace: &str, rules: &[PolicyRule]);
}

/// The chain as one authorizer. The group `system:masters` passes without any of it being asked.
pub struct Authorizers {
    profile: Profile,
    chain: AuthorizerChain,
    node: NodeAuthorizer,
    /// Kept current in every mode, since escalation is always checked.
    rbac: Rbac,
    witness: OnceLock<Arc<dyn RightsWitness>>,
}

/// What the authorizers said that have left a request to the next.
#[derive(Default)]
struct Abstentions {
    reasons: Vec<String>,
    errors: Vec<String>,
}

impl Abstentions {
    /// Gives back a decision that is final.
    fn note(&mut self, link: &Link, decision: Decision, profile: Profile) -> Option<Decision> {
        match decision {
            Decision::NoOpinion(reason) if reason.is_empty() => {}
            Decision::NoOpinion(reason) if profile.has(REASONS_NAME_THEIR_MODE) => {
                self.reasons.push(format!("{}: {reason}", link.name));
            }
            Decision::NoOpinion(reason) => self.reasons.push(reason),
            Decision::Failed { denies: false, error, .. } => self.errors.push(error),
            decided => return Some(decided),
        }
        None
    }

    fn into_decision(self) -> Decision {
        match (self.reasons.join("; "), self.errors.is_empty()) {
            (reason, true) => Decision::NoOpinion(reason),
            (reason, false) => Decision::Failed { denies: false, reason, error: self.errors.join("; ") },
        }
    }
}

impl Authorizers {
    pub fn new(profile: Profile, store: &Store, chain: &AuthorizerChain) -> Self {
        let (node, rbac) = (NodeAuthorizer::new(profile, store), Rbac::new(store));
        Self { profile, chain: chain.clone(), node, rbac, witness: OnceLock::new() }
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
    pub(crate) fn decide<'a>(&'a self, attributes: &'a Attributes) -> Eventually<'a, Decision> {
        if attributes.user.groups.iter().any(|group| group == MASTERS) {
            return Eventually::now(Decision::Allow(String::new()));
        }
        let (links, mut abstentions) = (self.chain.links.load(), Abstentions::default());
        for (index, link) in links.iter().enumerate() {
            let Ok(decision) = self.ask(link, attributes).ready() else {
                return Eventually::later(self.decide_from(Arc::clone(&links), index, abstentions, attributes));
            };
            if let Some(decided) = abstentions.note(link, decision, self.profile) {
                return Eventually::now(decided);
            }
        }
        Eventually::now(abstentions.into_decision())
    }

    async fn decide_from(
        &self,
        links: Arc<Vec<Link>>,
        first: usize,
        mut abstentions: Abstentions,
        attributes: &Attributes,
    ) -> Decision {
        for link in &links[first..] {
            if let Some(decided) = abstentions.note(link, self.ask(link, attributes).await, self.profile) {
                return decided;
            }
        }
        abstentions.into_decision()
    }

    fn ask<'a>(&self, link: &'a Link, attributes: &Attributes) -> Eventually<'a, Decision> {
        Eventually::now(match (link.mode, &link.webhook) {
            (_, Some(webhook)) => return webhook.authorize(attributes),
            (Mode::AlwaysAllow, _) => Decision::Allow(String::new()),
            (Mode::Node, _) => self.node.authorize(attributes),
            (Mode::Rbac, _) => self.rbac.authorize(attributes),
            (mode, None) => Decision::NoOpinion(format!("the authorization mode {} allows nothing", mode.name())),
        })
    }

    /// What a user may do in a namespace, as far as rules can say it, and why the list may be short of the truth.
    pub(crate) fn rules(&self, user: &User, namespace: &str) -> RuleListing {
        let mut listing = RuleListing::default();
        for link in self.chain.links.load().iter() {
            match link.mode {
                Mode::AlwaysAllow => listing.rules.extend(rbac::rules::everything()),
                Mode::AlwaysDeny => {}
                Mode::Node if node::name_of(user).is_none() => {}
                Mode::Node => listing.lacks("what a node may do cannot be listed as rules"),
                Mode::Webhook => listing.lacks("what a webhook allows cannot be listed as rules"),
                Mode::Rbac => {
                    let (rules, missing_roles) = self.rbac.rules_of(user, namespace);
                    listing.rules.extend(rules);
                    listing.problems.extend(missing_roles);
                }
            }
        }
        listing.problems.dedup();
        listing
    }
}

#[derive(Default)]
pub(crate) struct RuleListing {
    pub rules: Vec<PolicyRule>,
    pub is_incomplete: bool,
    pub problems: Vec<String>,
}

impl RuleListing {
    fn lacks(&mut self, why: &str) {
        self.is_incomplete = true;
        self.problems.push(why.to_owned());
    }
}

impl Authorizer for Authorizers {
    fn authorize<'a>(&'a self, attributes: &'a Attributes) -> Eventually<'a, Decision> {
        self.decide(attributes).map(|decision| {
            if let (Some(witness), Decision::Allow(_)) = (self.witness(), &decision) {
                witness.used(attributes);
            }
            decision
        })
    }

    fn check_fields<'a>(
        &'a self,
        call: &'a Call,
        new: &'a dyn Object,
        old: &'a dyn Object,
    ) -> Eventually<'a, FieldErrors> {
        if self.profile.is_on(Gate::DRAResourceClaimGranularStatusAuthorization)
            && call.subresource_name() == "status"
            && let Some((new, old)) = new.downcast_ref::<ResourceClaim>().zip(old.downcast_ref::<ResourceClaim>())
        {
            return Eventually::later(claim_status::check(self, call, &new.status, &old.status));
        }
        Eventually::now(FieldErrors::default())
    }
}

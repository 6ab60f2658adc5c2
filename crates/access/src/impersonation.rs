//! Whether one user may act as another.
//!
//! The verb `impersonate` hands over all of an identity's rights. A constrained mode needs two verbs instead:
//! `impersonate-on:MODE:VERB` on what the request is about, and `impersonate:MODE` on the identity.

use std::collections::HashSet;
use std::sync::Arc;

use kelson_catalog::{Attributes, Authorizer, Result, Verb};
use kelson_meta::names;
use kelson_object::User;
use kelson_table::{Gate, Profile};
use parking_lot::Mutex;

use crate::node;
use crate::users::{MASTERS, account_groups, account_of, associated_node, authenticated};

const AUTHENTICATION: &str = "authentication.k8s.io";
/// From this many groups or extra values on, a constrained right to the name `*` covers them all.
const MANY: usize = 4;
/// Forgetting changes only the order of the tries.
const MAX_REMEMBERED_USERS: usize = 10_000;

pub struct Impersonated {
    pub user: Arc<User>,
    /// The constrained verb that allowed it, if one did.
    pub constraint: Option<Verb>,
}

/// Decides, and remembers who last got through by the verb `impersonate`.
#[derive(Default)]
pub struct Impersonation {
    unconstrained_users: Mutex<HashSet<String>>,
}

impl Impersonation {
    /// The user that `request` is carried out as, if its own user may be `wanted` for it.
    ///
    /// The narrowest mode is tried first, unless the user's last success was unconstrained. The refusal is that of the
    /// first, so it names the sort of right that the user is known to hold.
    pub async fn assume(
        &self,
        authorizer: &dyn Authorizer,
        profile: Profile,
        request: &Attributes,
        mut wanted: User,
    ) -> Result<Impersonated> {
        let mut modes: Vec<_> = match profile.is_on(Gate::ConstrainedImpersonation) {
            true => modes(&request.user, &wanted).into_iter().map(Some).collect(),
            false => Vec::new(),
        };
        let was_unconstrained = self.unconstrained_users.lock().contains(&request.user.name);
        modes.insert(if was_unconstrained { 0 } else { modes.len() }, None);
        let mut refusals = Vec::new();
        for mode in modes {
            let constraint: Option<Verb> = mode.map(|mode| format!("impersonate:{}", mode.name()).as_str().into());
            let check = Check { authorizer, request, verb: constraint.clone().unwrap_or(Verb::Impersonate) };
            let outcome = match mode {
                Some(mode) => check.constrained(mode, &wanted).await,
                None => check.unconstrained(&wanted).await,
            };
            if let Err(error) = outcome {
                refusals.push(error);
                continue;
            }
            if mode.is_none() != was_unconstrained {
                self.remember(&request.user.name, mode.is_none());
            }
            if matches!(mode, Some(Mode::AssociatedNode | Mode::ArbitraryNode(_))) {
                wanted.groups = vec![node::GROUP.into()];
            }
            return Ok(Impersonated { user: complete(wanted), constraint });
        }
        Err(refusals.swap_remove(0))
    }

    fn remember(&self, user: &str, is_unconstrained: bool) {
        let mut users = self.unconstrained_users.lock();
        if users.len() >= MAX_REMEMBERED_USERS {
            users.clear();
        }
        _ = if is_unconstrained { users.insert(user.to_owned()) } else { users.remove(user) };
    }
}

fn complete(mut user: User) -> Arc<User> {
    if let Some((namespace, _)) = account_of(&user.name).filter(|_| user.groups.is_empty()) {
        user.groups = account_groups(namespace);
    }
    authenticated(user)
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    AssociatedNode,
    ArbitraryNode(&'a str),
    ServiceAccount { namespace: &'a str, name: &'a str },
    UserInfo,
}

impl Mode<'_> {
    fn name(self) -> &'static str {
        match self {
            Self::AssociatedNode => "associated-node",
            Self::ArbitraryNode(_) => "arbitrary-node",
            Self::ServiceAccount { .. } => "serviceaccount",
            Self::UserInfo => "user-info",
        }
    }
}

/// Those that fit the wanted identity, narrowest first. A node or an account can be had only by its name alone.
fn modes<'a>(real: &User, wanted: &'a User) -> Vec<Mode<'a>> {
    let node = wanted.name.strip_prefix(node::USER_PREFIX).filter(|name| names::dns_subdomain(name).is_ok());
    match (node, account_of(&wanted.name)) {
        (None, None) => vec![Mode::UserInfo],
        _ if !wanted.uid.is_empty() || !wanted.groups.is_empty() || !wanted.extra.is_empty() => Vec::new(),
        (Some(node), _) if associated_node(real) == Some(node) => vec![Mode::AssociatedNode, Mode::ArbitraryNode(node)],
        (Some(node), _) => vec![Mode::ArbitraryNode(node)],
        (None, Some((namespace, name))) => vec![Mode::ServiceAccount { namespace, name }],
    }
}

/// Asks about the parts of an identity, all with one verb.
struct Check<'a> {
    authorizer: &'a dyn Authorizer,
    request: &'a Attributes,
    verb: Verb,
}

impl Check<'_> {
    async fn require(&self, question: Attributes) -> Result<()> {
        self.authorizer.require(&question).await
    }

    async fn unconstrained(&self, wanted: &User) -> Result<()> {
        let core = |resource, name| Attributes { group: String::new(), ..self.question(resource, name) };
        let identity = match account_of(&wanted.name) {
            Some((namespace, name)) => Attributes { namespace: namespace.into(), ..core("serviceaccounts", name) },
            None => core("users", &wanted.name),
        };
        self.require(identity).await?;
        for group in &wanted.groups {
            self.require(core("groups", group)).await?;
        }
        self.each_extra(wanted).await?;
        self.uid(wanted).await
    }

    async fn constrained(&self, mode: Mode<'_>, wanted: &User) -> Result<()> {
        let verb = format!("impersonate-on:{}:{}", mode.name(), self.request.verb).as_str().into();
        self.require(Attributes { verb, ..self.request.clone() }).await?;
        let identity = match mode {
            // The right is to whichever node the account is on, so it cannot be given for one by name.
            Mode::AssociatedNode => self.question("nodes", "*"),
            Mode::ArbitraryNode(name) => self.question("nodes", name),
            Mode::ServiceAccount { namespace, name } => {
                Attributes { namespace: namespace.into(), ..self.question("serviceaccounts", name) }
            }
            Mode::UserInfo => self.question("users", &wanted.name),
        };
        self.require(identity).await?;
        // Only a user's identity has any of these.
        self.uid(wanted).await?;
        self.constrained_groups(&wanted.groups).await?;
        self.constrained_extra(wanted).await
    }

    async fn uid(&self, wanted: &User) -> Result<()> {
        if wanted.uid.is_empty() { Ok(()) } else { self.require(self.question("uids", &wanted.uid)).await }
    }

    async fn constrained_groups(&self, groups: &[String]) -> Result<()> {
        if let Some(group) = groups.iter().find(|group| group.is_empty() || *group == MASTERS) {
            return Err(self.question("groups", group).forbidden("only the verb impersonate can give this group"));
        }
        if groups.len() >= MANY && self.require(self.question("groups", "*")).await.is_ok() {
            return Ok(());
        }
        for group in groups {
            self.require(self.question("groups", group)).await?;
        }
        Ok(())
    }

    async fn constrained_extra(&self, wanted: &User) -> Result<()> {
        for (key, values) in &wanted.extra {
            if names::domain_prefixed_path(key).is_err()
                || key.contains(char::is_uppercase)
                || values.iter().any(String::is_empty)
            {
                let why =
                    format!("the extra {key:?} needs a lower-case key such as example.com/name, and no empty value");
                return Err(self.question("userextras", "").forbidden(&why));
            }
        }
        if wanted.extra.values().flatten().count() >= MANY && self.require(self.extra("*", "*")).await.is_ok() {
            return Ok(());
        }
        self.each_extra(wanted).await
    }

    async fn each_extra(&self, wanted: &User) -> Result<()> {
        for (key, values) in &wanted.extra {
            for value in values {
                self.require(self.extra(key, value)).await?;
            }
        }
        Ok(())
    }

    fn extra(&self, key: &str, value: &str) -> Attributes {
        Attributes { subresource: key.into(), ..self.question("userextras", value) }
    }

    fn question(&self, resource: &str, name: &str) -> Attributes {
        Attributes {
            user: self.request.user.clone(),
            verb: self.verb.clone(),
            group: AUTHENTICATION.into(),
            version: "v1".into(),
            resource: resource.into(),
            name: name.into(),
            ..Attributes::default()
        }
    }
}

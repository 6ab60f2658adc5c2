//! Role-based access control. Bindings are indexed by subject, so a check reads only those that name the user.

pub mod rules;

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;

use kelson_catalog::{Attributes, Decision, Stored, part};
use kelson_object::User;
use kelson_store::Store;
use kelson_types::rbac::v1::{PolicyRule, RoleRef, Subject};
use parking_lot::RwLock;

use crate::users::account_user_name;

pub const GROUP: &str = "rbac.authorization.k8s.io";

/// Follows the store, so it is current by the time a write to a role or binding is answered.
pub struct Rbac(Arc<RwLock<Index>>);

/// Cluster roles and their bindings are under the empty namespace.
#[derive(Default)]
struct Index {
    /// By namespace and name.
    roles: HashMap<String, HashMap<String, Stored>>,
    users: Grants,
    groups: Grants,
}

/// By subject, then by the namespace and name of the binding.
type Grants = HashMap<String, HashMap<String, BTreeMap<String, Arc<Grant>>>>;

struct Grant {
    role: RoleRef,
    /// Why a request is allowed by it.
    reason: String,
}

/// A role that a user holds through a binding.
#[derive(Clone, Debug)]
pub struct HeldRole {
    /// Empty for a ClusterRoleBinding.
    pub namespace: String,
    pub binding: String,
    pub role: RoleRef,
    pub rules: Arc<[PolicyRule]>,
}

impl Rbac {
    pub(crate) fn new(store: &Store) -> Self {
        let index = Arc::new(RwLock::new(Index::default()));
        for plural in ["clusterroles", "roles"] {
            let index = index.clone();
            kelson_catalog::collection(store, GROUP, plural)
                .observe(move |old, new| index.write().replace_role(old, new));
        }
        for plural in ["clusterrolebindings", "rolebindings"] {
            let index = index.clone();
            kelson_catalog::collection(store, GROUP, plural).observe(move |old, new| {
                let mut index = index.write();
                old.into_iter().for_each(|binding| index.remove_binding(binding));
                new.into_iter().for_each(|binding| index.add_binding(binding));
            });
        }
        Self(index)
    }

    /// The rules that a user holds in a namespace, and a complaint for each bound role that does not exist.
    pub fn rules_of(&self, user: &User, namespace: &str) -> (Vec<PolicyRule>, Vec<String>) {
        let (mut all, mut seen) = (Vec::new(), std::collections::HashSet::new());
        let missing = self.0.read().each_role(user, namespace, |binding, _, rules| {
            if seen.insert((binding.0.to_owned(), binding.1.to_owned())) {
                all.extend_from_slice(rules);
            }
            ControlFlow::<()>::Continue(())
        });
        (all, missing.continue_value().unwrap_or_default())
    }

    /// The roles that a user holds anywhere, in the order of their bindings' namespaces and names.
    pub fn roles_of(&self, user: &User) -> Vec<HeldRole> {
        let (index, mut held) = (self.0.read(), BTreeMap::new());
        let of_groups = user.groups.iter().filter_map(|group| index.groups.get(group));
        for (namespace, grants) in index.users.get(&user.name).into_iter().chain(of_groups).flatten() {
            held.extend(grants.iter().map(|(binding, grant)| ((namespace, binding), &grant.role)));
        }
        let with_rules = held.into_iter().filter_map(|((namespace, binding), role)| {
            let rules = index.role(role, namespace)?;
            Some(HeldRole { namespace: namespace.clone(), binding: binding.clone(), role: role.clone(), rules })
        });
        with_rules.collect()
    }

    /// The rules of the role that a binding in `namespace` refers to.
    pub fn role(&self, role: &RoleRef, namespace: &str) -> Option<Arc<[PolicyRule]>> {
        self.0.read().role(role, namespace)
    }

    pub(crate) fn authorize(&self, attributes: &Attributes) -> Decision {
        let outcome = self.0.read().each_role(&attributes.user, &attributes.namespace, |_, grant, rules| {
            match rules.iter().any(|rule| rules::allows(rule, attributes)) {
                true => ControlFlow::Break(grant.reason.clone()),
                false => ControlFlow::Continue(()),
            }
        });
        match outcome {
            ControlFlow::Break(reason) => Decision::Allow(reason),
            ControlFlow::Continue(missing) if missing.is_empty() => Decision::NoOpinion(String::new()),
            ControlFlow::Continue(missing) => Decision::NoOpinion(format!("RBAC: {}", missing.join(", "))),
        }
    }
}

impl Index {
    fn role(&self, role: &RoleRef, namespace: &str) -> Option<Arc<[PolicyRule]>> {
        let namespace = match role.kind.as_str() {
            "ClusterRole" => "",
            "Role" if !namespace.is_empty() => namespace,
            _ => return None,
        };
        self.roles.get(namespace)?.get(&role.name).map(rules_in)
    }

    /// Visits the roles that are bound to a user, cluster-wide ones first, with each binding's namespace and name.
    /// Unless it is stopped, it returns a complaint for each role that does not exist.
    fn each_role<T>(
        &self,
        user: &User,
        namespace: &str,
        mut visit: impl FnMut((&str, &str), &Grant, &[PolicyRule]) -> ControlFlow<T>,
    ) -> ControlFlow<T, Vec<String>> {
        let mut missing = Vec::new();
        for scope in std::iter::once("").chain((!namespace.is_empty()).then_some(namespace)) {
            let of_groups = user.groups.iter().filter_map(|group| self.groups.get(group));
            let subjects = self.users.get(&user.name).into_iter().chain(of_groups);
            for (binding, grant) in subjects.filter_map(|grants| grants.get(scope)).flatten() {
                match self.role(&grant.role, scope) {
                    Some(rules) => visit((scope, binding), grant, &rules)?,
                    None => missing.push(format!(
                        "{}.{GROUP} {:?} not found",
                        grant.role.kind.to_lowercase(),
                        grant.role.name
                    )),
                }
            }
        }
        ControlFlow::Continue(missing)
    }

    fn replace_role(&mut self, old: Option<&Stored>, new: Option<&Stored>) {
        if let Some(role) = new {
            self.roles.entry(role.namespace().to_owned()).or_default().insert(role.name().to_owned(), role.clone());
        } else if let Some(role) = old {
            edit_entry(&mut self.roles, role.namespace(), |roles| {
                roles.remove(role.name());
                roles.is_empty()
            });
        }
    }

    fn add_binding(&mut self, binding: &Stored) {
        let (namespace, name, role) = (binding.namespace(), binding.name(), part::<RoleRef>(binding, "roleRef"));
        let described = match namespace {
            "" => format!("ClusterRoleBinding {name:?}"),
            _ => format!("RoleBinding \"{name}/{namespace}\""),
        };
        for subject in part::<Vec<Subject>>(binding, "subjects") {
            let Some((grants, key)) = self.grants_of(&subject, namespace) else { continue };
            let shown = match subject.kind.as_str() {
                "ServiceAccount" => format!("{}/{}", subject.name, account_namespace(&subject, namespace)),
                _ => subject.name,
            };
            let reason =
                format!("RBAC: allowed by {described} of {} {:?} to {} {shown:?}", role.kind, role.name, subject.kind);
            let bindings = grants.entry(key).or_default().entry(namespace.to_owned()).or_default();
            bindings.insert(name.to_owned(), Arc::new(Grant { role: role.clone(), reason }));
        }
    }

    fn remove_binding(&mut self, binding: &Stored) {
        for subject in part::<Vec<Subject>>(binding, "subjects") {
            let Some((grants, key)) = self.grants_of(&subject, binding.namespace()) else { continue };
            edit_entry(grants, &key, |namespaces| {
                edit_entry(namespaces, binding.namespace(), |bindings| {
                    bindings.remove(binding.name());
                    bindings.is_empty()
                });
                namespaces.is_empty()
            });
        }
    }

    /// The table that holds a subject's grants, and its key there.
    fn grants_of(&mut self, subject: &Subject, binding_namespace: &str) -> Option<(&mut Grants, String)> {
        match (subject.kind.as_str(), account_namespace(subject, binding_namespace)) {
            ("User", _) => Some((&mut self.users, subject.name.clone())),
            ("Group", _) => Some((&mut self.groups, subject.name.clone())),
            ("ServiceAccount", "") => None,
            ("ServiceAccount", namespace) => Some((&mut self.users, account_user_name(namespace, &subject.name))),
            _ => None,
        }
    }
}

/// They are parsed when first needed, and kept on the object, so that the forks of a cluster hold them once.
fn rules_in(role: &Stored) -> Arc<[PolicyRule]> {
    let parse = || Arc::<[PolicyRule]>::from(part::<Vec<PolicyRule>>(role, "rules"));
    role.view().get_or_init(|| Box::new(parse())).downcast_ref().cloned().unwrap_or_else(parse)
}

fn account_namespace<'a>(subject: &'a Subject, binding_namespace: &'a str) -> &'a str {
    if subject.namespace.is_empty() { binding_namespace } else { &subject.namespace }
}

/// Edits an entry if it exists, and removes it if the edit says that it is now empty.
fn edit_entry<T>(map: &mut HashMap<String, T>, key: &str, edit: impl FnOnce(&mut T) -> bool) {
    if map.get_mut(key).is_some_and(edit) {
        map.remove(key);
    }
}

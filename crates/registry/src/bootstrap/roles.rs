//! The roles and bindings that every cluster has, and their repair at start-up.

use futures::future::try_join_all;
use kelson_access::Mode;
use kelson_access::rbac::{GROUP, rules};
use kelson_catalog::{Call, Result, Stored, part};
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_table::DefaultRole;
use kelson_types::Json;
use kelson_types::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, Subject};
use serde_json::{Value, json};

use super::Bootstrap;

/// An administrator sets this to `false` to keep a changed default as it is.
const AUTO_UPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";

impl Bootstrap {
    /// Creates the missing defaults, and gives the others back any rule or subject that they lack.
    pub(super) async fn ensure_default_roles(&self) -> Result<()> {
        if self.config.access.authorizers.has(Mode::Rbac) {
            try_join_all(kelson_table::default_roles(self.config.profile).map(|role| self.ensure_default_role(role)))
                .await?;
        }
        Ok(())
    }

    async fn ensure_default_role(&self, role: DefaultRole) -> Result<()> {
        let parsed = |json: &str| serde_json::from_str::<Value>(json).map_err(ApiError::internal);
        let mut wanted = parsed(role.object)?;
        if !role.rules.is_empty() {
            wanted["rules"] = role.rules.into_iter().map(parsed).collect::<Result<_>>()?;
        }
        let text = |pointer| wanted.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let resource = self.catalog.resource(&format!("{GROUP}/v1"), &format!("{}s", text("/kind").to_lowercase()))?;
        let call = Call::internal(resource, text("/metadata/namespace"), text("/metadata/name"));
        let Some(stored) = call.storage()?.collection.cached().get(&call.key()) else {
            wanted["apiVersion"] = (*call.form().api_version).into();
            wanted["metadata"]["labels"]["kubernetes.io/bootstrapping"] = "rbac-defaults".into();
            wanted["metadata"]["annotations"] = json!({AUTO_UPDATE: "true"});
            return self.verbs.seed(wanted).await;
        };
        let missing = Missing::of(&stored, wanted);
        let is_complete = missing.rules.is_empty() && missing.subjects.is_empty();
        if is_complete || part::<Value>(&stored, "metadata.annotations")[AUTO_UPDATE] == "false" {
            return Ok(());
        }
        let repair = |object: &mut dyn Object| {
            missing.supply(object);
            Ok(())
        };
        self.verbs.rewrite(&call, &repair).await.map(drop)
    }
}

/// What a stored default is missing.
struct Missing {
    rules: Vec<PolicyRule>,
    subjects: Vec<Subject>,
}

impl Missing {
    fn of(stored: &Stored, mut wanted: Value) -> Self {
        let (held, bound): (Vec<PolicyRule>, Vec<Subject>) = (part(stored, "rules"), part(stored, "subjects"));
        let mut missing = Self {
            rules: Json::from_value(wanted["rules"].take()),
            subjects: Json::from_value(wanted["subjects"].take()),
        };
        missing
            .rules
            .retain(|rule| !held.contains(rule) && rules::first_unheld(&held, std::slice::from_ref(rule)).is_some());
        // A binding that was remade for another role must not hand that role to the default subjects.
        let has_default_role = part::<Value>(stored, "roleRef") == wanted["roleRef"];
        missing.subjects.retain(|subject| has_default_role && !bound.contains(subject));
        missing
    }

    fn supply(&self, object: &mut dyn Object) {
        if let Some(role) = object.downcast_mut::<ClusterRole>() {
            role.rules.extend_from_slice(&self.rules);
        } else if let Some(role) = object.downcast_mut::<Role>() {
            role.rules.extend_from_slice(&self.rules);
        } else if let Some(binding) = object.downcast_mut::<ClusterRoleBinding>() {
            binding.subjects.extend_from_slice(&self.subjects);
        } else if let Some(binding) = object.downcast_mut::<RoleBinding>() {
            binding.subjects.extend_from_slice(&self.subjects);
        }
    }
}

//! The fields that belong to a feature gate, wherever in an object they are.

use std::collections::BTreeMap;

use kelson_table::{Gates, Profile};

/// Every generated struct has this. The methods do nothing for one that holds no gated field.
pub trait Gated {
    /// Adds the gates of the fields that are set.
    fn note_gates(&self, _in_use: &mut Gates) {}

    /// Clears the fields whose gates are off.
    fn drop_gated(&mut self, _profile: &Profile) {}
}

impl<T: Gated> Gated for Box<T> {
    fn note_gates(&self, in_use: &mut Gates) {
        T::note_gates(self, in_use);
    }

    fn drop_gated(&mut self, profile: &Profile) {
        T::drop_gated(self, profile);
    }
}

macro_rules! containers {
    ($($container:ty: $items:ident, $items_mut:ident;)*) => {$(
        impl<T: Gated> Gated for $container {
            fn note_gates(&self, in_use: &mut Gates) {
                self.$items().for_each(|item| item.note_gates(in_use));
            }

            fn drop_gated(&mut self, profile: &Profile) {
                self.$items_mut().for_each(|item| item.drop_gated(profile));
            }
        }
    )*};
}

containers! {
    Option<T>: iter, iter_mut;
    Vec<T>: iter, iter_mut;
    BTreeMap<String, T>: values, values_mut;
}

#[cfg(test)]
mod tests {
    use kelson_table::Gate;
    use serde_json::json;

    use super::*;
    use crate::{Json, apps::v1::Deployment};

    #[test]
    fn a_gated_field_is_found_and_dropped_at_any_depth() {
        let with = |container| json!({"spec": {"template": {"spec": {"containers": [{}, container]}}}});
        let mut deployment = Deployment::from_value(with(json!({"restartPolicyRules": [{"action": "Restart"}]})));
        let mut in_use = Gates::default();
        deployment.note_gates(&mut in_use);
        assert!(in_use.iter().eq([Gate::ContainerRestartRules]), "{in_use:?}");

        let unchanged = deployment.clone();
        deployment.drop_gated(&Profile::default().with(Gate::ContainerRestartRules, true));
        assert_eq!(deployment, unchanged);
        deployment.drop_gated(&Profile::default().with(Gate::ContainerRestartRules, false));
        assert_eq!(deployment, Deployment::from_value(with(json!({}))));
    }
}

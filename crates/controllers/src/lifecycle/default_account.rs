//! Gives each namespace a `default` ServiceAccount.

use crate::{
    Config,
    objects::{Namespace, ServiceAccount},
    runtime::{Controller, Key, Plan, Setup},
};

const NAME: &str = "default";

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (namespaces, accounts, queue) = (setup.watch::<Namespace>(), setup.watch::<ServiceAccount>(), setup.queue());
    namespaces.wakes(&queue);
    accounts.on_change(move |change| {
        if change.new.is_none() && change.key.name() == NAME {
            queue.add(Key::cluster(change.key.namespace()));
        }
    });
    setup.planner(move |key, _| {
        let has_account = accounts.get(&Key::new(key.name(), NAME)).is_some();
        namespaces.get(key).map_or_else(Plan::new, |namespace| plan(&namespace, has_account))
    })
}

fn plan(Namespace { metadata, .. }: &Namespace, has_account: bool) -> Plan {
    if has_account || metadata.is_deleting() {
        return Plan::new();
    }
    Plan::new().create::<ServiceAccount>(&metadata.name, fields!(core::v1::ServiceAccount { metadata.name: NAME }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, at, object};

    #[test]
    fn an_open_namespace_gets_the_account() {
        let cases = [(None, false, "create name=default"), (None, true, ""), (Some(at("00:00:00")), false, "")];
        for (deletion, has_account, expected) in cases {
            let namespace = object(json!({"metadata": {"deletionTimestamp": deletion}}));
            assert_plan(plan(&namespace, has_account), expected, &format!("{deletion:?} {has_account}"));
        }
    }
}

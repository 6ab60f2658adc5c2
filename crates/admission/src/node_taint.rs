//! Keeps pods off a new node until a controller has seen it ready.

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_kinds::Object;
use kelson_types::core::v1::{Node, Taint};
use kelson_verbs::Operation;

use crate::plugin::{Plugin, Request};

const KEY: &str = "node.kubernetes.io/not-ready";
const EFFECT: &str = "NoSchedule";

pub(super) struct TaintNodesByCondition;

#[async_trait]
impl Plugin for TaintNodesByCondition {
    fn handles(&self, request: &Request) -> bool {
        request.operation == Operation::Create && request.is_for("", "nodes")
    }

    async fn mutate(&self, _: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        if let Some(node) = object.and_then(|object| object.downcast_mut::<Node>())
            && !node.spec.taints.iter().any(|taint| taint.key == KEY && taint.effect == EFFECT)
        {
            node.spec.taints.push(Taint { key: KEY.to_owned(), effect: EFFECT.to_owned(), ..Taint::default() });
        }
        Ok(())
    }
}

//! Which nodes a pod or a volume accepts, and which it prefers.

use kelson_meta::{LabelOperator, LabelRequirement};
use serde_json::Value;

use super::{Node, PodSpec, Taint};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Alternatives, of which a node must match one.
pub struct NodeSelector(Vec<Term>);

/// A term that is empty or not valid matches no node.
struct Term {
    labels: Option<Vec<LabelRequirement>>,
    /// Each node name, and whether the node must have it or must not.
    names: Vec<(String, bool)>,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl NodeSelector {
    /// Nothing if `stated` is null, which accepts every node.
    pub fn parse(stated: &Value) -> Option<Self> {
        stated.is_object().then(|| Self(items(&stated["nodeSelectorTerms"]).iter().map(Term::parse).collect()))
    }

    pub fn matches(&self, node: &Node) -> bool {
        self.0.iter().any(|term| term.matches(node))
    }
}

impl Term {
    fn parse(stated: &Value) -> Self {
        let values =
            |it: &Value| items(&it["values"]).iter().filter_map(Value::as_str).map(str::to_owned).collect::<Vec<_>>();
        let requirement = |it: &Value| {
            let operator = match it["operator"].as_str()? {
                "Gt" => LabelOperator::GreaterThan,
                "Lt" => LabelOperator::LessThan,
                name => LabelOperator::from_name(name)?,
            };
            LabelRequirement::new(it["key"].as_str()?, operator, values(it)).ok()
        };
        Self {
            labels: items(&stated["matchExpressions"]).iter().map(requirement).collect(),
            names: items(&stated["matchFields"])
                .iter()
                .map(|it| (values(it).concat(), it["operator"] == "In"))
                .collect(),
        }
    }

    fn matches(&self, node: &Node) -> bool {
        self.labels.as_ref().is_some_and(|labels| {
            labels.len() + self.names.len() > 0
                && labels.iter().all(|requirement| requirement.matches(node.metadata.label(requirement.key())))
                && self.names.iter().all(|(name, wanted)| (node.metadata.name == *name) == *wanted)
        })
    }
}

/// A pod's node selector, node affinity and tolerations, parsed once for many nodes.
pub struct NodeRules<'a> {
    spec: &'a PodSpec,
    required: Option<NodeSelector>,
    preferred: Vec<(i64, Term)>,
}

impl<'a> NodeRules<'a> {
    pub fn of(spec: &'a PodSpec) -> Self {
        let affinity = &spec.affinity["nodeAffinity"];
        let weighted = |it: &Value| (it["weight"].as_i64().unwrap_or(0), Term::parse(&it["preference"]));
        let preferred = items(&affinity[PREFERRED]).iter().map(weighted).collect();
        Self { spec, required: NodeSelector::parse(&affinity[REQUIRED]), preferred }
    }

    pub fn selects(&self, node: &Node) -> bool {
        node.metadata.has_labels(&self.spec.node_selector) && self.required.as_ref().is_none_or(|it| it.matches(node))
    }

    pub fn preference(&self, node: &Node) -> i64 {
        self.preferred.iter().filter(|(_, term)| term.matches(node)).map(|(weight, _)| weight).sum()
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.spec.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// The node's taints with this effect that the pod does not tolerate.
    pub fn untolerated<'n>(&self, node: &'n Node, effect: &str) -> impl Iterator<Item = &'n Taint> {
        node.spec.taints.iter().filter(move |taint| taint.effect == effect && !self.tolerates(taint))
    }
}

impl PodSpec {
    /// The one node that the pod's affinity allows, as a DaemonSet writes it.
    pub fn pinned_node(&self) -> Option<&str> {
        let [term] = items(&self.affinity["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]) else { return None };
        items(&term["matchFields"]).iter().find(|field| field["operator"] == "In")?["values"][0].as_str()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_node_must_match_all_of_one_term() {
        let node = serde_json::from_value(json!({"metadata": {"name": "n", "labels": {"cores": "8"}}})).unwrap();
        let label = |operator, values: &[&str]| json!({"key": "cores", "operator": operator, "values": values});
        let name = |operator| json!([{"key": "metadata.name", "operator": operator, "values": ["n"]}]);
        let cases = [
            (json!([{"matchExpressions": [label("Gt", &["4"]), label("Lt", &["9"])]}]), true),
            (json!([{"matchExpressions": [label("Exists", &[])], "matchFields": name("NotIn")}]), false),
            (json!([{"matchExpressions": [label("In", &["2"])]}, {"matchFields": name("In")}]), true),
            (json!([{"matchExpressions": [label("Gt", &["few"])]}]), false),
            (json!([{}]), false),
        ];
        for (terms, expected) in cases {
            assert_eq!(
                NodeSelector::parse(&json!({"nodeSelectorTerms": terms})).unwrap().matches(&node),
                expected,
                "{terms}"
            );
        }
    }
}

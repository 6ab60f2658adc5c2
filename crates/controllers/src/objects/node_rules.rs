//! Which nodes a pod or a volume accepts, and which it prefers.

use kelson_meta::{LabelOperator, LabelRequirement};

use super::{Node, PodSpec, Taint};
use crate::typed::Ignored;

view! {
    #[derive(Eq, Hash)]
    pub struct Affinity: core::v1::Affinity {
        node_affinity: NodeAffinity,
        pub pod_affinity: PodAffinity,
        pub pod_anti_affinity: PodAffinity,
    }

    #[derive(Eq, Hash)]
    pub struct PodAffinity: core::v1::PodAffinity {
        pub required_during_scheduling_ignored_during_execution: Vec<Ignored>,
    }

    #[derive(Eq, Hash)]
    struct NodeAffinity: core::v1::NodeAffinity {
        required_during_scheduling_ignored_during_execution: Option<NodeSelectorTerms>,
        preferred_during_scheduling_ignored_during_execution: Vec<Preference>,
    }

    #[derive(Eq, Hash)]
    struct Preference: core::v1::PreferredSchedulingTerm {
        weight: i32,
        preference: StatedTerm,
    }

    /// A [`NodeSelector`] as it is stated.
    #[derive(Eq, Hash)]
    pub struct NodeSelectorTerms: core::v1::NodeSelector {
        node_selector_terms: Vec<StatedTerm>,
    }

    #[derive(Eq, Hash)]
    struct StatedTerm: core::v1::NodeSelectorTerm {
        match_expressions: Vec<Requirement>,
        match_fields: Vec<Requirement>,
    }

    #[derive(Eq, Hash)]
    struct Requirement: core::v1::NodeSelectorRequirement {
        key: String,
        operator: String,
        values: Vec<String>,
    }
}
fits!(PodAffinity: kelson_types::core::v1::PodAntiAffinity { required_during_scheduling_ignored_during_execution });

/// Alternatives, of which a node must match one.
pub struct NodeSelector(Vec<Term>);

/// A term that is empty or not valid matches no node.
struct Term {
    labels: Option<Vec<LabelRequirement>>,
    /// Each node name, and whether the node must have it or must not.
    names: Vec<(String, bool)>,
}

impl NodeSelector {
    pub fn parse(stated: &NodeSelectorTerms) -> Self {
        Self(stated.node_selector_terms.iter().map(Term::parse).collect())
    }

    pub fn matches(&self, node: &Node) -> bool {
        self.0.iter().any(|term| term.matches(node))
    }
}

impl Term {
    fn parse(stated: &StatedTerm) -> Self {
        let requirement = |stated: &Requirement| {
            let operator = match stated.operator.as_str() {
                "Gt" => LabelOperator::GreaterThan,
                "Lt" => LabelOperator::LessThan,
                name => LabelOperator::from_name(name)?,
            };
            LabelRequirement::new(&stated.key, operator, stated.values.clone()).ok()
        };
        Self {
            labels: stated.match_expressions.iter().map(requirement).collect(),
            names: stated.match_fields.iter().map(|field| (field.values.concat(), field.operator == "In")).collect(),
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
        let affinity = &spec.affinity.node_affinity;
        let weighted = |term: &Preference| (term.weight.into(), Term::parse(&term.preference));
        let preferred = affinity.preferred_during_scheduling_ignored_during_execution.iter().map(weighted).collect();
        let required = affinity.required_during_scheduling_ignored_during_execution.as_ref().map(NodeSelector::parse);
        Self { spec, required, preferred }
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
        let required = self.affinity.node_affinity.required_during_scheduling_ignored_during_execution.as_ref()?;
        let [term] = &required.node_selector_terms[..] else { return None };
        term.match_fields.iter().find(|field| field.operator == "In")?.values.first().map(String::as_str)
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
                NodeSelector::parse(&serde_json::from_value(json!({"nodeSelectorTerms": terms})).unwrap())
                    .matches(&node),
                expected,
                "{terms}"
            );
        }
    }
}

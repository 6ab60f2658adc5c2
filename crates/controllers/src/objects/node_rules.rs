//! Which nodes a pod or a volume accepts, and which it prefers.

use std::collections::BTreeSet;

use kelson_meta::{LabelOperator, LabelRequirement};

use super::{Node, PodSpec, Selector, Taint};

view! {
    #[derive(Eq, Hash)]
    pub struct Affinity: core::v1::Affinity {
        node_affinity: NodeAffinity,
        pub pod_affinity: PodAffinity,
        pub pod_anti_affinity: PodAffinity,
    }

    #[derive(Eq, Hash)]
    pub struct PodAffinity: core::v1::PodAffinity {
        pub required_during_scheduling_ignored_during_execution: Vec<PodAffinityTerm>,
        pub preferred_during_scheduling_ignored_during_execution: Vec<WeightedTerm>,
    }

    #[derive(Eq, Hash)]
    pub struct WeightedTerm: core::v1::WeightedPodAffinityTerm {
        pub weight: i32,
        pub pod_affinity_term: PodAffinityTerm,
    }

    /// The server has already merged `matchLabelKeys` and `mismatchLabelKeys` into the selector.
    #[derive(Eq, Hash)]
    pub struct PodAffinityTerm: core::v1::PodAffinityTerm {
        pub label_selector: Option<Selector>,
        pub namespaces: Vec<String>,
        pub namespace_selector: Option<Selector>,
        pub topology_key: String,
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
fits!(PodAffinity: kelson_types::core::v1::PodAntiAffinity {
    required_during_scheduling_ignored_during_execution, preferred_during_scheduling_ignored_during_execution
});

impl NodeSelectorTerms {
    pub fn only(node: &str) -> Self {
        let name = Requirement { key: "metadata.name".into(), operator: "In".into(), values: vec![node.into()] };
        Self { node_selector_terms: vec![StatedTerm { match_expressions: Vec::new(), match_fields: vec![name] }] }
    }

    /// What all of these select, given that each has one term.
    pub fn intersection<'a>(all: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let mut joint = StatedTerm::default();
        for term in all.flat_map(|selector| &selector.node_selector_terms) {
            let lists = [
                (&mut joint.match_expressions, &term.match_expressions),
                (&mut joint.match_fields, &term.match_fields),
            ];
            for (joint, own) in lists {
                let new: Vec<_> = own.iter().filter(|it| !joint.contains(it)).cloned().collect();
                joint.extend(new);
            }
        }
        (joint != StatedTerm::default()).then(|| Self { node_selector_terms: vec![joint] })
    }

    /// The values of which a selected node has one for this label, if every term lists some.
    pub fn values_of(&self, key: &str) -> Option<BTreeSet<&str>> {
        let mut values = BTreeSet::new();
        for term in &self.node_selector_terms {
            let listed = term.match_expressions.iter().find(|it| it.key == key && it.operator == "In")?;
            values.extend(listed.values.iter().map(String::as_str));
        }
        Some(values)
    }
}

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

    pub fn selects_all(&self) -> bool {
        self.spec.node_selector.is_empty() && self.required.is_none()
    }

    /// The only nodes that the required affinity allows, if every term names some.
    pub fn named_nodes(&self) -> Option<BTreeSet<&str>> {
        let mut allowed = BTreeSet::new();
        for term in &self.required.as_ref()?.0 {
            let mut names = term.names.iter().filter(|(_, wanted)| *wanted).map(|(name, _)| name.as_str());
            let first = names.next()?;
            allowed.extend(names.all(|name| name == first).then_some(first));
        }
        Some(allowed)
    }

    /// Whether the node has a taint that keeps the pod away.
    pub fn is_repelled_by(&self, node: &Node) -> bool {
        node.spec.taints.iter().any(|taint| taint.effect != "PreferNoSchedule" && !self.tolerates(taint))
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

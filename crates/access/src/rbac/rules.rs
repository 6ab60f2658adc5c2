//! What a rule allows, and whether some rules amount to at least another.

use kelson_catalog::Attributes;
use kelson_types::rbac::v1::PolicyRule;

/// The rules of a user who may do anything.
pub fn everything() -> [PolicyRule; 2] {
    let all = || vec!["*".to_owned()];
    [
        PolicyRule { verbs: all(), api_groups: all(), resources: all(), ..PolicyRule::default() },
        PolicyRule { verbs: all(), non_resource_urls: all(), ..PolicyRule::default() },
    ]
}

pub fn allows(rule: &PolicyRule, request: &Attributes) -> bool {
    if !lists(&rule.verbs, request.verb.as_str()) {
        return false;
    }
    if !request.is_resource() {
        return has_url(rule, &request.path);
    }
    lists(&rule.api_groups, &request.group)
        && has_resource(rule, &request.resource, &request.subresource)
        && has_name(rule, Some(&request.name))
}

fn lists(allowed: &[String], value: &str) -> bool {
    allowed.iter().any(|entry| entry == "*" || entry == value)
}

/// `*/scale` is that subresource of anything, but `pods/*` is no wildcard.
fn has_resource(rule: &PolicyRule, resource: &str, subresource: &str) -> bool {
    rule.resources.iter().any(|entry| match entry.split_once('/') {
        _ if entry == "*" => true,
        _ if subresource.is_empty() => entry == resource,
        Some((parent, child)) => (parent == "*" || parent == resource) && child == subresource,
        None => false,
    })
}

/// `None` stands for every name.
fn has_name(rule: &PolicyRule, name: Option<&String>) -> bool {
    rule.resource_names.is_empty() || name.is_some_and(|name| rule.resource_names.contains(name))
}

fn has_url(rule: &PolicyRule, path: &str) -> bool {
    let matches = |url: &String| url == path || url.ends_with('*') && path.starts_with(url.trim_end_matches('*'));
    rule.non_resource_urls.iter().any(matches)
}

/// How many comparisons one check may make. A rule grants the product of its lists, so a small one can name billions.
const MAX_COMPARISONS: usize = 2_000_000;

/// Describes the first right that `wanted` grants and `held` does not. Rules that are too large to check count as not
/// held.
pub fn first_unheld(held: &[PolicyRule], wanted: &[PolicyRule]) -> Option<String> {
    let mut budget = MAX_COMPARISONS;
    wanted.iter().find_map(|rule| unheld_in(held, rule, &mut budget).err())
}

/// Narrows the held rules list by list, so that a right is held only if a single rule grants all its parts.
fn unheld_in<'a>(held: &'a [PolicyRule], wanted: &PolicyRule, budget: &mut usize) -> Result<(), String> {
    let mut narrow = |rules: &[&'a PolicyRule], keep: &dyn Fn(&PolicyRule) -> bool| -> Result<Vec<_>, String> {
        let cost = 1 + rules.iter().map(|rule| size(rule)).sum::<usize>() / 8;
        *budget = budget.checked_sub(cost).ok_or("more rights than can be checked at once")?;
        Ok(rules.iter().copied().filter(|rule| keep(rule)).collect())
    };
    let held: Vec<_> = held.iter().collect();
    let names: Vec<_> =
        if wanted.resource_names.is_empty() { vec![None] } else { wanted.resource_names.iter().map(Some).collect() };
    for verb in &wanted.verbs {
        let held = narrow(&held, &|rule| lists(&rule.verbs, verb))?;
        for url in &wanted.non_resource_urls {
            if narrow(&held, &|rule| has_url(rule, url))?.is_empty() {
                return Err(format!("{verb} on the path {url:?}"));
            }
        }
        for group in &wanted.api_groups {
            let held = narrow(&held, &|rule| lists(&rule.api_groups, group))?;
            for entry in &wanted.resources {
                let (resource, subresource) =
                    entry.split_once('/').filter(|(_, sub)| !sub.is_empty()).unwrap_or((entry, ""));
                let held = narrow(&held, &|rule| has_resource(rule, resource, subresource))?;
                for name in &names {
                    if narrow(&held, &|rule| has_name(rule, *name))?.is_empty() {
                        let named = name.map(|name| format!(" named {name:?}")).unwrap_or_default();
                        return Err(format!("{verb} on {entry}{named} in API group {group:?}"));
                    }
                }
            }
        }
    }
    Ok(())
}

fn size(rule: &PolicyRule) -> usize {
    let PolicyRule { verbs, api_groups, resources, resource_names, non_resource_urls } = rule;
    [verbs, api_groups, resources, resource_names, non_resource_urls].into_iter().map(Vec::len).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rules as `verbs groups resources [names]` or `verbs urls`, separated by `;`.
    fn rules(text: &str) -> Vec<PolicyRule> {
        let rule = |text: &str| {
            let mut lists = text.split_whitespace().map(|list| list.split(',').map(str::to_owned).collect::<Vec<_>>());
            let [verbs, second, resources, resource_names] = [(); 4].map(|()| lists.next().unwrap_or_default());
            match resources.is_empty() {
                true => PolicyRule { verbs, non_resource_urls: second, ..PolicyRule::default() },
                false => PolicyRule { verbs, api_groups: second, resources, resource_names, ..PolicyRule::default() },
            }
        };
        text.split(';').map(rule).collect()
    }

    #[test]
    fn a_right_is_held_only_if_one_rule_grants_all_of_it() {
        let cases = [
            ("get apps a; list apps a", "get,list apps a", true),
            ("get apps a; list apps b", "get,list apps a,b", false),
            ("* * *", "get apps a/status x", true),
            ("* * *", "get /metrics", false),
            ("get,list,watch apps a", "* apps a", false),
            ("get apps a", "get * a", false),
            ("get apps a", "get apps a x", true),
            ("get apps a x", "get apps a", false),
            ("get apps a x,y", "get apps a y", true),
            ("get apps a", "get apps a/status", false),
            ("get apps */scale", "get apps a/scale,*/scale", true),
            ("get apps */scale", "get apps *", false),
            ("get apps a/*", "get apps a/log", false),
            ("get /a/*", "get /a/b,/a/b/*", true),
            ("get /a/*", "get /a", false),
            ("get /a/b", "get /a/*", false),
        ];
        for (held, wanted, is_held) in cases {
            assert_eq!(first_unheld(&rules(held), &rules(wanted)).is_none(), is_held, "{held} holds {wanted}");
        }
    }

    #[test]
    fn a_rule_with_too_many_combinations_is_refused() {
        let many = (0..200).map(|i| format!("x{i}")).collect::<Vec<_>>().join(",");
        let unheld = first_unheld(&rules("* * *"), &rules(&[many.as_str(); 4].join(" ")));
        assert!(unheld.unwrap().contains("more rights than can be checked"));
    }
}

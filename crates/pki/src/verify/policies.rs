//! Certificate policies (RFC 5280, 6.1). Any policy will do, so a path fails only if it requires one and has none.
//!
//! That needs only the deepest level of the RFC's tree, which is a set.

use std::collections::HashSet;

use x509_parser::asn1_rs::{Oid, oid};

use super::{Distrust, Link};

static ANY: Oid = oid!(2.5.29.32.0);

pub(super) fn check(path: &[&Link]) -> Result<(), Distrust> {
    let any = ANY.as_bytes();
    let mut expected = HashSet::from([any]);
    // For how many more certificates each of these is allowed.
    let (mut no_policy, mut mapping, mut any_policy) = (u32::MAX, u32::MAX, u32::MAX);
    // The root's own extensions do not count.
    for (index, link) in path.iter().enumerate().rev().skip(1) {
        let (extensions, is_leaf) = (&link.extensions, index == 0);
        let is_counted = is_leaf || !link.is_self_issued();
        let own: HashSet<_> = extensions.policies.iter().map(Oid::as_bytes).collect();
        let fits = |policy: &&[u8]| *policy != any && (expected.contains(policy) || expected.contains(any));
        let mut valid: HashSet<_> = own.iter().copied().filter(fits).collect();
        if own.contains(any) && (any_policy > 0 || !is_counted) {
            valid.extend(&expected);
        }
        if no_policy == 0 && valid.is_empty() {
            return Err(Distrust::PolicyNotMet);
        }

        expected = valid.clone();
        if !is_leaf {
            let pairs = extensions.policy_mappings.iter();
            let pairs = pairs.map(|it| (it.issuer_domain_policy.as_bytes(), it.subject_domain_policy.as_bytes()));
            for (from, to) in pairs.clone() {
                if from == any || to == any {
                    return Err(Distrust::PolicyNotMet);
                }
                expected.remove(from);
            }
            let mapped = pairs.filter(|(from, _)| mapping > 0 && (valid.contains(from) || valid.contains(any)));
            expected.extend(mapped.map(|(_, to)| to));
        }

        let next = |left: u32, limit: Option<u32>| left.saturating_sub(is_counted.into()).min(limit.unwrap_or(left));
        let constraints = extensions.policy_constraints.as_ref();
        no_policy = next(no_policy, constraints.and_then(|it| it.require_explicit_policy));
        mapping = next(mapping, constraints.and_then(|it| it.inhibit_policy_mapping));
        any_policy = next(any_policy, extensions.inhibit_any_policy);
    }
    if no_policy == 0 && expected.is_empty() { Err(Distrust::PolicyNotMet) } else { Ok(()) }
}

//! The order of API versions.

use std::cmp::Reverse;

/// Sorts stable versions ahead of betas and alphas, the highest of each first, and then all others by name.
pub fn maturity(version: &str) -> (u8, Reverse<(u64, u64)>, &str) {
    let numbered = version.strip_prefix('v').and_then(|rest| {
        let split = |(stage, word)| rest.split_once(word).map(|(major, minor)| (stage, major, minor));
        let (stage, major, minor) = [(1, "beta"), (2, "alpha")].into_iter().find_map(split).unwrap_or((0, rest, "0"));
        Some((stage, (major.parse().ok()?, minor.parse().ok()?)))
    });
    let (stage, numbers) = numbered.unwrap_or((3, (0, 0)));
    (stage, Reverse(numbers), version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_maturity() {
        let expected = ["v10", "v2", "v1", "v1beta10", "v1beta2", "v3alpha1", "old", "v1gamma1"];
        let mut versions = expected;
        versions.reverse();
        versions.sort_by_key(|version| maturity(version));
        assert_eq!(versions, expected);
    }
}

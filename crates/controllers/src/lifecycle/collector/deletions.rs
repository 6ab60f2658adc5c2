//! The objects whose deletion was seen. Once a kind is no longer served, nothing else can tell that an owner is gone.

use std::collections::HashMap;

/// So many are kept even if nothing seems to name them, as a dependent may have yet to reach its cache.
const RECENT: usize = 2048;

/// A UID never returns, so this cannot be stale.
#[derive(Default)]
pub struct Deletions {
    /// By UID, the number of deletions before it, and its kind.
    order: HashMap<String, (usize, String)>,
    count: usize,
    /// How many the last sweep kept.
    kept: usize,
}

impl Deletions {
    /// Now and then forgets the old ones that no longer have dependents.
    pub fn insert(&mut self, uid: &str, kind: String, has_dependents: impl Fn(&str) -> bool) {
        if self.order.len() >= 2 * self.kept.max(RECENT) {
            self.order.retain(|uid, (before, _)| self.count - *before <= RECENT || has_dependents(uid));
            self.kept = self.order.len();
        }
        self.order.insert(uid.to_owned(), (self.count, kind));
        self.count += 1;
    }

    pub fn kind_of(&self, uid: &str) -> Option<&str> {
        self.order.get(uid).map(|(_, kind)| kind.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deletion_is_remembered_while_it_is_recent_or_has_dependents() {
        let mut deletions = Deletions::default();
        for number in 0..10 * RECENT {
            deletions.insert(&number.to_string(), "Pod".into(), |uid| uid == "0");
            assert_eq!(
                [0, number.saturating_sub(RECENT)].map(|it| deletions.kind_of(&it.to_string())),
                [Some("Pod"); 2]
            );
            assert!(deletions.order.len() <= 2 * RECENT + 2);
        }
        assert_eq!(deletions.kind_of("1"), None);
    }
}

//! The value of `--controllers`.

use std::{collections::BTreeSet, str::FromStr};

/// Which controllers run: `all`, `none`, or a list such as `endpointslice,namespace` or `all,-deployment`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection(BTreeSet<&'static str>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnknownController {
    #[error("no controller is named {0:?}; use all, none, or some of: {names}", names = Selection::all().names().join(", "))]
    Name(String),
    #[error("{0:?} removes a controller from nothing; write all,{0}")]
    NothingToRemove(String),
}

impl Selection {
    pub fn all() -> Self {
        Self(crate::specs().map(|spec| spec.name).collect())
    }

    pub fn none() -> Self {
        Self(BTreeSet::new())
    }

    pub fn includes(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.0.iter().copied().collect()
    }
}

impl Default for Selection {
    fn default() -> Self {
        Self::all()
    }
}

impl FromStr for Selection {
    type Err = UnknownController;

    fn from_str(list: &str) -> Result<Self, Self::Err> {
        if list == "none" {
            return Ok(Self::none());
        }
        let all = Self::all().0;
        let known = |name: &str| {
            let found = all.iter().find(|known| spelling(known) == spelling(name));
            found.copied().ok_or_else(|| UnknownController::Name(name.to_owned()))
        };
        let (removals, additions): (Vec<_>, Vec<_>) =
            list.split(',').map(str::trim).partition(|word| word.starts_with('-'));
        let mut chosen = BTreeSet::new();
        for word in additions {
            match word {
                "all" | "*" => chosen.extend(&all),
                name => chosen.extend([known(name)?]),
            }
        }
        if chosen.is_empty() {
            return Err(UnknownController::NothingToRemove(list.to_owned()));
        }
        for word in removals {
            chosen.remove(known(word.trim_start_matches('-'))?);
        }
        Ok(Self(chosen))
    }
}

/// Kubernetes calls one controller both `garbagecollector` and `garbage-collector-controller`.
fn spelling(name: &str) -> String {
    match name.strip_suffix("-controller").unwrap_or(name).replace('-', "").as_str() {
        "horizontalpodautoscaling" => "horizontalpodautoscaler".into(),
        "attachdetach" => "persistentvolumeattachdetach".into(),
        other => other.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_add_and_remove_known_names() {
        let all = crate::specs().count();
        let cases = [
            ("all", Ok(all)),
            ("*", Ok(all)),
            ("none", Ok(0)),
            ("serviceaccount", Ok(1)),
            ("garbage-collector-controller,garbagecollector", Ok(1)),
            ("horizontalpodautoscaling,horizontal-pod-autoscaler-controller,attachdetach", Ok(2)),
            ("all,-serviceaccount", Ok(all - 1)),
            ("-serviceaccount, all", Ok(all - 1)),
            ("-serviceaccount", Err(UnknownController::NothingToRemove("-serviceaccount".into()))),
            ("all,-typo", Err(UnknownController::Name("typo".into()))),
            ("none,serviceaccount", Err(UnknownController::Name("none".into()))),
            ("", Err(UnknownController::Name(String::new()))),
        ];
        for (list, expected) in cases {
            assert_eq!(list.parse().map(|chosen: Selection| chosen.names().len()), expected, "{list}");
        }
    }
}

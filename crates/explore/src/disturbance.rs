//! One thing that goes wrong in a run, and the ID by which `--replay` names it.

use std::fmt;
use std::str::FromStr;

use crate::{Actor, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// The operator's write is stored, and the operator is killed before it has the answer.
    Kill,
    /// The operator's write is refused with 500.
    Fail,
    /// The operator's write is stored, and answered with an error.
    LostAnswer,
    /// The operator is down during a write of the scenario.
    Away,
    /// The operator is down from a deletion until the scenario has made the object again.
    AwayUntilRemade,
    /// The operator's watches are closed during a write of the scenario, and can be resumed.
    CutWatch,
    /// The same, but the history has been compacted since, so resuming gets 410.
    ExpiredWatch,
    /// The operator restarts at the end, and first sees the state just before a write of the scenario.
    StaleBefore,
    /// The same, with the state just after it.
    StaleAfter,
    /// The same, with the state just before a write of its own.
    StaleOwn,
}

const NAMES: [(Class, &str); 10] = [
    (Class::Kill, "kill"),
    (Class::Fail, "fail"),
    (Class::LostAnswer, "lost-answer"),
    (Class::Away, "away"),
    (Class::AwayUntilRemade, "away-until-remade"),
    (Class::CutWatch, "cut-watch"),
    (Class::ExpiredWatch, "expired-watch"),
    (Class::StaleBefore, "stale-before"),
    (Class::StaleAfter, "stale-after"),
    (Class::StaleOwn, "stale-own"),
];

impl Class {
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|it| it.0 == self).map_or("", |it| it.1)
    }

    /// Whose write sets it off.
    pub fn actor(self) -> Actor {
        match self {
            Self::Kill | Self::Fail | Self::LostAnswer | Self::StaleOwn => Actor::Operator,
            _ => Actor::Scenario,
        }
    }

    /// It then counts only the writes that changed something. The others must act before that is known.
    pub fn follows_the_write(self) -> bool {
        matches!(self, Self::Kill | Self::LostAnswer) || self.is_stale()
    }

    pub fn is_stale(self) -> bool {
        matches!(self, Self::StaleBefore | Self::StaleAfter | Self::StaleOwn)
    }

    pub(crate) fn describe(self, write: &str) -> String {
        match self {
            Self::Kill => format!("the operator was killed after its write `{write}`, and restarted"),
            Self::Fail => format!("the operator's write `{write}` failed once with 500"),
            Self::LostAnswer => format!("the operator's write `{write}` was stored, but its answer was lost"),
            Self::Away => format!("the operator was away during the scenario's `{write}`"),
            Self::AwayUntilRemade => {
                format!("the operator was away from the scenario's `{write}` until that was made again")
            }
            Self::CutWatch => format!("the operator's watches were cut during the scenario's `{write}`"),
            Self::ExpiredWatch => {
                format!("the operator's watches were cut during the scenario's `{write}`, and had expired (410)")
            }
            Self::StaleBefore => {
                format!("the operator restarted, and first saw the stale state before the scenario's `{write}`")
            }
            Self::StaleOwn => format!("the operator restarted, and first saw the stale state before its own `{write}`"),
            Self::StaleAfter => {
                format!("the operator restarted, and first saw the stale state after the scenario's `{write}`")
            }
        }
    }
}

/// Some writes. Counting within them keeps its meaning when unrelated writes change places.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub verb: String,
    pub resource: String,
    /// The namespace and the name, unless they vary or are not in the request's path.
    pub object: Option<(String, String)>,
}

impl Target {
    pub fn matches(&self, request: &Request) -> bool {
        let is_same = |(namespace, name): &(String, String)| *namespace == request.namespace && *name == request.name;
        self.verb == request.verb && self.resource == request.resource && self.object.as_ref().is_none_or(is_same)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Disturbance {
    pub class: Class,
    pub target: Target,
    /// Which of the target's writes, from 1.
    pub nth: usize,
}

impl Disturbance {
    pub fn description(&self) -> String {
        let Target { verb, resource, object } = &self.target;
        let object = object.as_ref().map(|(namespace, name)| format!(" {namespace}/{name}").replace(" /", " "));
        self.class.describe(&format!("{verb} {resource}{}", object.unwrap_or_default()))
    }
}

impl fmt::Display for Disturbance {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Target { verb, resource, object } = &self.target;
        write!(formatter, "{}:{}:{verb}:{resource}", self.class.name(), self.nth)?;
        object.as_ref().map_or(Ok(()), |(namespace, name)| write!(formatter, ":{namespace}/{name}"))
    }
}

impl FromStr for Disturbance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let mut parts = text.splitn(5, ':');
            let class = parts.next().and_then(|name| NAMES.iter().find(|it| it.1 == name))?.0;
            let nth = parts.next()?.parse().ok().filter(|&nth| nth > 0)?;
            let (verb, resource) = (parts.next()?.to_owned(), parts.next()?.to_owned());
            let object = match parts.next() {
                Some(object) => Some(object.split_once('/').map(|(namespace, name)| (namespace.into(), name.into()))?),
                None => None,
            };
            Some(Self { class, target: Target { verb, resource, object }, nth })
        };
        parse().ok_or("must be an ID that a report gave, such as kill:1:create:configmaps")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_names_one_disturbance() {
        for id in
            ["kill:1:create:configmaps", "away:2:patch:w.x.io/status:default/a", "fail:1:update:clusterroles:/a:b"]
        {
            assert_eq!(id.parse::<Disturbance>().unwrap().to_string(), id);
        }
        for id in ["", "kill", "kill:0:create:c", "burn:1:create:c", "kill:1:create", "kill:1:patch:c:name"] {
            assert!(id.parse::<Disturbance>().is_err(), "{id}");
        }
    }
}

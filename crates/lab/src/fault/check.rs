//! Refusing a rule that could never do what it says, and filling in its defaults.

use std::time::Duration;

use kelson_catalog::{Catalog, Revision};
use kelson_meta::names;

use super::{Effect, Fault, WRITES};
use crate::find_resource;

const READS: [&str; 3] = ["get", "list", "watch"];
const LONGEST_DELAY: Duration = Duration::from_secs(60 * 60);
const MAX_TEXT_BYTES: usize = 1024;

fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

impl Fault {
    /// `current` is the cluster's revision.
    pub(super) fn checked(mut self, current: Revision) -> Result<Self, String> {
        self.effect = self.effect.or(self.status.map(|_| Effect::Fail));
        self.check_matchers()?;
        self.check_schedule()?;
        self.check_effect(current)?;
        self.times = self.times.or((self.nth.is_some() || self.effect == Some(Effect::Freeze)).then_some(1));
        self.seed = self.seed.or(self.probability.map(|_| 0));
        match self.effect {
            Some(Effect::Fail) => self.status = self.status.or(Some(500)),
            Some(Effect::LostAnswer) => self.status = self.status.or(Some(504)),
            Some(Effect::StaleList) => self.revision = self.revision.or(Some(current.0)),
            _ => {}
        }
        Ok(self)
    }

    fn check_matchers(&self) -> Result<(), String> {
        let all = [&READS[..], &WRITES].concat();
        let (possible, what): (&[&str], _) = match self.effect {
            None | Some(Effect::Fail) => (&all, "a rule"),
            Some(Effect::LostAnswer | Effect::Freeze) => (&WRITES, "a rule that acts on a stored write"),
            Some(Effect::HoldWatch | Effect::CutWatch | Effect::ExpireWatch) => (&["watch"], "a rule for watches"),
            Some(Effect::StaleList) => (&["list", "watch"], "a rule for stale lists"),
        };
        if let Some(verb) = self.verbs.iter().find(|verb| !possible.contains(&verb.as_str())) {
            return Err(format!("{what} cannot match the verb {verb:?}, only {}", possible.join(", ")));
        }
        let texts =
            [("resource", &self.resource), ("name", &self.name), ("user", &self.user), ("reason", &self.reason)];
        for (field, text) in texts.into_iter().chain([("namespace", &self.namespace)]) {
            let fits = text.as_ref().is_none_or(|text| (1..=MAX_TEXT_BYTES).contains(&text.len()) && text != "*");
            require(fits, format!("the {field} must have 1 to {MAX_TEXT_BYTES} bytes, and is no pattern"))?;
        }
        if let Some(namespace) = &self.namespace {
            names::dns_label(namespace).map_err(|why| format!("the namespace {namespace:?} is invalid: {why}"))?;
        }
        for (field, text) in [("name", &self.name), ("subresource", &self.subresource)] {
            if let Some(text) = text.as_ref().filter(|text| !text.is_empty()) {
                names::path_segment(text).map_err(|why| format!("the {field} {text:?} {why}"))?;
            }
        }
        Ok(())
    }

    fn check_schedule(&self) -> Result<(), String> {
        require(self.nth != Some(0), "nth counts from 1")?;
        require(self.times != Some(0), "times must be at least 1")?;
        require(self.probability.is_none_or(|it| (0.0..=1.0).contains(&it)), "the probability must be from 0 to 1")?;
        require(self.seed.is_none() || self.probability.is_some(), "a seed needs a probability")?;
        let is_sensible = |delay: Duration| !delay.is_zero() && delay <= LONGEST_DELAY;
        require(self.delay.is_none_or(is_sensible), "the delay must be above zero, and at most 1h")
    }

    fn check_effect(&self, current: Revision) -> Result<(), String> {
        use Effect::{Fail, Freeze, HoldWatch, LostAnswer, StaleList};
        let is = |effects: &[Effect]| self.effect.is_some_and(|effect| effects.contains(&effect));
        require(
            self.effect.is_some() || self.delay.is_some(),
            "the rule does nothing: give it a status, a delay or an effect",
        )?;
        require(
            self.delay.is_none() || self.effect.is_none() || is(&[Fail, LostAnswer, HoldWatch]),
            "a delay goes only with a status, a lost answer or a held watch",
        )?;
        require(
            (self.status.is_none() && self.reason.is_none()) || is(&[Fail, LostAnswer]),
            "a status and a reason go only with a failure or a lost answer",
        )?;
        require(self.status.is_none_or(|code| (400..600).contains(&code)), "the status must be from 400 to 599")?;
        require(
            !self.only_changes || is(&[LostAnswer, Freeze]),
            "only a lost answer or a freeze can wait for a change",
        )?;
        require(self.user.is_some() || !is(&[Freeze]), "a freeze needs a user")?;
        require(self.revision.is_none() || is(&[StaleList]), "a revision goes only with a stale list")?;
        let has_been = self.revision.is_none_or(|revision| (1..=current.0).contains(&revision));
        require(has_been, format!("the revision must be from 1 to the current one, which is {current}"))
    }

    /// Spells the resource as requests do, so that a typing mistake is an error and not a rule that never fires.
    pub(super) fn resolved(mut self, catalog: &Catalog) -> Result<Self, String> {
        let Some(mut typed) = self.resource.take() else { return Ok(self) };
        if let Some(slash) = typed.find('/') {
            require(self.subresource.is_none(), "the subresource is given twice")?;
            self.subresource = Some(typed.split_off(slash)[1..].to_owned());
        }
        let Some(resource) = find_resource(catalog, &typed) else {
            // A custom resource may be defined later, and an aggregated one is in no catalog.
            let is_built_in = |group| catalog.resources().iter().any(|it| it.name.group == group && !it.form.is_custom);
            let may_come = names::dns_subdomain(&typed).is_ok()
                && typed.split_once('.').is_some_and(|(_, group)| group.contains('.') && !is_built_in(group));
            require(
                may_come,
                format!("the cluster has no resource {typed:?}; name one that is yet to come as PLURAL.GROUP"),
            )?;
            return Ok(Self { resource: Some(typed), ..self });
        };
        if let Some(subresource) = self.subresource.as_ref().filter(|it| !it.is_empty()) {
            let mut versions = catalog.versions(&resource.name.group, &resource.name.resource);
            let exists = versions.any(|version| version.subresource(subresource).is_some());
            require(exists, format!("{} have no subresource {subresource:?}", resource.name))?;
        }
        let is_inside = resource.namespaced || resource.is("", "namespaces");
        require(self.namespace.is_none() || is_inside, format!("{} are in no namespace", resource.name))?;
        // A bare plural stands for that resource in every group, as both groups of Events need.
        let spelled = if typed == resource.name.resource { typed } else { resource.name.to_string() };
        Ok(Self { resource: Some(spelled), ..self })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_that_cannot_work_is_refused_with_the_cause() {
        let cases = [
            (json!({}), "does nothing"),
            (json!({"status": 200}), "from 400 to 599"),
            (json!({"status": 500, "verbs": ["apply"]}), "the verb \"apply\""),
            (json!({"effect": "lostAnswer", "verbs": ["get"]}), "only create, update"),
            (json!({"effect": "cutWatch", "verbs": ["list"]}), "only watch"),
            (json!({"effect": "cutWatch", "status": 500}), "go only with a failure"),
            (json!({"effect": "cutWatch", "delay": "1s"}), "a delay goes only"),
            (json!({"effect": "freeze"}), "needs a user"),
            (json!({"effect": "staleList", "revision": 11}), "which is 10"),
            (json!({"status": 500, "revision": 1}), "only with a stale list"),
            (json!({"status": 500, "onlyChanges": true}), "wait for a change"),
            (json!({"status": 500, "nth": 0}), "counts from 1"),
            (json!({"status": 500, "times": 0}), "at least 1"),
            (json!({"status": 500, "probability": 50}), "from 0 to 1"),
            (json!({"status": 500, "seed": 1}), "needs a probability"),
            (json!({"status": 500, "user": ""}), "the user must have"),
            (json!({"status": 500, "name": "*"}), "no pattern"),
            (json!({"status": 500, "name": "a/b"}), "the name \"a/b\""),
            (json!({"status": 500, "namespace": "Shop"}), "the namespace \"Shop\""),
            (json!({"delay": "2h"}), "at most 1h"),
            (json!({"delay": "-1s"}), "not a duration"),
            (json!({"status": 500, "verb": "get"}), "unknown field `verb`"),
        ];
        for (rule, expected) in cases {
            let fault = serde_json::from_value::<Fault>(rule.clone()).map_err(|error| error.to_string());
            let error = fault.and_then(|fault| fault.checked(Revision(10))).unwrap_err();
            assert!(error.contains(expected), "{rule}: {error}");
        }
    }

    #[test]
    fn defaults_are_filled_in() {
        let cases = [
            (json!({"status": 409, "nth": 3}), json!({"effect": "fail", "status": 409, "nth": 3, "times": 1})),
            (json!({"effect": "lostAnswer"}), json!({"effect": "lostAnswer", "status": 504})),
            (json!({"effect": "staleList"}), json!({"effect": "staleList", "revision": 10})),
            (json!({"delay": "90s", "probability": 0.5}), json!({"delay": "1m30s", "probability": 0.5, "seed": 0})),
        ];
        for (given, expected) in cases {
            let fault = serde_json::from_value::<Fault>(given).unwrap().checked(Revision(10)).unwrap();
            assert_eq!(json!(fault), expected);
        }
    }
}

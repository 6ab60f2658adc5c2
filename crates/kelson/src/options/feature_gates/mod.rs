//! `--feature-gates`.

mod classes;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use kelson_table::{Gate, Profile, Stage, Version, gates};

use self::classes::{Class, Effect, class_of, judge};
use super::parse_bool;

/// Refuses the settings that kelson cannot honour, and returns a notice for each that it need not.
pub(super) fn resolve(version: Version, settings: &[String], is_asked_for: bool) -> Result<(Profile, Vec<String>)> {
    let mut named =
        settings.iter().filter(|it| !it.trim().is_empty()).map(|it| parse(it)).collect::<Result<Named>>()?;
    let whole_stages = [("AllAlpha", Stage::Alpha), ("AllBeta", Stage::Beta)]
        .map(|(name, stage)| Some((name, stage, named.remove(name)?)));
    let mut resolver = Resolver { version, named: &named, profile: Profile::of(version), notices: Vec::new() };
    named.iter().try_for_each(|(name, wanted)| resolver.set(name, *wanted))?;
    whole_stages.into_iter().flatten().try_for_each(|(name, stage, wanted)| resolver.set_all(name, stage, wanted))?;
    resolver.check_needs(is_asked_for)?;
    Ok((resolver.profile, resolver.notices))
}

/// The last value that was given for each name.
type Named<'a> = BTreeMap<&'a str, bool>;

fn parse(setting: &str) -> Result<(&str, bool)> {
    let parsed = setting.split_once('=').and_then(|(name, value)| Some((name.trim(), parse_bool(value).ok()?)));
    let (name, wanted) =
        parsed.with_context(|| format!("--feature-gates: write {setting:?} as NAME=true or NAME=false"))?;
    Ok((name.strip_prefix("kube:").unwrap_or(name), wanted))
}

struct Resolver<'a> {
    version: Version,
    named: &'a Named<'a>,
    profile: Profile,
    notices: Vec<String>,
}

impl Resolver<'_> {
    fn set(&mut self, name: &str, wanted: bool) -> Result<()> {
        let version = self.version;
        let gate = Gate::named(name).with_context(|| {
            format!("--feature-gates: Kubernetes {version} has no gate called {}", name.escape_debug())
        })?;
        let effect = judge(version, gate, wanted).map_err(|why| {
            let obeying = Version::all().filter(|other| matches!(judge(*other, gate, wanted), Ok(Effect::Obeyed)));
            let nearest = obeying.min_by_key(|other| other.minor().abs_diff(version.minor()));
            let way_out = nearest.map(|other| format!("; --kubernetes-version={other} takes it")).unwrap_or_default();
            let is_known = gates(version).any(|state| state.gate == gate);
            let only =
                if is_known { format!("supports only {gate}={}", !wanted) } else { format!("cannot set {gate}") };
            anyhow::anyhow!("--feature-gates: kelson {only}: {why}{way_out}")
        })?;
        if let Effect::Noted(why) | Effect::Kept(why) = &effect {
            self.notices.push(format!("the feature gate {gate} has no effect: {why}"));
        }
        if !matches!(effect, Effect::Kept(_)) {
            self.profile = self.profile.with(gate, wanted);
        }
        Ok(())
    }

    /// Switches the gates of one stage that are not named.
    fn set_all(&mut self, name: &str, stage: Stage, wanted: bool) -> Result<()> {
        let (mut refused, mut has_internal) = (Vec::new(), false);
        let others = gates(self.version).filter(|state| !self.named.contains_key(state.gate.name()));
        for state in others.filter(|it| it.stage() == stage && !it.is_locked() && it.is_on_by_default() != wanted) {
            match judge(self.version, state.gate, wanted) {
                Ok(effect) => {
                    has_internal |= !matches!(effect, Effect::Obeyed);
                    self.profile = self.profile.with(state.gate, wanted);
                }
                Err(_) => refused.push(state.gate.name()),
            }
        }
        if !refused.is_empty() {
            let refused = refused.join(", ");
            ensure!(
                !wanted,
                "--feature-gates: {name}=true covers gates that kelson cannot turn on; set each to false: {refused}"
            );
            self.notices.push(format!("{name}=false leaves on the gates that kelson cannot turn off: {refused}"));
        }
        if has_internal {
            self.notices.push(format!("{name} has no effect on other programs' gates, or on kube-apiserver's insides"));
        }
        Ok(())
    }

    /// As kube-apiserver does. But a command line that names no version may be from the time of the oldest, which
    /// checks nothing, so what it could turn off then takes along what has come to need it.
    fn check_needs(&mut self, is_asked_for: bool) -> Result<()> {
        while let Some((gate, needed)) = self.unmet_need() {
            let could_be_off = gates(Version::OLDEST).any(|state| {
                state.gate == needed && (!state.is_on_by_default() || class_of(needed) == Some(Class::Internal))
            });
            let may_follow = !self.named.contains_key(gate.name()) && judge(self.version, gate, false).is_ok();
            if is_asked_for || !could_be_off || !may_follow {
                bail!("--feature-gates: {gate} is on, but it needs {needed}, which is off: give both the same value");
            }
            self.notices.push(format!("the feature gate {gate} is off too, as it needs {needed}"));
            self.profile = self.profile.with(gate, false);
        }
        Ok(())
    }

    fn unmet_need(&self) -> Option<(Gate, Gate)> {
        let mut on = gates(self.version).filter(|state| self.profile.is_on(state.gate));
        on.find_map(|state| Some((state.gate, state.needs().find(|needed| !self.profile.is_on(*needed))?)))
    }
}

#[cfg(test)]
mod tests;

//! What kelson does about each gate. `classes.txt` says so, and is kept by hand.

use kelson_table::{Gate, Profile, Stage, Version, gates};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Obeyed,
    ObeyedOnceStable,
    Internal,
    Alpha,
    Missing(&'static str),
    Refused(&'static str),
}

const NEEDS_API: &str = "it needs an alpha or beta API version";

/// Each name in the file, with the class that it stands under.
pub(super) fn listed() -> impl Iterator<Item = (&'static str, Option<Class>)> {
    let mut class = None;
    include_str!("classes.txt").lines().filter(|line| !line.starts_with('#')).flat_map(move |line| {
        let names = line.strip_prefix('\t');
        if names.is_none() {
            class = match line.split_once(": ").unwrap_or((line, "")) {
                ("obeyed", _) => Some(Class::Obeyed),
                ("obeyed once stable", _) => Some(Class::ObeyedOnceStable),
                ("internal", _) => Some(Class::Internal),
                ("alpha", _) => Some(Class::Alpha),
                ("missing", reason) => Some(Class::Missing(reason)),
                ("refused", reason) => Some(Class::Refused(reason)),
                _ => None,
            };
        }
        names.unwrap_or_default().split_whitespace().map(move |name| (name, class))
    })
}

pub(super) fn class_of(gate: Gate) -> Option<Class> {
    listed().find(|(name, _)| *name == gate.name())?.1
}

/// What becomes of a setting that is not refused.
pub(super) enum Effect {
    Obeyed,
    /// It has no effect, for this reason. It still counts for the gates that need it.
    Noted(String),
    /// The gate keeps its value, for this reason.
    Kept(String),
}

/// The error is the reason for a refusal.
pub(super) fn judge(version: Version, gate: Gate, wanted: bool) -> Result<Effect, String> {
    let state_in = |version| gates(version).find(|state| state.gate == gate);
    let (class, is_default) = (class_of(gate), Profile::of(version).is_on(gate) == wanted);
    let internal = || "it belongs to another program, or tunes kube-apiserver's insides".to_owned();
    let Some(state) = state_in(version) else {
        let gone = format!("Kubernetes {version} no longer has that gate");
        return match Version::all().any(|earlier| earlier < version && state_in(earlier).is_some()) {
            true if is_default || class == Some(Class::Internal) => Ok(Effect::Kept(gone)),
            true => Err(gone),
            false => Err(format!("Kubernetes {version} does not have that gate yet")),
        };
    };
    match class {
        Some(Class::Missing(reason)) if is_default && wanted => Ok(Effect::Noted(reason.into())),
        _ if is_default => Ok(Effect::Obeyed),
        Some(Class::Internal) if state.is_locked() => Ok(Effect::Kept(internal())),
        Some(Class::Internal) => Ok(Effect::Noted(internal())),
        _ if state.is_locked() => Err(format!("it is locked in Kubernetes {version}")),
        _ if state.stage() == Stage::Alpha => Err(format!("it is alpha in Kubernetes {version}, and changes the API")),
        Some(Class::Obeyed) => Ok(Effect::Obeyed),
        Some(Class::ObeyedOnceStable) if state.stage() == Stage::Stable => Ok(Effect::Obeyed),
        Some(Class::ObeyedOnceStable) => Err(format!("in Kubernetes {version} {NEEDS_API}")),
        Some(Class::Missing(_)) if !wanted => Ok(Effect::Obeyed),
        Some(Class::Missing(reason) | Class::Refused(reason)) => Err(reason.into()),
        Some(Class::Alpha) | None => Err("kelson cannot switch it".into()),
    }
}

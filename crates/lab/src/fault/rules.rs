//! One cluster's rules, and which of them fire.

use std::sync::atomic::{AtomicBool, Ordering};

use kelson_catalog::{Catalog, Revision};
use kelson_clock::{Rng, real};
use kelson_meta::ApiError;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::valve::Setting;
use super::{Effect, Fault, Hold, Rule, Subject, Valve, WatchEnd, status};

const MAX_RULES: usize = 1000;

pub struct Faults {
    state: Mutex<State>,
    /// Spares requests the lock while there are no rules.
    has_rules: AtomicBool,
    stopping: CancellationToken,
}

#[derive(Default)]
struct State {
    rules: Vec<Active>,
    last_id: u64,
    /// Oldest first. Those that have ended are swept out when the list is full.
    watches: Vec<(Subject, watch::Sender<Setting>)>,
}

struct Active {
    rule: Rule,
    rng: Rng,
    has_fired: CancellationToken,
    removed: CancellationToken,
}

/// What is to happen to a request.
#[derive(Debug, Default)]
pub struct Verdict {
    /// The last rule that fired.
    pub rule: Option<u64>,
    /// These come first.
    pub holds: Vec<Hold>,
    pub outcome: Option<Outcome>,
}

#[derive(Debug)]
pub enum Outcome {
    Fail(ApiError),
    /// The request is given up for lost. The error is for a client that still waits when the holds are over.
    Withhold(ApiError),
    Stale(Revision),
}

impl Faults {
    /// Every wait ends when `stopping` is cancelled.
    pub fn new(stopping: CancellationToken) -> Self {
        Self { state: Mutex::default(), has_rules: AtomicBool::new(false), stopping }
    }

    /// A rule for watches fires at once on those that are open. `current` is the cluster's revision.
    pub fn add(&self, fault: Fault, catalog: &Catalog, current: Revision) -> Result<Rule, ApiError> {
        let fault = fault.resolved(catalog).and_then(|fault| fault.checked(current)).map_err(ApiError::bad_request)?;
        let state = &mut *self.state.lock();
        if state.rules.len() >= MAX_RULES {
            return Err(ApiError::bad_request(format!("a cluster holds at most {MAX_RULES} rules; clear some")));
        }
        state.last_id += 1;
        let mut active = Active {
            rng: Rng::with_seed(fault.seed.unwrap_or_default()),
            rule: Rule { id: state.last_id, matched: 0, fired: 0, fault },
            has_fired: CancellationToken::new(),
            removed: self.stopping.child_token(),
        };
        for (subject, setting) in state.watches.iter().filter(|(_, setting)| !setting.is_closed()) {
            setting.send_if_modified(|setting| active.disturb_watch(subject, setting));
        }
        let rule = active.rule.clone();
        state.rules.push(active);
        self.has_rules.store(true, Ordering::Release);
        Ok(rule)
    }

    pub fn list(&self) -> Vec<Rule> {
        self.state.lock().rules.iter().map(|active| active.rule.clone()).collect()
    }

    /// Removes one rule or all, lets go of what they hold, and returns them.
    pub fn clear(&self, id: Option<u64>) -> Vec<Rule> {
        let rules = &mut self.state.lock().rules;
        let removed = rules.extract_if(.., |active| id.is_none_or(|id| id == active.rule.id));
        let removed = removed.inspect(|active| active.removed.cancel()).map(|active| active.rule).collect();
        self.has_rules.store(!rules.is_empty(), Ordering::Release);
        removed
    }

    /// Resolves to true once the rule has fired, or to false if it is gone before that.
    pub fn fired(&self, id: u64) -> impl Future<Output = bool> + Send + use<> {
        let rules = &self.state.lock().rules;
        let tokens = rules.iter().find(|it| it.rule.id == id).map(|it| (it.has_fired.clone(), it.removed.clone()));
        async move {
            let Some((has_fired, removed)) = tokens else { return false };
            removed.run_until_cancelled(has_fired.cancelled()).await;
            has_fired.is_cancelled()
        }
    }

    pub fn has_rules(&self) -> bool {
        self.has_rules.load(Ordering::Acquire)
    }

    /// Judges a request that is about to be carried out.
    pub fn before(&self, subject: &Subject, allows_stale: bool) -> Verdict {
        let rules = &mut self.state.lock().rules;
        if let Some(freeze) = rules.iter().find(|active| active.has_frozen(subject)) {
            let mut verdict = Verdict::default();
            freeze.pronounce(subject, &mut verdict);
            return verdict;
        }
        judge(rules, subject, |fault| match fault.effect {
            None | Some(Effect::Fail) => true,
            Some(Effect::StaleList) => allows_stale,
            _ => false,
        })
    }

    /// Judges the answer to a write that has succeeded.
    pub fn after_write(&self, subject: &Subject, has_changed: bool) -> Verdict {
        judge(&mut self.state.lock().rules, subject, |fault| {
            matches!(fault.effect, Some(Effect::LostAnswer | Effect::Freeze)) && (has_changed || !fault.only_changes)
        })
    }

    /// Puts a new watch under the rules that there are, and under later ones. Also returns the last rule that fired.
    pub fn open_watch(&self, subject: Subject) -> (Valve, Option<u64>) {
        let (state, mut setting) = (&mut *self.state.lock(), Setting::default());
        let rules = state.rules.iter_mut();
        let fired = rules.filter_map(|it| it.disturb_watch(&subject, &mut setting).then_some(it.rule.id)).last();
        if state.watches.len() == state.watches.capacity() {
            state.watches.retain(|(_, setting)| !setting.is_closed());
            state.watches.reserve(state.watches.len());
        }
        let (sender, receiver) = watch::channel(setting);
        state.watches.push((subject, sender));
        (Valve(receiver), fired)
    }
}

/// Every rule counts the request. Delays run side by side, and of the other rules the oldest that is due has its way.
fn judge(rules: &mut [Active], subject: &Subject, is_for_now: impl Fn(&Fault) -> bool) -> Verdict {
    let mut verdict = Verdict::default();
    for active in rules.iter_mut().filter(|active| is_for_now(&active.rule.fault)) {
        let may_fire = verdict.outcome.is_none() || active.rule.fault.effect.is_none();
        if active.fires_on(subject, may_fire) {
            active.pronounce(subject, &mut verdict);
        }
    }
    verdict
}

impl Active {
    fn fires_on(&mut self, subject: &Subject, may_fire: bool) -> bool {
        let Rule { fault, matched, fired, .. } = &mut self.rule;
        if !fault.matches(subject) {
            return false;
        }
        *matched += 1;
        // One draw for each match, so that a seed picks the same requests whatever other rules do.
        let is_drawn = fault.probability.is_none_or(|chance| self.rng.f64() < chance);
        let is_due = *matched >= fault.nth.unwrap_or(1) && fault.times.is_none_or(|times| *fired < times);
        let fires = may_fire && is_drawn && is_due;
        if fires {
            *fired += 1;
            self.has_fired.cancel();
        }
        fires
    }

    fn has_frozen(&self, subject: &Subject) -> bool {
        let Rule { fault, fired, .. } = &self.rule;
        fault.effect == Some(Effect::Freeze) && *fired > 0 && fault.user.as_ref().is_some_and(|it| subject.is_by(it))
    }

    fn hold(&self) -> Hold {
        Hold { removed: self.removed.clone(), until: self.rule.fault.delay.map(|delay| real::now() + delay) }
    }

    fn pronounce(&self, subject: &Subject, verdict: &mut Verdict) {
        let Rule { id, fault, .. } = &self.rule;
        verdict.rule = Some(*id);
        if fault.delay.is_some() || fault.effect == Some(Effect::Freeze) {
            verdict.holds.push(self.hold());
        }
        verdict.outcome = Some(match fault.effect {
            Some(Effect::Fail | Effect::LostAnswer) => Outcome::Fail(status::error(&self.rule, &subject.attributes)),
            Some(Effect::Freeze) => Outcome::Withhold(status::signed(ApiError::timeout("no answer was given"), *id)),
            Some(Effect::StaleList) => Outcome::Stale(Revision(fault.revision.unwrap_or_default())),
            _ => return,
        });
    }

    /// Returns whether it fired.
    fn disturb_watch(&mut self, subject: &Subject, setting: &mut Setting) -> bool {
        let end = match self.rule.fault.effect {
            Some(Effect::HoldWatch) => None,
            Some(Effect::CutWatch) => Some(WatchEnd::Cut),
            Some(Effect::ExpireWatch) => {
                Some(WatchEnd::Failed(status::signed(ApiError::expired("too old resource version"), self.rule.id)))
            }
            _ => return false,
        };
        if !self.fires_on(subject, setting.end.is_none()) {
            return false;
        }
        setting.holds.retain(|hold| !hold.removed.is_cancelled());
        setting.holds.extend(end.is_none().then(|| self.hold()));
        setting.end = end;
        true
    }
}

#[cfg(test)]
mod tests;

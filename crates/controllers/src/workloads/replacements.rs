//! Paces a workload whose new pods keep being deleted or failing, as on a node that evicts them.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use kelson_clock::Instant;

use crate::runtime::Key;

/// A workload may lose twice its pods and this many more at once, and then one in each [`INTERVAL`].
const BURST: u32 = 50;
const INTERVAL: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Replacements {
    /// When each workload may create pods again, and when all its losses are paid for.
    debts: HashMap<Key, (Instant, Instant)>,
    /// The UIDs of the pods that the controller itself is deleting, which are no loss.
    pub dismissed: HashSet<String>,
}

impl Replacements {
    pub fn count_loss(&mut self, workload: Key, size: i32, now: Instant) {
        let allowance = INTERVAL * size.unsigned_abs().saturating_mul(2).saturating_add(BURST);
        let (resumes_at, paid_at) = self.debts.entry(workload).or_insert((now, now));
        *paid_at = (now.max(*paid_at) + INTERVAL).min(now + allowance + LONGEST_WAIT);
        *resumes_at = now + (*paid_at - (now + allowance));
    }

    /// How long the workload must wait before it creates a pod.
    pub fn wait(&self, workload: &Key, now: Instant) -> Duration {
        self.debts.get(workload).map_or(Duration::ZERO, |(resumes_at, _)| *resumes_at - now)
    }

    pub fn forgive(&mut self, workload: &Key) {
        self.debts.remove(workload);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_repeated_losses_cause_a_wait() {
        let cases = [
            // (rule, the workload's size, pods lost at once, milliseconds to wait)
            ("a few", 1, 52, 0),
            ("one more", 1, 53, 250),
            ("all of a large workload, twice", 5000, 10_000, 0),
            ("and a third time", 5000, 15_000, 60_000),
        ];
        for (rule, size, lost, expected) in cases {
            let (mut replacements, key) = (Replacements::default(), Key::cluster("a"));
            (0..lost).for_each(|_| replacements.count_loss(key.clone(), size, Instant::START));
            assert_eq!(replacements.wait(&key, Instant::START).as_millis(), expected, "{rule}");
        }
    }
}

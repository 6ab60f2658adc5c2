//! Spaces out the replacement of pods that keep failing on one node, as when its kubelet turns them away.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::workloads::seconds_after;

const MAX_DELAY_SECONDS: i64 = 900;

/// For one DaemonSet, by node: when a failed pod was last deleted, and the seconds until the next may be.
#[derive(Default)]
pub struct Backoff {
    generation: i64,
    by_node: HashMap<String, (Timestamp, i64)>,
}

impl Backoff {
    /// Forgets old failures, and all of them if the DaemonSet has been edited, which may be the cure.
    pub fn expire(&mut self, generation: i64, now: Timestamp) {
        let is_same = std::mem::replace(&mut self.generation, generation) == generation;
        self.by_node.retain(|_, (last, _)| is_same && now <= seconds_after(*last, 2 * MAX_DELAY_SECONDS));
    }

    pub fn end(&self, node: &str) -> Option<Timestamp> {
        self.by_node.get(node).map(|(last, delay)| seconds_after(*last, *delay))
    }

    pub fn raise(&mut self, node: &str, now: Timestamp) {
        let delay = self.by_node.get(node).map_or(1, |(_, delay)| MAX_DELAY_SECONDS.min(delay * 2));
        self.by_node.insert(node.to_owned(), (now, delay));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn the_delay_doubles_until_an_edit_or_a_quiet_time() {
        let cases = [
            // (failures, the generation and the time afterwards, the end of the delay)
            (1, 0, "00:00:00", Some("00:00:01")),
            (4, 0, "00:00:00", Some("00:00:08")),
            (99, 0, "00:30:00", Some("00:15:00")),
            (99, 0, "00:30:01", None),
            (4, 1, "00:00:00", None),
        ];
        for (failures, generation, now, expected) in cases {
            let mut backoff = Backoff::default();
            (0..failures).for_each(|_| backoff.raise("n", at("00:00:00")));
            backoff.expire(generation, at(now));
            assert_eq!(backoff.end("n"), expected.map(at), "{failures} {generation} {now}");
        }
    }
}

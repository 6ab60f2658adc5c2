//! Slows repairs down when another writer keeps undoing them.

use std::time::Duration;

use kelson_clock::Instant;

/// This many repairs in a row are made at once.
const FREE_REPAIRS: u32 = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A fight is over when the object has needed no repair for this long.
const RESET_AFTER: Duration = Duration::from_secs(30);

/// The recent repairs of one object.
#[derive(Default)]
pub struct RepairBackoff {
    repairs: u32,
    last: Option<Instant>,
}

impl RepairBackoff {
    /// Counts a repair that may be made now, or tells how long it must wait.
    pub fn permit(&mut self, now: Instant) -> Result<(), Duration> {
        let quiet = self.last.map_or(RESET_AFTER, |last| now - last);
        if quiet >= RESET_AFTER {
            self.repairs = 0;
        }
        if let Some(excess) = self.repairs.checked_sub(FREE_REPAIRS) {
            let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(excess)).min(LONGEST_PAUSE);
            if quiet < pause {
                return Err(pause - quiet);
            }
        }
        *self = Self { repairs: self.repairs.saturating_add(1), last: Some(now) };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fight_slows_to_the_longest_pause_and_is_then_forgotten() {
        let (mut backoff, mut now) = (RepairBackoff::default(), Instant::START);
        let mut pauses = Vec::new();
        for _ in 0..FREE_REPAIRS + 10 {
            if let Err(pause) = backoff.permit(now) {
                now += pause;
                pauses.push(pause.as_millis());
                assert_eq!(backoff.permit(now), Ok(()));
            }
        }
        assert_eq!(pauses, [50, 100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]);
        assert_eq!([backoff.permit(now + RESET_AFTER), backoff.permit(now + RESET_AFTER)], [Ok(()), Ok(())]);
    }
}

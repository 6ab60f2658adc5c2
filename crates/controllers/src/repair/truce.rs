//! Slows repairs down when another writer keeps undoing them.

use std::time::Duration;

use tokio::time::Instant;

/// This many repairs in a row are made at once.
const PATIENCE: u32 = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A fight is over when the object has needed no repair for this long.
const PEACE: Duration = Duration::from_secs(30);

/// The recent repairs of one object.
#[derive(Default)]
pub struct Truce {
    repairs: u32,
    last: Option<Instant>,
}

impl Truce {
    /// Counts a repair that may be made now, or tells how long it must wait.
    pub fn permit(&mut self, now: Instant) -> Result<(), Duration> {
        let quiet = self.last.map_or(PEACE, |last| now - last);
        if quiet >= PEACE {
            self.repairs = 0;
        }
        if let Some(excess) = self.repairs.checked_sub(PATIENCE) {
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
        let (mut truce, mut now) = (Truce::default(), Instant::now());
        let mut pauses = Vec::new();
        for _ in 0..PATIENCE + 10 {
            if let Err(pause) = truce.permit(now) {
                now += pause;
                pauses.push(pause.as_millis());
                assert_eq!(truce.permit(now), Ok(()));
            }
        }
        assert_eq!(pauses, [50, 100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]);
        assert_eq!([truce.permit(now + PEACE), truce.permit(now + PEACE)], [Ok(()), Ok(())]);
    }
}

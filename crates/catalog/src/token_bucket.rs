//! A limit on how often something may happen, with room for a burst.

use std::time::Duration;

use kelson_clock::Instant;

#[derive(Clone, Copy, Debug)]
pub struct TokenBucket {
    per_second: f64,
    burst: f64,
    tokens: f64,
    filled_at: Instant,
}

impl TokenBucket {
    /// It starts full.
    pub fn new(per_second: f64, burst: u32, now: Instant) -> Self {
        Self { per_second, burst: burst.into(), tokens: burst.into(), filled_at: now }
    }

    /// Whether there was a token to take.
    pub fn take(&mut self, now: Instant) -> bool {
        let has_token = self.wait(now).is_zero();
        self.tokens -= f64::from(has_token);
        has_token
    }

    /// How long it is until there is a token.
    pub fn wait(&mut self, now: Instant) -> Duration {
        if now > self.filled_at {
            self.tokens = self.burst.min(self.tokens + (now - self.filled_at).as_secs_f64() * self.per_second);
            self.filled_at = now;
        }
        Duration::try_from_secs_f64((1.0 - self.tokens).max(0.0) / self.per_second).unwrap_or(Duration::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_then_only_the_rate() {
        let mut bucket = TokenBucket::new(0.5, 2, Instant::START);
        let taken =
            [0, 0, 0, 1, 2, 2, 60, 60, 60].map(|second| bucket.take(Instant::START + Duration::from_secs(second)));
        assert_eq!(taken, [true, true, false, false, true, false, true, true, false]);
    }
}

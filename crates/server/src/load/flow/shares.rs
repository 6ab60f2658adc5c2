//! Lending and borrowing: dividing the server's seats between the levels, by what each has lately asked for.

use std::sync::Arc;

use super::level::{Demand, Level};

const BISECTIONS: usize = 50;

pub(super) fn divide(seats: usize, levels: &[Arc<Level>]) {
    let demands: Vec<_> = levels.iter().map(|level| level.demand()).collect();
    levels.iter().zip(limits(seats, &demands)).for_each(|(level, limit)| level.set_limit(limit));
}

impl Demand {
    /// A level lends only what it has not needed.
    fn least(&self) -> usize {
        self.shape.lower.max(if self.shape.is_exempt { self.peak } else { self.peak.min(self.shape.nominal) })
    }

    pub(super) fn target(&self) -> f64 {
        self.smoothed.max(self.least() as f64)
    }

    fn limit_at(&self, proportion: f64) -> f64 {
        let least = self.least() as f64;
        if self.shape.is_exempt { least } else { (proportion * self.target()).min(self.shape.upper as f64).max(least) }
    }
}

/// Every level gets the same proportion of its target, within its own bounds, so that all seats are given out.
fn limits(seats: usize, demands: &[Demand]) -> Vec<usize> {
    let (mut low, mut high) = (0.0, seats as f64);
    for _ in 0..BISECTIONS {
        let middle = f64::midpoint(low, high);
        let fits = demands.iter().map(|it| it.limit_at(middle)).sum::<f64>() <= seats as f64;
        (low, high) = if fits { (middle, high) } else { (low, middle) };
    }
    demands.iter().map(|it| it.limit_at(low).round() as usize).collect()
}

#[cfg(test)]
mod tests {
    use super::super::level::Shape;
    use super::*;

    #[test]
    fn a_busy_level_borrows_what_others_may_lend_and_do_not_need() {
        // Each has 10 seats. The first may lend 5 and borrow 2, the second may lend all, and the third none.
        let bounds = [(5, 12), (0, 40), (10, 40)];
        let cases = [
            ([0, 0, 0], [10, 0, 20]),
            ([0, 100, 0], [5, 15, 10]),
            ([100, 0, 0], [12, 0, 18]),
            ([8, 100, 0], [8, 12, 10]),
            ([100, 100, 100], [10, 10, 10]),
        ];
        for (peaks, expected) in cases {
            let demand = |((lower, upper), peak): (_, usize)| Demand {
                shape: Shape { nominal: 10, lower, upper, ..Shape::default() },
                peak,
                smoothed: peak as f64,
                limit: 0,
            };
            let demands: Vec<_> = bounds.into_iter().zip(peaks).map(demand).collect();
            assert_eq!(limits(30, &demands), expected, "{peaks:?}");
        }
    }
}

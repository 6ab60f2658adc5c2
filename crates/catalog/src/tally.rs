//! A histogram with no lock or allocation of its own, for series that sit under a lock already.

use std::fmt;

use prometheus_client::encoding::{MetricEncoder, NoLabelSet};

/// `N` is the number of its buckets' upper bounds, which the caller keeps.
#[derive(Clone, Copy, Debug)]
pub struct Tally<const N: usize> {
    buckets: [u64; N],
    count: u64,
    sum: f64,
}

impl<const N: usize> Default for Tally<N> {
    fn default() -> Self {
        Self { buckets: [0; N], count: 0, sum: 0.0 }
    }
}

impl<const N: usize> Tally<N> {
    pub fn observe(&mut self, bounds: &[f64; N], value: f64) {
        if let Some(bucket) = bounds.iter().position(|bound| value <= *bound) {
            self.buckets[bucket] += 1;
        }
        (self.count, self.sum) = (self.count + 1, self.sum + value);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn encode(&self, bounds: &[f64; N], mut encoder: MetricEncoder) -> fmt::Result {
        let beyond = (f64::INFINITY, self.count - self.buckets.iter().sum::<u64>());
        let buckets: Vec<_> = bounds.iter().copied().zip(self.buckets).chain([beyond]).collect();
        encoder.encode_histogram::<NoLabelSet>(self.sum, self.count, &buckets, None)
    }
}

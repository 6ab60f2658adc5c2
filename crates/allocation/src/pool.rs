//! Choosing a free value from a range whose low end is kept for people who ask for values by number.

use kelson_clock::{Random, Rng};

/// Positions `0..size`, of which the first `static_band` are handed out last.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pool {
    size: u128,
    static_band: u128,
}

impl Pool {
    /// The band is a sixteenth of the range, from 16 to 256 addresses.
    pub fn of_addresses(usable: u128, whole_range: u128) -> Self {
        Self { size: usable, static_band: if whole_range <= 16 { 0 } else { (whole_range / 16).clamp(16, 256) } }
    }

    /// The band is a thirty-second of the range, from 16 to 128 ports.
    pub fn of_ports(size: u128) -> Self {
        Self { size, static_band: if size <= 16 { 0 } else { (size / 32).clamp(16, 128) } }
    }

    /// Every position above the band, from a random one on, so that concurrent writers rarely choose alike.
    pub fn dynamic(self, random: &Random) -> impl Iterator<Item = u128> + use<> {
        round_from_anywhere(random.rng(), self.static_band.min(self.size), self.size)
    }

    pub fn fixed(self, random: &Random) -> impl Iterator<Item = u128> + use<> {
        round_from_anywhere(random.rng(), 0, self.static_band.min(self.size))
    }
}

fn round_from_anywhere(mut rng: Rng, low: u128, high: u128) -> impl Iterator<Item = u128> {
    let start = if low < high { rng.u128(low..high) } else { low };
    (start..high).chain(low..start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bands_cover_the_range_once_and_split_where_kubernetes_does() {
        let cases = [
            (Pool::of_addresses(65_534, 65_536), 256),
            (Pool::of_addresses(254, 256), 16),
            (Pool::of_addresses(14, 16), 0),
            (Pool::of_ports(2768), 86),
            (Pool::of_ports(17), 16),
            (Pool::of_ports(1), 0),
        ];
        let random = Random::seeded(1);
        for (pool, band) in cases {
            let (mut fixed, mut dynamic): (Vec<_>, Vec<_>) =
                (pool.fixed(&random).collect(), pool.dynamic(&random).collect());
            fixed.sort_unstable();
            dynamic.sort_unstable();
            assert!(fixed.into_iter().eq(0..band) && dynamic.into_iter().eq(band..pool.size), "{pool:?}");
        }
    }
}

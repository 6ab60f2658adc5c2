//! Decimal floating point with 36 digits. No operation's cost depends on an exponent.

/// Leaves `i128` room for a sum, and for aligning an exponent to a multiple of three.
pub(super) const MAX_DIGITS: u32 = 36;

/// `digits` × 10^`exponent`. `digits` never ends in a zero, so equal amounts are equal values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    /// Digits past the 36th are rounded away from zero.
    pub fn new(mut digits: i128, mut exponent: i32) -> Self {
        if digits == 0 {
            return Self::default();
        }
        // Dividing 128 bits is slow, and nearly every amount fits in 64.
        if let Ok(mut small) = i64::try_from(digits) {
            while small % 10 == 0 {
                (small, exponent) = (small / 10, exponent.saturating_add(1));
            }
            return Self { digits: small.into(), exponent };
        }
        while digits % 10 == 0 || length(digits) > MAX_DIGITS {
            digits = divide_away_from_zero(digits, 10);
            exponent = exponent.saturating_add(1);
        }
        Self { digits, exponent }
    }

    pub fn digits(self) -> i128 {
        self.digits
    }

    pub fn exponent(self) -> i32 {
        self.exponent
    }

    pub fn negated(self) -> Self {
        Self { digits: -self.digits, ..self }
    }

    /// How many times 10^`exponent` goes into the amount, rounded away from zero; `None` if that overflows.
    pub fn units(self, exponent: i32) -> Option<i128> {
        let scale = 10i128.checked_pow(self.exponent.abs_diff(exponent));
        if self.exponent >= exponent && self.digits != 0 {
            self.digits.checked_mul(scale?)
        } else {
            Some(scale.map_or(self.digits.signum(), |scale| divide_away_from_zero(self.digits, scale)))
        }
    }

    pub fn saturating_units(self, exponent: i32) -> i64 {
        let limit = if self.digits < 0 { i64::MIN } else { i64::MAX };
        self.units(exponent).and_then(|units| units.try_into().ok()).unwrap_or(limit)
    }

    /// Rounds away from zero to a multiple of 10^`exponent`.
    pub fn round_up_to(self, exponent: i32) -> Self {
        (self.exponent < exponent)
            .then(|| self.units(exponent))
            .flatten()
            .map_or(self, |units| Self::new(units, exponent))
    }

    /// Exact unless the sum needs more than 36 digits. Its sign is always right.
    pub fn plus(self, other: Self) -> Self {
        if self.digits == 0 || other.digits == 0 {
            return if self.digits == 0 { other } else { self };
        }
        let top = |number: Self| number.exponent.saturating_add_unsigned(length(number.digits));
        let finest_that_fits = top(self).max(top(other)).saturating_sub_unsigned(MAX_DIGITS + 1);
        let exponent = self.exponent.min(other.exponent).max(finest_that_fits);
        let units = |number: Self| number.units(exponent).unwrap_or_default();
        Self::new(units(self).saturating_add(units(other)), exponent)
    }
}

fn length(digits: i128) -> u32 {
    digits.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1)
}

fn divide_away_from_zero(dividend: i128, divisor: i128) -> i128 {
    dividend / divisor + (dividend % divisor).signum()
}

//! Amounts such as `500m`, `1.5Gi` and `12e6`.

mod decimal;
mod text;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::{Add, AddAssign, Neg, Sub, SubAssign};

use decimal::Decimal;

/// The family of suffixes in which a quantity prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QuantityFormat {
    /// `n`, `u`, `m`, `k`, `M`, `G`, `T`, `P`, `E`
    #[default]
    DecimalSi,
    /// `Ki`, `Mi`, `Gi`, `Ti`, `Pi`, `Ei`
    BinarySi,
    /// `e3`, `e-6`
    DecimalExponent,
}

/// Why a text is not a quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("quantities must match the form of a number with an optional suffix, such as 500m, 2Gi or 1e6")]
    Malformed,
    #[error("unable to parse quantity's suffix")]
    UnknownSuffix,
    #[error("the quantity's exponent is out of range")]
    ExponentOutOfRange,
}

/// An exact amount, to the nano, that remembers its family of suffixes. Quantities compare by amount alone.
#[derive(Clone, Debug, Default)]
pub struct Quantity {
    amount: Decimal,
    format: QuantityFormat,
    /// Kubernetes echoes a few spellings that are not canonical, such as `1.125` and `1E3`.
    spelling: Option<Box<str>>,
}

impl Quantity {
    pub fn parse(text: &str) -> Result<Self, QuantityError> {
        text::parse(text)
    }

    pub fn new(value: i64, format: QuantityFormat) -> Self {
        Self::of(Decimal::new(value.into(), 0), format)
    }

    pub fn from_milli(thousandths: i64, format: QuantityFormat) -> Self {
        Self::of(Decimal::new(thousandths.into(), -3), format)
    }

    fn of(amount: Decimal, format: QuantityFormat) -> Self {
        Self { amount, format, spelling: None }
    }

    pub fn format(&self) -> QuantityFormat {
        self.format
    }

    pub fn is_zero(&self) -> bool {
        self.amount.digits() == 0
    }

    pub fn is_negative(&self) -> bool {
        self.amount.digits() < 0
    }

    pub fn is_positive(&self) -> bool {
        self.amount.digits() > 0
    }

    pub fn is_integer(&self) -> bool {
        self.amount.exponent() >= 0
    }

    /// The amount rounded away from zero, and held within `i64`.
    pub fn value(&self) -> i64 {
        self.amount.saturating_units(0)
    }

    /// Like [`Self::value`], in thousandths.
    pub fn milli_value(&self) -> i64 {
        self.amount.saturating_units(-3)
    }

    /// The amount, if it is a whole number that fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.amount.units(0).filter(|_| self.is_integer())?.try_into().ok()
    }

    /// The nearest float; infinite for an absurd amount.
    pub fn as_f64(&self) -> f64 {
        let (digits, exponent) = (self.amount.digits() as f64, self.amount.exponent());
        if exponent < 0 { digits / 10f64.powi(-exponent) } else { digits * 10f64.powi(exponent) }
    }

    /// Rounds away from zero to a thousandth, as every resource list is stored.
    pub fn round_up_to_milli(&mut self) {
        if self.amount.exponent() < -3 {
            *self = Self::of(self.amount.round_up_to(-3), self.format);
        }
    }

    fn plus(&self, amount: Decimal, format: QuantityFormat) -> Self {
        // A sum starts from zero, which has no format worth keeping.
        Self::of(self.amount.plus(amount), if self.is_zero() { format } else { self.format })
    }
}

impl From<i64> for Quantity {
    fn from(value: i64) -> Self {
        Self::new(value, QuantityFormat::DecimalSi)
    }
}

impl std::str::FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        Self::parse(text)
    }
}

impl serde::Serialize for Quantity {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.amount == other.amount
    }
}

impl Eq for Quantity {}

impl Hash for Quantity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.amount.hash(state);
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.amount.plus(other.amount.negated()).digits().cmp(&0)
    }
}

impl Add for &Quantity {
    type Output = Quantity;

    fn add(self, other: Self) -> Quantity {
        self.plus(other.amount, other.format)
    }
}

impl Sub for &Quantity {
    type Output = Quantity;

    fn sub(self, other: Self) -> Quantity {
        self.plus(other.amount.negated(), other.format)
    }
}

impl Neg for &Quantity {
    type Output = Quantity;

    fn neg(self) -> Quantity {
        Quantity::of(self.amount.negated(), self.format)
    }
}

impl AddAssign<&Quantity> for Quantity {
    fn add_assign(&mut self, other: &Quantity) {
        *self = &*self + other;
    }
}

impl SubAssign<&Quantity> for Quantity {
    fn sub_assign(&mut self, other: &Quantity) {
        *self = &*self - other;
    }
}

#[cfg(test)]
mod tests;

//! Reading and printing quantities.

use std::fmt;

use super::decimal::{Decimal, MAX_DIGITS};
use super::{Quantity, QuantityError, QuantityFormat};

const DECIMAL_SUFFIXES: [(&str, i32); 10] =
    [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
/// Each with its power of two.
const BINARY_SUFFIXES: [(&str, u32); 6] = [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];
const NANO: i32 = -9;
const MAX_EXPONENT: u32 = 1_000_000_000;
/// A longer spelling is never echoed.
const MAX_ECHOED_DIGITS: usize = 18;

/// A suffix's meaning: multiply by 10^`tens` and by 2^`twos`.
struct Suffix {
    format: QuantityFormat,
    tens: i32,
    twos: u32,
}

pub(super) fn parse(text: &str) -> Result<Quantity, QuantityError> {
    if text.is_empty() {
        return Err(QuantityError::Malformed);
    }
    let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let whole = whole.trim_start_matches('0');
    let Suffix { mut format, tens, twos } = parse_suffix(suffix)?;
    let exponent = i32::try_from(fraction.len()).ok().and_then(|places| tens.checked_sub(places));
    let exponent = exponent.ok_or(QuantityError::ExponentOutOfRange)?;

    let written = || whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0');
    let amount = match written().try_fold(0i64, |sum, digit| sum.checked_mul(10)?.checked_add(digit.into())) {
        Some(digits) => Decimal::new(i128::from(digits) << twos, exponent),
        None => multiply(written().collect(), twos, exponent),
    };
    let mut amount = amount.round_up_to(NANO);
    if format == QuantityFormat::BinarySi {
        if amount.saturating_units(0) == i64::MAX {
            amount = Decimal::new(i64::MAX.into(), 0);
        } else if (1..1_000_000_000).contains(&amount.saturating_units(NANO)) {
            format = QuantityFormat::DecimalSi;
        }
    }
    let mut quantity = Quantity::of(if text.starts_with('-') { amount.negated() } else { amount }, format);

    // Kubernetes keeps the spelling when its digits, read without the point, are the canonical ones.
    let has_canonical_digits = format != QuantityFormat::BinarySi
        && twos == 0
        && !whole.is_empty()
        && whole.len() + fraction.len() <= MAX_ECHOED_DIGITS
        && exponent == engineering_exponent(amount)
        && exponent >= NANO;
    let is_plain = !text.starts_with(['+', '0']) && !text.contains('.') && format == QuantityFormat::DecimalSi;
    if has_canonical_digits && !is_plain && text.len() <= 2 * MAX_ECHOED_DIGITS {
        quantity.spelling = Some(text.into());
    }
    Ok(quantity)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn parse_suffix(text: &str) -> Result<Suffix, QuantityError> {
    if let Some(&(_, tens)) = DECIMAL_SUFFIXES.iter().find(|(suffix, _)| *suffix == text) {
        return Ok(Suffix { format: QuantityFormat::DecimalSi, tens, twos: 0 });
    }
    if let Some(&(_, twos)) = BINARY_SUFFIXES.iter().find(|(suffix, _)| *suffix == text) {
        return Ok(Suffix { format: QuantityFormat::BinarySi, tens: 0, twos });
    }
    let number = text.trim_start_matches(|letter| "eEinumkKMGTP".contains(letter));
    let (digits, rest) = split_digits(number.strip_prefix(['+', '-']).unwrap_or(number));
    if !rest.is_empty() {
        return Err(QuantityError::Malformed);
    }
    if digits.is_empty() || text.strip_prefix(['e', 'E']) != Some(number) {
        return Err(QuantityError::UnknownSuffix);
    }
    let tens = number.parse::<i32>().ok().filter(|tens| tens.unsigned_abs() <= MAX_EXPONENT);
    Ok(Suffix {
        format: QuantityFormat::DecimalExponent,
        tens: tens.ok_or(QuantityError::ExponentOutOfRange)?,
        twos: 0,
    })
}

/// `digits` × 2^`twos` × 10^`exponent`, by long multiplication, since the digits may be many.
fn multiply(mut digits: Vec<u8>, twos: u32, exponent: i32) -> Decimal {
    let mut carry = 0u64;
    if twos > 0 {
        for digit in digits.iter_mut().rev() {
            // At most 10 × 2^60, which fits.
            let product = (u64::from(*digit) << twos) + carry;
            (*digit, carry) = ((product % 10) as u8, product / 10);
        }
    }
    let (mut kept, mut dropped, mut inexact) = (i128::from(carry), 0i32, false);
    for digit in digits {
        if kept < 10i128.pow(MAX_DIGITS - 1) {
            kept = kept * 10 + i128::from(digit);
        } else {
            dropped = dropped.saturating_add(1);
            inexact |= digit != 0;
        }
    }
    Decimal::new(kept + i128::from(inexact), exponent.saturating_add(dropped))
}

/// The greatest multiple of three with which the amount needs no decimal point.
fn engineering_exponent(amount: Decimal) -> i32 {
    amount.exponent() - amount.exponent().rem_euclid(3)
}

/// The canonical form: a whole number with the greatest suffix that keeps it exact.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(spelling) = &self.spelling {
            return f.write_str(spelling);
        }
        let whole = self.amount.units(0).filter(|_| self.format == QuantityFormat::BinarySi && self.is_integer());
        if let Some(whole) = whole.filter(|whole| whole.unsigned_abs() >= 1024) {
            let fitting = BINARY_SUFFIXES.into_iter().rfind(|(_, twos)| whole.trailing_zeros() >= *twos);
            let (suffix, twos) = fitting.unwrap_or(("", 0));
            return write!(f, "{}{suffix}", whole >> twos);
        }
        let exponent = engineering_exponent(self.amount);
        let number = self.amount.units(exponent).unwrap_or_default();
        match DECIMAL_SUFFIXES.into_iter().find(|(_, tens)| *tens == exponent) {
            Some((suffix, _)) if self.format != QuantityFormat::DecimalExponent || exponent == 0 => {
                write!(f, "{number}{suffix}")
            }
            _ => write!(f, "{number}e{exponent}"),
        }
    }
}

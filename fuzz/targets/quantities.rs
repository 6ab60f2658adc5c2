//! Two quantities, apart by a space: each keeps its value when printed, and their order agrees with arithmetic.

#![no_main]

use kelson_meta::Quantity;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (left, right) = text.split_once(' ').unwrap_or((text, "1"));
    let (Ok(left), Ok(right)) = (Quantity::parse(left), Quantity::parse(right)) else { return };
    let printed = Quantity::parse(&left.to_string()).expect("a printed quantity can be read");
    assert_eq!(printed, left);
    assert_eq!(left.cmp(&right), right.cmp(&left).reverse());
    assert_eq!((&left - &right).is_negative(), left < right);
    assert_eq!(&left + &right, &right + &left);
    if left < right {
        assert!(left.value() <= right.value() && left.milli_value() <= right.milli_value());
    }
    assert!(!left.as_f64().is_nan());
    assert!(left.as_i64().is_none_or(|value| Quantity::from(value) == left));
    let mut sum = &left + &right;
    sum.round_up_to_milli();
    Quantity::parse(&sum.to_string()).expect("a printed sum can be read");
});

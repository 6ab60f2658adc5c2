use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn quantity(text: &str) -> Quantity {
    Quantity::parse(text).unwrap()
}

#[test]
fn quantities_print_canonically() {
    let cases = [
        ("0Gi", "0"),
        ("0.5", "500m"),
        ("1000m", "1"),
        ("1.5", "1500m"),
        ("-1.5k", "-1500"),
        ("1000M", "1G"),
        ("1024M", "1024M"),
        ("1.5Gi", "1536Mi"),
        ("1024Mi", "1Gi"),
        ("0.5Ki", "512"),
        (".001Ki", "1024m"),
        ("1.1Gi", "1181116006400m"),
        ("100Ei", "9223372036854775807"),
        ("12e6", "12e6"),
        ("1e4", "10e3"),
        ("1.5e3", "1500"),
        ("0.1n", "1n"),
        ("1e-999999999", "1e-9"),
        ("1e999999999", "1e999999999"),
        ("1000E", "1e21"),
        ("1.125", "1.125"),
        ("1E3", "1E3"),
    ];
    for (text, canonical) in cases {
        assert_eq!(quantity(text).to_string(), canonical, "{text}");
    }
}

#[test]
fn malformed_quantities_are_refused() {
    for text in ["", "1 Gi", "1K", "1gi", "1GB", "1.1.1", "1e", "1e1.5", "--1", "lots", "1e99999999999"] {
        assert!(Quantity::parse(text).is_err(), "{text}");
    }
}

#[test]
fn absurd_amounts_still_order_and_add() {
    let long = "9".repeat(100_000);
    let ascending = ["-1e999999999", "-1", "0", "1n", "1Ki", "1025", "8Ei", &long, "1e999999999"].map(quantity);
    assert!(ascending.is_sorted_by(|a, b| a < b));
    assert!(&quantity("1e999999999") + &quantity("1n") >= quantity("1e999999999"));
    assert_eq!(quantity("1e999999999").milli_value(), i64::MAX);
}

#[test]
fn sums_keep_the_first_format_and_values_round_up() {
    let mut total = Quantity::default();
    total += &quantity("1Gi");
    total -= &quantity("536870912");
    assert_eq!(total.to_string(), "512Mi");
    assert_eq!((quantity("1100m").value(), quantity("1100m").as_i64(), quantity("1u").milli_value()), (2, None, 1));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn printing_keeps_the_amount(text in r"[+-]?[0-9]{0,40}\.?[0-9]{1,40}(|[numkMGTPE]|[KMGTPE]i|e-?[0-9]{1,8})") {
        let parsed = quantity(&text);
        prop_assert_eq!(quantity(&parsed.to_string()), parsed);
    }

    #[test]
    fn arithmetic_agrees_with_integers(a in any::<i32>(), b in any::<i32>()) {
        let (a, b) = (i64::from(a), i64::from(b));
        let (left, right) = (Quantity::from(a), Quantity::from_milli(b, QuantityFormat::DecimalSi));
        prop_assert_eq!((&left - &right).milli_value(), a * 1000 - b);
        prop_assert_eq!(left.cmp(&right), (a * 1000).cmp(&b));
    }
}

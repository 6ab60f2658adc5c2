//! The input is quantities between spaces. Each must print as one that parses, and arithmetic must not overflow.
#![no_main]

use kelson_meta::Quantity;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut sum = Quantity::from(0);
    for mut quantity in text.split(' ').filter_map(|word| Quantity::parse(word).ok()) {
        let again = Quantity::parse(&quantity.to_string()).expect("a printed quantity parses");
        assert_eq!(again, quantity, "{quantity}");
        assert_eq!(quantity.cmp(&sum), sum.cmp(&quantity).reverse());
        let _ = (quantity.value(), quantity.milli_value(), quantity.as_i64(), quantity.as_f64());
        sum = &(&sum - &quantity) + &-&quantity;
        quantity.round_up_to_milli();
        let _ = (sum.to_string(), quantity.to_string());
    }
});

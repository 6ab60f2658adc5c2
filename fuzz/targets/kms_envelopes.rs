//! A stored value. It opens only if it was sealed, and what is sealed with its wrapped seed opens again.

#![no_main]

// Its crate brings in the store and every kind, and would take minutes to build.
#[path = "../../crates/persistence/src/kms/envelope.rs"]
mod envelope;

use envelope::Envelope;

libfuzzer_sys::fuzz_target!(|stored: &[u8]| {
    let (Some(envelope), secret) = (Envelope::parse(stored), [7; 32]) else { return };
    assert_eq!(envelope.open(&secret, "/a"), None);
    let sealed = Envelope::parse(&Envelope::seal(&secret, &envelope.wrapped, "/a", stored).unwrap()).unwrap();
    assert!(sealed.wrapped == envelope.wrapped);
    assert_eq!(sealed.open(&secret, "/a").unwrap(), stored);
});

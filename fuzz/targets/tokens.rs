//! Three lines: a token's header, its claims, and a key set. No key has signed the token, whatever the header says.

#![no_main]

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use kelson_pki::jwt::{KeySet, Token};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Token::parse(text);
    let [header, claims, keys] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    let keys = KeySet::parse(keys.as_bytes()).unwrap_or_default();
    for length in [0, 64, 96, 132, 256] {
        let parts = [header.as_bytes(), claims.as_bytes(), &[1; 256][..length]];
        let compact = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
        assert!(!Token::parse(&compact).is_some_and(|token| keys.has_signed(&token)));
    }
});

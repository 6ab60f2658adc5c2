//! A file, as each of the configuration files. A refusal always says why.

#![no_main]

use std::path::Path;

use kelson_config::authentication::Authentication;
use kelson_config::kubeconfig::{Endpoint, Keyring};
use kelson_config::{admission, authorization, file};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The files that it names are read too, and one such as /dev/zero has no end.
    if text.contains("dev") || text.contains("proc") {
        return;
    }
    let (bytes, folder) = (text.as_bytes(), Path::new("/nonexistent"));
    let refusals = [
        Authentication::parse(bytes, &["https://reserved".into()]).err(),
        authorization::parse(bytes).err(),
        admission::parse(bytes, folder).err(),
        Endpoint::parse(bytes, folder).err(),
        Keyring::parse(bytes, folder).map(|keyring| _ = keyring.credentials("a.b.svc", 443).read()).err(),
        file::duration(text).err().map(String::from),
    ];
    assert!(refusals.iter().flatten().all(|why| !why.is_empty()));
});

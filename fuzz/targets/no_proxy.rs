//! A host, a space, and a NO_PROXY list. The entry that covers the host does so by itself too.

#![no_main]

// Its crate brings in the store and TLS, and would take minutes to build.
#[path = "../../crates/outbound/src/no_proxy.rs"]
mod no_proxy;

use no_proxy::NoProxy;

pub struct Address {
    host: String,
    port: u16,
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((host, list)) = text.split_once(' ') else { return };
    let address = Address { host: host.to_owned(), port: 443 };
    if let Some(entry) = NoProxy::parse(list).covering(&address) {
        assert_eq!(NoProxy::parse(entry).covering(&address), Some(entry));
    }
});

//! The input is a host, a line break, and a NO_PROXY value. An entry that covers the host must do so by itself too.
#![no_main]

// The parser needs only `Address`; the rest of its crate would take minutes to build.
#[path = "../../crates/registry/src/outbound/no_proxy.rs"]
mod no_proxy;

use no_proxy::NoProxy;

pub struct Address {
    host: String,
    port: u16,
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((host, entries)) = text.split_once('\n') else { return };
    let address = Address { host: host.to_owned(), port: 443 };
    if let Some(entry) = NoProxy::parse(entries).covering(&address) {
        assert_eq!(NoProxy::parse(entry).covering(&address), Some(entry));
    }
});

//! Has the `dist` binary linked so that less of it is resident.

use std::{env::var, process::Command};

fn main() -> Result<(), std::env::VarError> {
    let is_dist = var("OPT_LEVEL")? == "s";
    let linker = var("RUSTC_LINKER").ok();
    // Rust brings LLD for this target, as does zig for the wheel. Another linker may not read linker scripts.
    let has_known_linker = var("TARGET")? == "x86_64-unknown-linux-gnu"
        && linker.as_ref().is_none_or(|linker| linker.contains("zigcc"))
        && !var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    if is_dist && has_known_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/function-order.ld", var("CARGO_MANIFEST_DIR")?);
        // The loader reads every relocation. Packed, they take 1.5 MiB less. zig links for an older C library.
        if linker.is_none() && var("HOST")? == var("TARGET")? && glibc_version() >= Some((2, 36)) {
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
    }
    println!("cargo::rerun-if-changed=function-order.ld");
    Ok(())
}

fn glibc_version() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

//! Has the `dist` binary linked with the functions that a cluster runs side by side, so that less of it is resident.

use std::env::var;

fn main() -> Result<(), std::env::VarError> {
    let is_dist = var("OPT_LEVEL")? == "s";
    // Rust brings LLD for this target, as does zig for the wheel. Another linker may not read linker scripts.
    let has_known_linker = var("TARGET")? == "x86_64-unknown-linux-gnu"
        && var("RUSTC_LINKER").ok().is_none_or(|linker| linker.contains("zigcc"))
        && !var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    if is_dist && has_known_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/function-order.ld", var("CARGO_MANIFEST_DIR")?);
    }
    println!("cargo::rerun-if-changed=function-order.ld");
    Ok(())
}

//! Several strings in one allocation.

/// UTF-8 has no such byte.
const SEPARATOR: u8 = 0xff;

pub(super) fn join(words: &[&str], out: &mut Vec<u8>) {
    out.reserve_exact(words.iter().map(|word| word.len() + 1).sum());
    for word in words {
        out.extend_from_slice(word.as_bytes());
        out.push(SEPARATOR);
    }
}

/// The first `N` words. Those that are missing are empty.
pub(super) fn split<const N: usize>(joined: &[u8]) -> [&str; N] {
    let mut words = joined.split(|byte| *byte == SEPARATOR);
    [(); N].map(|()| words.next().and_then(|word| str::from_utf8(word).ok()).unwrap_or_default())
}

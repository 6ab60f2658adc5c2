//! One text as edits of another.
//!
//! Versions of an object differ in a few places that may lie a megabyte apart, beyond the window of the usual
//! compressors. The edits are pairs: bytes to insert, and then a range of the base to copy.

use std::cell::LazyCell;

use prost::encoding::{decode_varint, encode_varint};

/// The base is indexed in blocks of this size, so a shorter repeat is inserted again.
const BLOCK: usize = 16;
/// How many tries the text gets to fall into step again, which is enough to cross a UID.
const PATIENCE: usize = 6;
/// Texts are compared this many bytes at a time.
const WORD: usize = 16;

pub(crate) fn encode(base: &[u8], target: &[u8]) -> Box<[u8]> {
    let mut edits = Edits { bytes: Vec::with_capacity(512), target, done: 0 };
    let prefix = common_prefix(base, target);
    edits.copy(0, 0, prefix);
    let suffix = common_suffix(&base[prefix..], &target[prefix..]);
    let (base_end, end) = (base.len() - suffix, target.len() - suffix);

    // Text mostly goes on in step with the last match, and then the base needs no index.
    let blocks = LazyCell::new(|| Blocks::of(&base[..base_end], prefix));
    let (mut at, mut in_step, mut misses) = (prefix, prefix, 0_usize);
    while let Some(block) = target[..end].get(at..).and_then(<[u8]>::first_chunk) {
        let is_at = |start: &usize| base.get(*start..).and_then(<[u8]>::first_chunk) == Some(block);
        let anywhere = || (misses >= PATIENCE).then(|| blocks.find(block))?.filter(is_at);
        let Some(found) = Some(in_step).filter(is_at).or_else(anywhere) else {
            // Text that is all new is crossed ever faster. An odd stride still meets every alignment.
            misses += 1;
            let stride = if misses <= PATIENCE { BLOCK / 2 } else { (misses / 64) | 1 };
            (at, in_step) = (at + stride, in_step + stride);
            continue;
        };
        let before = common_suffix(&base[..found], &target[edits.done..at]);
        let after = common_prefix(&base[found..], &target[at..end]);
        edits.copy(at - before, found - before, before + after);
        (at, in_step, misses) = (at + after, found + after, 0);
    }
    edits.copy(end, base_end, suffix);
    edits.bytes[..].into()
}

pub(crate) fn apply(base: &[u8], edits: &[u8]) -> Vec<u8> {
    let mut target = Vec::with_capacity(base.len() + edits.len());
    for (inserted, copied) in runs(base, edits) {
        target.extend_from_slice(inserted);
        target.extend_from_slice(copied);
    }
    target
}

/// The target, as what each edit inserts and then copies. `edits` must come from [`encode`] with the same base.
pub(crate) fn runs<'a>(base: &'a [u8], mut edits: &'a [u8]) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    std::iter::from_fn(move || {
        let length = (!edits.is_empty()).then(|| number(&mut edits))??;
        let inserted = edits.split_off(..length)?;
        let (start, length) = (number(&mut edits)?, number(&mut edits)?);
        Some((inserted, &base[start..start + length]))
    })
}

#[inline]
fn number(edits: &mut &[u8]) -> Option<usize> {
    // Nearly all have one byte or two, and every read of an object goes through dozens.
    let (number, rest) = match **edits {
        [low @ ..0x80, ref rest @ ..] => (low.into(), rest),
        [low, high @ ..0x80, ref rest @ ..] => (usize::from(low & 0x7f) | usize::from(high) << 7, rest),
        _ => return Some(decode_varint(edits).ok()? as usize),
    };
    *edits = rest;
    Some(number)
}

struct Edits<'a> {
    bytes: Vec<u8>,
    target: &'a [u8],
    /// How much of the target the edits make so far.
    done: usize,
}

impl Edits<'_> {
    /// Inserts the target up to `at`, and copies what follows from `start` in the base.
    fn copy(&mut self, at: usize, start: usize, length: usize) {
        encode_varint((at - self.done) as u64, &mut self.bytes);
        self.bytes.extend_from_slice(&self.target[self.done..at]);
        encode_varint(start as u64, &mut self.bytes);
        encode_varint(length as u64, &mut self.bytes);
        self.done = at + length;
    }
}

/// Where in the base a block with a given hash starts.
struct Blocks(Vec<u32>);

impl Blocks {
    fn of(base: &[u8], from: usize) -> Self {
        let (blocks, _) = base[from..].as_chunks::<BLOCK>();
        let mut index = Self(vec![u32::MAX; (2 * blocks.len()).next_power_of_two()]);
        // Of equal blocks the first wins, since the longest match starts there.
        for (position, block) in blocks.iter().enumerate().rev() {
            let slot = index.slot(block);
            index.0[slot] = u32::try_from(from + position * BLOCK).unwrap_or(u32::MAX);
        }
        index
    }

    fn find(&self, block: &[u8; BLOCK]) -> Option<usize> {
        Some(self.0[self.slot(block)]).filter(|&start| start != u32::MAX).map(|start| start as usize)
    }

    fn slot(&self, block: &[u8; BLOCK]) -> usize {
        let mixed = u128::from_le_bytes(*block).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        (((mixed >> 96) * self.0.len() as u128) >> 32) as usize
    }
}

fn common_prefix(one: &[u8], other: &[u8]) -> usize {
    let whole = WORD * one.as_chunks::<WORD>().0.iter().zip(other.as_chunks().0).take_while(|(a, b)| a == b).count();
    whole + one[whole..].iter().zip(&other[whole..]).take_while(|(a, b)| a == b).count()
}

fn common_suffix(one: &[u8], other: &[u8]) -> usize {
    let words = one.as_rchunks::<WORD>().1.iter().rev().zip(other.as_rchunks().1.iter().rev());
    let whole = WORD * words.take_while(|(a, b)| a == b).count();
    let (one, other) = (&one[..one.len() - whole], &other[..other.len() - whole]);
    whole + one.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn text(random: &mut Rng, length: usize, letters: u8) -> Vec<u8> {
        (0..length).map(|_| random.u8(..letters)).collect()
    }

    #[test]
    fn edits_give_back_the_target_and_are_about_as_long_as_what_changed() {
        for seed in 0..400 {
            let random = &mut Rng::with_seed(seed);
            let (length, letters) = (random.usize(..1 << (seed % 17)), [1, 2, 64][seed as usize % 3]);
            let base = text(random, length, letters);
            let (mut target, changes) = (base.clone(), random.usize(..6));
            for _ in 0..changes {
                let start = random.usize(..=target.len());
                let (removed, added) = (random.usize(..=(target.len() - start).min(500)), random.usize(..40));
                target.splice(start..start + removed, text(random, added, letters));
            }
            let edits = encode(&base, &target);
            assert!(apply(&base, &edits) == target, "seed {seed}");
            assert!(letters < 64 || edits.len() <= 20 + 120 * changes, "seed {seed}: {} bytes", edits.len());
        }
    }

    #[test]
    fn unrelated_text_costs_little_more_than_itself() {
        let random = &mut Rng::with_seed(0);
        let (base, target) = (text(random, 100_000, 64), text(random, 90_000, 64));
        let edits = encode(&base, &target);
        assert!(apply(&base, &edits) == target && edits.len() < target.len() + 20);
    }
}

//! A chunk of an answer that refers to stored bytes, so that their only copy is the one into the connection's buffer.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes};

/// Anything shorter is cheaper to copy than to keep track of.
const WORTH_SHARING: usize = 512;

/// Text, with shared bytes that belong at offsets in it.
#[derive(Default)]
pub(crate) struct Splicer {
    pub text: Vec<u8>,
    inserts: Vec<(usize, Bytes)>,
    inserted: usize,
}

impl Splicer {
    pub fn new(text: Vec<u8>) -> Self {
        Self { text, inserts: Vec::new(), inserted: 0 }
    }

    /// Appends `bytes`, of which `share` makes a counted reference.
    pub fn append(&mut self, bytes: &[u8], share: impl FnOnce() -> Bytes) {
        if bytes.len() < WORTH_SHARING {
            return self.text.extend_from_slice(bytes);
        }
        self.inserted += bytes.len();
        self.inserts.push((self.text.len(), share()));
    }

    pub fn size(&self) -> usize {
        self.text.len() + self.inserted
    }

    pub fn finish(self) -> Spliced {
        Spliced { remaining: self.size(), text: self.text.into(), at: 0, inserts: self.inserts.into() }
    }
}

pub(crate) struct Spliced {
    text: Bytes,
    /// How much of `text` has been read.
    at: usize,
    inserts: VecDeque<(usize, Bytes)>,
    remaining: usize,
}

impl Spliced {
    /// Copies only if there is something to join.
    pub fn joined(mut self) -> Bytes {
        if self.inserts.is_empty() { self.text.split_off(self.at) } else { self.copy_to_bytes(self.remaining) }
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let inserts = self.inserts.iter().map(|(offset, bytes)| (*offset, &bytes[..]));
        let pairs = inserts
            .chain([(self.text.len(), &[][..])])
            .scan(self.at, |at, (offset, insert)| Some([&self.text[std::mem::replace(at, offset)..offset], insert]));
        pairs.flatten().filter(|piece| !piece.is_empty())
    }
}

impl From<Bytes> for Spliced {
    fn from(text: Bytes) -> Self {
        Self { remaining: text.len(), text, at: 0, inserts: VecDeque::new() }
    }
}

impl Buf for Spliced {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        match self.inserts.front() {
            Some((offset, insert)) if *offset == self.at => insert,
            Some((offset, _)) => &self.text[self.at..*offset],
            None => &self.text[self.at..],
        }
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        slices.iter_mut().zip(self.pieces()).map(|(slice, piece)| *slice = IoSlice::new(piece)).count()
    }

    fn advance(&mut self, count: usize) {
        let goal = self.remaining.saturating_sub(count);
        while self.remaining > goal {
            let step = self.chunk().len().min(self.remaining - goal);
            match self.inserts.front_mut().filter(|(offset, _)| *offset == self.at) {
                Some((_, insert)) if step < insert.len() => insert.advance(step),
                Some(_) => drop(self.inserts.pop_front()),
                None => self.at += step,
            }
            self.remaining -= step;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_way_of_reading_gives_the_bytes_as_they_were_appended() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let (mut splicer, mut expected) = (Splicer::new(Vec::new()), Vec::new());
            for _ in 0..random.usize(..6) {
                let size = [0, 3, WORTH_SHARING, WORTH_SHARING + 5][random.usize(..4)];
                let bytes: Bytes = std::iter::repeat_with(|| random.u8(..)).take(size).collect();
                splicer.append(&bytes, || bytes.clone());
                expected.extend_from_slice(&bytes);
            }
            let (mut spliced, mut expected) = (splicer.finish(), &expected[..]);
            for _ in 0..random.usize(..8) {
                assert_eq!(spliced.remaining(), expected.len());
                assert!(expected.starts_with(spliced.chunk()) && spliced.chunk().is_empty() == expected.is_empty());
                let mut slices = [IoSlice::new(&[]); 16];
                let count = spliced.chunks_vectored(&mut slices);
                assert!(slices[..count].iter().flat_map(|slice| slice.iter()).eq(expected));
                let step = if random.bool() { spliced.chunk().len() } else { random.usize(..=expected.len()) };
                spliced.advance(step);
                expected = &expected[step..];
            }
            assert_eq!(spliced.joined(), expected);
        }
    }
}

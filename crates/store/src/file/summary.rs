//! What a store's file should hold, in a few bytes. A row's checksum cannot tell that the row is missing; this can.

use bytes::{Buf, BufMut};

use crate::Revision;

/// A set of rows, whatever their order. A revision is enough to stand for a row, since its checksum covers the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub count: u64,
    digest: u64,
}

impl Tally {
    pub fn add(&mut self, row: Revision) {
        self.count += 1;
        self.digest = self.digest.wrapping_add(scatter(row));
    }

    pub fn remove(&mut self, row: Revision) {
        self.count -= 1;
        self.digest = self.digest.wrapping_sub(scatter(row));
    }
}

impl FromIterator<Revision> for Tally {
    fn from_iter<T: IntoIterator<Item = Revision>>(rows: T) -> Self {
        let mut tally = Self::default();
        rows.into_iter().for_each(|row| tally.add(row));
        tally
    }
}

/// SplitMix64's finaliser, so that different sets of revisions have different sums. It is part of the format.
fn scatter(Revision(mut bits): Revision) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    pub revision: Revision,
    pub rows: Tally,
    /// The [fingerprint](crate::Cipher::fingerprint) under which every byte of the file was written, free pages too.
    pub encryption: u32,
    /// Whether a server has the file, or was killed. Then the file may be behind its log, and only the mark can tell.
    pub is_open: bool,
}

impl Summary {
    pub const BYTES: usize = 33;

    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(Self::BYTES);
        bytes.put_u64(self.revision.0);
        bytes.put_u64(self.rows.count);
        bytes.put_u64(self.rows.digest);
        bytes.put_u32(self.encryption);
        bytes.put_u8(self.is_open.into());
        bytes.put_u32(crc32fast::hash(&bytes));
        bytes
    }

    /// `None` means that the bytes are damaged.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut rest = bytes.get(..Self::BYTES)?;
        let summary = Self {
            revision: Revision(rest.get_u64()),
            rows: Tally { count: rest.get_u64(), digest: rest.get_u64() },
            encryption: rest.get_u32(),
            is_open: rest.get_u8() == 1,
        };
        (summary.to_bytes() == bytes).then_some(summary)
    }
}

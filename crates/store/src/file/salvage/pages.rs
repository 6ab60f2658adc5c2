//! The pages of a damaged database, read without SQLite, which gives up at the first fault.
//!
//! This follows "Database File Format" in SQLite's documentation. No input makes it panic or loop.

use std::collections::{HashMap, HashSet};

use super::record::{Record, varint};
use crate::file::database::PAGE_BYTES;

const LOG_HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
const INTERIOR: u8 = 0x05;
const LEAF: u8 = 0x0d;
/// The table of objects is the first that is made, in every format.
const OBJECTS_ROOT: u32 = 2;

pub(super) struct Pages<'a>(HashMap<u32, &'a [u8]>);

impl<'a> Pages<'a> {
    /// The database's pages, with the log's committed frames over them.
    pub fn new(database: &'a [u8], log: &'a [u8]) -> Self {
        let mut pages: HashMap<_, _> = (1..).zip(database.chunks(PAGE_BYTES)).collect();
        let frames = log.get(LOG_HEADER_BYTES..).unwrap_or_default().chunks_exact(FRAME_HEADER_BYTES + PAGE_BYTES);
        let frames: Vec<_> = frames.filter(|frame| number(frame, 0) != Some(0)).collect();
        // Frames from the log's earlier rounds have other salts. Checksums are passed over, because each depends on all
        // before it, and the rows have their own.
        let in_header = log.get(16..24).filter(|salts| frames.iter().any(|frame| frame[8..16] == **salts));
        let salts = in_header.or(frames.first().map(|frame| &frame[8..16]));
        let mut transaction = Vec::new();
        for frame in frames.iter().filter(|frame| Some(&frame[8..16]) == salts) {
            transaction.extend(number(frame, 0).map(|page| (page, &frame[FRAME_HEADER_BYTES..])));
            let is_commit = number(frame, 4) != Some(0);
            if is_commit {
                pages.extend(transaction.drain(..));
            }
        }
        Self(pages)
    }

    /// Every page that looks like a leaf of a table. No other kind of page starts as they do.
    pub fn leaves(&self) -> impl Iterator<Item = u32> {
        self.0.iter().filter(|(_, page)| page.first() == Some(&LEAF)).map(|(number, _)| *number)
    }

    /// The pages that the root of the table of objects still leads to.
    pub fn reachable(&self) -> HashSet<u32> {
        let (mut reached, mut due) = (HashSet::new(), vec![OBJECTS_ROOT]);
        while let Some(next) = due.pop() {
            if let Some(page) = self.0.get(&next).filter(|page| reached.insert(next) && page.first() == Some(&INTERIOR))
            {
                due.extend(cells(page, 12).filter_map(|cell| number(cell, 0)).chain(number(page, 8)));
            }
        }
        reached
    }

    /// The free pages, which still hold deleted rows, unless their list is damaged.
    pub fn free(&self) -> Option<HashSet<u32>> {
        let header = self.0.get(&1).filter(|page| page.starts_with(b"SQLite format 3\0"))?;
        let (mut free, mut trunk) = (HashSet::new(), number(header, 32)?);
        while trunk != 0 && free.insert(trunk) {
            let page = self.0.get(&trunk)?;
            for position in 0..number(page, 4)? as usize {
                free.insert(number(page, 8 + 4 * position)?);
            }
            trunk = number(page, 0)?;
        }
        (free.len() == number(header, 36)? as usize).then_some(free)
    }

    /// The records of a leaf. One whose overflow pages are lost comes cut short.
    pub fn records(&self, leaf: u32) -> impl Iterator<Item = Record> {
        self.0.get(&leaf).into_iter().flat_map(|page| cells(page, 8)).filter_map(|cell| self.record(cell))
    }

    fn record(&self, mut cell: &[u8]) -> Option<Record> {
        let (length, row_id) = (usize::try_from(varint(&mut cell)?).ok()?, varint(&mut cell)?);
        let local = local_bytes(length);
        let (mut bytes, mut next) = (cell.get(..local).unwrap_or(cell).to_vec(), number(cell, local));
        let mut seen = HashSet::new();
        while bytes.len() < length
            && let Some(page) = next.filter(|next| seen.insert(*next)).and_then(|next| self.0.get(&next))
        {
            bytes.extend_from_slice(page.get(4..).unwrap_or_default());
            next = number(page, 0);
        }
        bytes.truncate(length);
        Some(Record { row_id, bytes })
    }
}

/// How much of a record of this length is on its leaf.
fn local_bytes(length: usize) -> usize {
    let (most, least) = (PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 / 255 - 23);
    if length <= most {
        return length;
    }
    Some(least + (length - least) % (PAGE_BYTES - 4)).filter(|&local| local <= most).unwrap_or(least)
}

/// The bytes from the start of each cell on. Their offsets follow the page's header.
fn cells(page: &[u8], header_bytes: usize) -> impl Iterator<Item = &[u8]> {
    let short = |at: usize| Some(usize::from(u16::from_be_bytes(*page.get(at..)?.first_chunk()?)));
    let offsets = (0..short(3).unwrap_or(0)).map_while(move |cell| short(header_bytes + 2 * cell));
    offsets.filter_map(|offset| page.get(offset..))
}

fn number(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

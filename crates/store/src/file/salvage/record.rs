//! SQLite's records, read back into rows and summaries.

use crate::{
    Revision,
    file::{rows::Row, summary::Summary},
};

pub(super) struct Record {
    pub row_id: u64,
    pub bytes: Vec<u8>,
}

enum Column<'a> {
    Null,
    Integer(u64),
    Bytes(&'a [u8]),
}

impl Record {
    /// The row, which may yet fail its checksum.
    pub fn row(&self) -> Option<Row<'_>> {
        use Column::{Bytes, Integer, Null};
        let columns = self.columns()?;
        let [Null, Bytes(prefix), Bytes(key), Bytes(api_version), expires_at, Integer(checksum), Bytes(value)] =
            &columns[..]
        else {
            return None;
        };
        Some(Row {
            revision: Revision(self.row_id),
            prefix: str::from_utf8(prefix).ok()?,
            key: str::from_utf8(key).ok()?,
            api_version: str::from_utf8(api_version).ok()?,
            expires_at: if let Integer(time) = expires_at { Some(*time) } else { None },
            checksum: u32::try_from(*checksum).ok()?,
            value: (*value).into(),
        })
    }

    pub fn summary(&self) -> Option<Summary> {
        let [Column::Bytes(bytes)] = self.columns()?[..] else { return None };
        Summary::from_bytes(bytes)
    }

    /// A header gives each column's type and length, and the values follow. No number that kelson stores is negative.
    fn columns(&self) -> Option<Vec<Column<'_>>> {
        let header_bytes = usize::try_from(varint(&mut &self.bytes[..])?).ok()?;
        let (mut header, mut values) = self.bytes.split_at_checked(header_bytes)?;
        varint(&mut header)?;
        let mut take = |length: u64| {
            let (value, rest) = values.split_at(usize::try_from(length).unwrap_or(usize::MAX).min(values.len()));
            values = rest;
            value
        };
        let integer = |bytes: &[u8]| Column::Integer(bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)));
        let mut columns = Vec::new();
        while !header.is_empty() {
            columns.push(match varint(&mut header)? {
                0 => Column::Null,
                length @ 1..=4 => integer(take(length)),
                5 => integer(take(6)),
                6 => integer(take(8)),
                constant @ (8 | 9) => Column::Integer(constant - 8),
                code @ 12.. => Column::Bytes(take((code - 12) / 2)),
                _ => return None,
            });
        }
        Some(columns)
    }
}

/// SQLite's variable-length integer: up to eight groups of seven bits, high ones first, and then a whole byte.
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | u64::from(*bytes.split_off_first()?))
}

//! A snapshot on its way from a server to a file.
//!
//! The server sends rows straight from memory, so it needs no room on any disk. The stream is [`MAGIC`], the summary,
//! and then each row as a length of four bytes and a protobuf message. The receiver makes a store's file of it.

use std::{
    io::{self, BufReader, Read},
    path::Path,
    sync::Arc,
    vec,
};

use bytes::BufMut;
use prost::Message;

use super::{database::Database, fault::Fault, paths::Paths, rows::Row, summary::Summary};
use crate::{Cipher, Draft, Error, Object, OpenError, Snapshot};

const MAGIC: &[u8; 16] = b"kelson snapshot\n";
const CHUNK_BYTES: usize = 128 << 10;

#[derive(Message)]
struct SentRow {
    #[prost(uint64, tag = 1)]
    revision: u64,
    #[prost(string, tag = 2)]
    prefix: String,
    #[prost(string, tag = 3)]
    key: String,
    #[prost(string, tag = 4)]
    api_version: String,
    #[prost(uint64, optional, tag = 5)]
    expires_at: Option<u64>,
    #[prost(fixed32, tag = 6)]
    checksum: u32,
    #[prost(bytes, tag = 7)]
    value: Vec<u8>,
}

/// A snapshot as a stream of bytes, encrypted as the store is. Each chunk is made when it is asked for.
pub struct Chunks {
    head: Vec<u8>,
    objects: vec::IntoIter<(Arc<str>, Arc<Object>)>,
    cipher: Arc<dyn Cipher>,
}

impl Snapshot {
    /// What [`save`] and [`restore`](crate::restore) read.
    pub fn into_chunks(self) -> Chunks {
        let objects = self.objects();
        let rows = objects.iter().map(|(_, object)| object.revision()).collect();
        let summary = Summary { revision: self.revision, rows, encryption: self.cipher.fingerprint(), is_open: false };
        Chunks { head: [&MAGIC[..], &summary.to_bytes()].concat(), objects: objects.into_iter(), cipher: self.cipher }
    }
}

impl Iterator for Chunks {
    type Item = Result<Vec<u8>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut chunk = std::mem::take(&mut self.head);
        while chunk.len() < CHUNK_BYTES
            && let Some((prefix, object)) = self.objects.next()
        {
            match Row::seal(&prefix, &object, &*self.cipher) {
                Ok(row) => send(row, &mut chunk),
                Err(fault) => return Some(Err(Error::Malformed(fault.to_string()))),
            }
        }
        (!chunk.is_empty()).then_some(Ok(chunk))
    }
}

fn send(row: Row, out: &mut Vec<u8>) {
    let message = SentRow {
        revision: row.revision.0,
        prefix: row.prefix.into(),
        key: row.key.into(),
        api_version: row.api_version.into(),
        expires_at: row.expires_at,
        checksum: row.checksum,
        value: row.value.into_owned(),
    };
    out.put_u32(u32::try_from(message.encoded_len()).unwrap_or(u32::MAX));
    // A `Vec` takes any write.
    let _ = message.encode(out);
}

/// Writes a snapshot to `target`, and returns its size. An earlier file stays until the new one has proved whole.
pub fn save(snapshot: impl Read, target: &Path) -> Result<u64, OpenError> {
    let save = || {
        let paths = Paths::named(target)?;
        let draft = receive(snapshot, paths.folder())?;
        Database::open_draft(&draft)?.verify(|_| Ok(()))?;
        draft.file().sync_all()?;
        let bytes = draft.file().metadata()?.len();
        draft.rename(&paths.database)?;
        paths.sync_folder()?;
        Ok(bytes)
    };
    save().map_err(|fault: Fault| OpenError::NotSaved { path: target.to_owned(), cause: fault.to_string() })
}

/// Makes a database, which is yet to be verified, of a stream or of a database's own bytes.
pub(super) fn receive(input: impl Read, folder: &Path) -> Result<Draft, Fault> {
    let (mut input, draft) = (BufReader::with_capacity(CHUNK_BYTES, input), Draft::new_in(folder)?);
    let opening = take(&mut input, MAGIC.len())?;
    if opening != MAGIC {
        io::copy(&mut opening.chain(input), &mut draft.file())?;
        return Ok(draft);
    }
    let garbled = || Fault::Corrupt("the snapshot is garbled".into());
    let summary = Summary::from_bytes(&take(&mut input, Summary::BYTES)?).ok_or_else(garbled)?;
    Database::build(&draft, |database| {
        for _ in 0..summary.rows.count {
            let length = u32::from_be_bytes(take(&mut input, 4)?.try_into().map_err(|_| garbled())?);
            let sent = SentRow::decode(&*take(&mut input, length as usize)?).map_err(|_| garbled())?;
            let row = Row {
                revision: crate::Revision(sent.revision),
                prefix: &sent.prefix,
                key: &sent.key,
                api_version: &sent.api_version,
                expires_at: sent.expires_at,
                checksum: sent.checksum,
                value: sent.value.into(),
            };
            row.verify()?;
            database.insert(&row)?;
        }
        Ok(summary)
    })?;
    Ok(draft)
}

/// Memory grows with what arrives, and not with what a damaged length asks for.
fn take(input: &mut impl Read, length: usize) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::with_capacity(length.min(CHUNK_BYTES));
    input.take(length as u64).read_to_end(&mut bytes)?;
    if bytes.len() == length { Ok(bytes) } else { Err(Fault::Corrupt("the snapshot is cut short".into())) }
}

//! Objects in key order, with snapshots that cost one pointer copy.

use std::{ops::Range, sync::Arc};

use crate::{Key, Object};

/// A chunk that outgrows this is split in two.
const CHUNK: usize = 256;

type Chunk = Arc<Vec<Arc<Object>>>;

/// A sorted list cut into shared, non-empty chunks. A write copies what a snapshot still holds, and otherwise works
/// in place. Unlike a search tree, it also knows an object's position, which gives a page its remaining count.
#[derive(Clone, Default)]
pub(crate) struct Table {
    chunks: Arc<Vec<Chunk>>,
    len: usize,
    bytes: usize,
}

impl Table {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The weight of its objects.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        let chunk = self.chunks.get(self.chunk_for(key))?;
        chunk.get(search(chunk, key).ok()?)
    }

    /// Returns the version that it replaced.
    pub fn insert(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        let position = self.chunk_for(object.key());
        self.bytes += object.weight();
        let chunks = Arc::make_mut(&mut self.chunks);
        if chunks.is_empty() {
            chunks.push(Chunk::default());
        }
        let chunk = Arc::make_mut(&mut chunks[position]);
        match search(chunk, object.key()) {
            Ok(at) => {
                self.bytes -= chunk[at].weight();
                return Some(std::mem::replace(&mut chunk[at], object));
            }
            Err(at) => chunk.insert(at, object),
        }
        self.len += 1;
        if chunk.len() >= CHUNK {
            let upper = chunk.split_off(CHUNK / 2);
            chunks.insert(position + 1, Arc::new(upper));
        }
        None
    }

    pub fn remove(&mut self, key: &Key) {
        let position = self.chunk_for(key);
        let Some(Ok(at)) = self.chunks.get(position).map(|chunk| search(chunk, key)) else { return };
        let chunks = Arc::make_mut(&mut self.chunks);
        let chunk = Arc::make_mut(&mut chunks[position]);
        self.bytes -= chunk.remove(at).weight();
        self.len -= 1;
        if chunk.is_empty() {
            chunks.remove(position);
        }
    }

    /// The number of objects whose keys are `before` some point in the order.
    pub fn rank(&self, before: impl Fn(&str) -> bool) -> usize {
        let is_before = |object: &Arc<Object>| before(object.key().as_str());
        let whole = self.chunks.partition_point(|chunk| chunk.last().is_some_and(is_before));
        let partial = self.chunks.get(whole).map_or(0, |chunk| chunk.partition_point(is_before));
        self.chunks.iter().take(whole).map(|chunk| chunk.len()).sum::<usize>() + partial
    }

    /// The objects at these positions.
    pub fn range(&self, positions: Range<usize>) -> impl Iterator<Item = &Arc<Object>> {
        self.iter().skip(positions.start).take(positions.len())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.chunks.iter().flat_map(|chunk| chunk.iter())
    }

    /// The last chunk that starts at or before the key, or else the first.
    fn chunk_for(&self, key: &Key) -> usize {
        self.chunks.partition_point(|chunk| chunk.first().is_some_and(|first| first.key() <= key)).saturating_sub(1)
    }
}

fn search(chunk: &[Arc<Object>], key: &Key) -> Result<usize, usize> {
    chunk.binary_search_by(|object| object.key().cmp(key))
}

//! A stored object's JSON: a whole body, or edits of the body of a like object.

use std::{borrow::Cow, num::NonZeroU32, sync::Arc};

use bytes::Bytes;

use crate::{Body, Revision, TypeMeta, delta};

pub struct Text {
    /// The body itself, unless there are edits. They apply to its tail.
    keyframe: Arc<Body>,
    edits: Option<Box<[u8]>>,
    /// These two are of the edited body.
    len: u32,
    metadata_end: Option<NonZeroU32>,
}

/// A run of a text's bytes.
pub struct Piece<'a> {
    pub bytes: &'a [u8],
    within: Option<&'a Body>,
}

impl Piece<'_> {
    /// The bytes, to be held for longer than the text. Those of a keyframe are not copied.
    pub fn share(&self) -> Bytes {
        self.within.map_or_else(|| Bytes::copy_from_slice(self.bytes), |body| body.share(self.bytes))
    }
}

impl Text {
    pub(crate) fn whole(body: Arc<Body>) -> Self {
        Self { keyframe: body, edits: None, len: 0, metadata_end: None }
    }

    /// `edits` make `body` of the keyframe.
    pub(crate) fn edited(keyframe: Arc<Body>, edits: Box<[u8]>, body: &Body) -> Self {
        let metadata_end = body.known_metadata_end().and_then(|end| NonZeroU32::new(end as u32));
        Self { keyframe, edits: Some(edits), len: body.json().len() as u32, metadata_end }
    }

    pub fn api_version(&self) -> &str {
        self.keyframe.api_version()
    }

    /// The length of the body.
    #[expect(clippy::len_without_is_empty, reason = "no body is empty")]
    pub fn len(&self) -> usize {
        if self.edits.is_some() { self.len as usize } else { self.keyframe.json().len() }
    }

    /// The bytes that it does not borrow.
    #[cfg(test)]
    pub(crate) fn own_bytes(&self) -> usize {
        self.edits.as_ref().map_or(self.len(), |edits| edits.len())
    }

    pub(crate) fn body(&self) -> Cow<'_, Body> {
        match self.edits {
            None => Cow::Borrowed(&self.keyframe),
            Some(_) => {
                let body = self.keyframe.with_tail(self.len(), self.tail().map(|piece| piece.bytes));
                Cow::Owned(body.with_metadata_end(self.metadata_end.map(|end| end.get() as usize)))
            }
        }
    }

    /// Appends the JSON that a client sees. Items of a list pass no type, and a dry-run create no revision.
    pub fn write_json(&self, out: &mut Vec<u8>, type_meta: Option<TypeMeta>, revision: Option<Revision>) {
        out.reserve(self.len() + 160);
        self.write_head(out, type_meta, revision);
        self.tail().for_each(|piece| out.extend_from_slice(piece.bytes));
    }

    /// The part of [`Self::write_json`] that comes before [`Self::tail`].
    pub fn write_head(&self, out: &mut Vec<u8>, type_meta: Option<TypeMeta>, revision: Option<Revision>) {
        self.keyframe.write_head(out, type_meta, revision);
    }

    pub fn tail(&self) -> impl Iterator<Item = Piece<'_>> {
        let (within, base) = (Some(&*self.keyframe), self.keyframe.tail());
        let whole = self.edits.is_none().then_some((&[][..], base));
        let runs = whole.into_iter().chain(delta::runs(base, self.edits.as_deref().unwrap_or_default()));
        runs.flat_map(move |(inserted, copied)| {
            [Piece { bytes: inserted, within: None }, Piece { bytes: copied, within }]
        })
    }
}

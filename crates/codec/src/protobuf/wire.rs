//! Protobuf's wire format: tags, varints and length-delimited fields.

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

const CUT_SHORT: &str = "it ends in the middle of a field";
const WRONG_TYPE: &str = "a field has the wrong wire type";

/// Appends fields to a message.
#[derive(Default)]
pub struct Writer(Vec<u8>);

/// Where a nested message's length will go.
pub(super) struct Opened(usize);

impl From<Vec<u8>> for Writer {
    fn from(written: Vec<u8>) -> Self {
        Self(written)
    }
}

impl Writer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    pub fn integer(&mut self, number: u32, value: i64) {
        self.tag(number, VARINT);
        self.varint(value as u64);
    }

    pub fn double(&mut self, number: u32, value: f64) {
        self.tag(number, FIXED_64);
        self.raw(&value.to_le_bytes());
    }

    pub fn bytes(&mut self, number: u32, bytes: &[u8]) {
        self.header(number, bytes.len());
        self.raw(bytes);
    }

    pub fn nested(&mut self, number: u32, write: impl FnOnce(&mut Self)) {
        let opened = self.open(number);
        write(self);
        self.close(opened);
    }

    /// Bets on a length of one byte; [`Self::close`] makes room if it was wrong.
    pub(super) fn open(&mut self, number: u32) -> Opened {
        self.header(number, 0);
        Opened(self.0.len())
    }

    pub(super) fn close(&mut self, Opened(start): Opened) {
        let (end, length) = (self.0.len(), self.0.len() - start);
        let size = varint_size(length);
        if size > 1 {
            self.0.resize(end + size - 1, 0);
            self.0.copy_within(start..end, start + size - 1);
        }
        for (i, byte) in self.0[start - 1..][..size].iter_mut().enumerate() {
            *byte = (length >> (7 * i)) as u8 & 0x7f | if i + 1 < size { 0x80 } else { 0 };
        }
    }

    pub(super) fn header(&mut self, number: u32, length: usize) {
        self.tag(number, DELIMITED);
        self.varint(length as u64);
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn tag(&mut self, number: u32, wire_type: u64) {
        self.varint(u64::from(number) << 3 | wire_type);
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

fn varint_size(value: usize) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

/// The size of a length-delimited field whose number is below 16.
pub(super) fn delimited_size(length: usize) -> usize {
    1 + varint_size(length) + length
}

#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Varint(u64),
    Fixed64([u8; 8]),
    Fixed32,
    Bytes(&'a [u8]),
}

impl<'a> Payload<'a> {
    pub fn integer(self) -> Result<i64, &'static str> {
        if let Self::Varint(value) = self { Ok(value as i64) } else { Err(WRONG_TYPE) }
    }

    pub fn double(self) -> Result<f64, &'static str> {
        if let Self::Fixed64(bytes) = self { Ok(f64::from_le_bytes(bytes)) } else { Err(WRONG_TYPE) }
    }

    pub fn bytes(self) -> Result<&'a [u8], &'static str> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(WRONG_TYPE) }
    }
}

/// Yields a message's fields with their numbers.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn varint(&mut self) -> Result<u64, &'static str> {
        let last = self.0.iter().take(10).position(|byte| *byte < 0x80).ok_or(CUT_SHORT)?;
        Ok(self.take(last + 1)?.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], &'static str> {
        self.0.split_off(..length).ok_or(CUT_SHORT)
    }

    fn field(&mut self) -> Result<(u32, Payload<'a>), &'static str> {
        let tag = self.varint()?;
        let number = u32::try_from(tag >> 3).ok().filter(|number| *number > 0).ok_or("a field has no valid number")?;
        let payload = match tag & 7 {
            VARINT => Payload::Varint(self.varint()?),
            FIXED_64 => Payload::Fixed64(self.take(8)?.try_into().map_err(|_| CUT_SHORT)?),
            FIXED_32 => self.take(4).map(|_| Payload::Fixed32)?,
            DELIMITED => {
                let length = usize::try_from(self.varint()?).map_err(|_| CUT_SHORT)?;
                Payload::Bytes(self.take(length)?)
            }
            _ => return Err("a field has an unsupported wire type"),
        };
        Ok((number, payload))
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Result<(u32, Payload<'a>), &'static str>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.0.is_empty()).then(|| self.field().inspect_err(|_| self.0 = &[]))
    }
}

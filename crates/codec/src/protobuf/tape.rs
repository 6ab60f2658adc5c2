//! An index of the values in JSON text, so that they can be visited in protobuf's order without being copied.
//!
//! It is for text that the server wrote. It is safe on any other, but does not check the grammar.

use std::borrow::Cow;

pub(super) struct Tape<'a> {
    json: &'a [u8],
    tokens: Vec<Token>,
}

/// A value or a key. A container's children follow it directly.
struct Token {
    start: usize,
    end: usize,
    /// The position of the first token that is not inside this one.
    after: usize,
    has_escapes: bool,
}

impl<'a> Tape<'a> {
    /// `None` if a string or a bracket is not closed, or the text is nested deeper than `max_depth`.
    pub fn index(json: &'a [u8], max_depth: usize) -> Option<Self> {
        let mut tokens: Vec<Token> = Vec::with_capacity(json.len() / 6);
        let mut open = Vec::with_capacity(16);
        let mut at = 0;
        while let Some(&byte) = json.get(at) {
            let (start, mut has_escapes) = (at, false);
            at += 1;
            match byte {
                b',' | b':' | b' ' | b'\n' | b'\r' | b'\t' => continue,
                b'}' | b']' => {
                    let after = tokens.len();
                    let container: &mut Token = tokens.get_mut::<usize>(open.pop()?)?;
                    (container.end, container.after) = (at, after);
                    continue;
                }
                b'{' | b'[' if open.len() == max_depth => return None,
                b'{' | b'[' => open.push(tokens.len()),
                b'"' => loop {
                    at += quote_or_backslash(json.get(at..)?)? + 1;
                    if json.get(at - 1) == Some(&b'"') {
                        break;
                    }
                    (at, has_escapes) = (at + 1, true);
                },
                _ => at += json.get(at..)?.iter().take_while(|byte| !b",}] \n\r\t".contains(byte)).count(),
            }
            tokens.push(Token { start, end: at, after: tokens.len() + 1, has_escapes });
        }
        open.is_empty().then_some(Self { json, tokens })
    }

    pub fn root(&self) -> Option<Node<'_>> {
        self.node(0)
    }

    fn node(&self, position: usize) -> Option<Node<'_>> {
        Some(Node { tape: self, position, token: self.tokens.get(position)? })
    }
}

/// Most strings end before a vectorised search has got going, and a loop over bytes mispredicts the end of each.
fn quote_or_backslash(text: &[u8]) -> Option<usize> {
    let Some(start) = text.first_chunk().copied().map(u128::from_le_bytes) else {
        return memchr::memchr2(b'"', b'\\', text);
    };
    let all = |byte| u128::from_le_bytes([byte; 16]);
    // Subtracting one sets the top bit of the first byte that is zero.
    let zeros = |word: u128| word.wrapping_sub(all(1)) & !word & all(0x80);
    match zeros(start ^ all(b'"')) | zeros(start ^ all(b'\\')) {
        0 => memchr::memchr2(b'"', b'\\', text),
        found => Some(found.trailing_zeros() as usize / 8),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    tape: &'a Tape<'a>,
    position: usize,
    token: &'a Token,
}

impl<'a> Node<'a> {
    /// The value as it is written.
    pub fn json(self) -> &'a [u8] {
        self.tape.json.get(self.token.start..self.token.end).unwrap_or_default()
    }

    pub fn starts_with(self, byte: u8) -> bool {
        self.tape.json.get(self.token.start) == Some(&byte)
    }

    pub fn unless_null(self) -> Option<Self> {
        (!self.starts_with(b'n')).then_some(self)
    }

    pub fn string(self) -> Option<Cow<'a, [u8]>> {
        match self.json() {
            [b'"', text @ .., b'"'] if !self.token.has_escapes => Some(Cow::Borrowed(text)),
            json => serde_json::from_slice::<String>(json).ok().map(|text| Cow::Owned(text.into_bytes())),
        }
    }

    pub fn parse<T: std::str::FromStr>(self) -> Option<T> {
        str::from_utf8(self.json()).ok()?.parse().ok()
    }

    pub fn elements(self) -> Option<impl Iterator<Item = Node<'a>>> {
        self.starts_with(b'[').then(|| self.children())
    }

    pub fn members(self) -> Option<impl Iterator<Item = (Node<'a>, Node<'a>)>> {
        let mut children = self.children();
        self.starts_with(b'{').then(|| std::iter::from_fn(move || children.next().zip(children.next())))
    }

    fn children(self) -> impl Iterator<Item = Node<'a>> {
        let inside = move |position| if position < self.token.after { self.tape.node(position) } else { None };
        std::iter::successors(inside(self.position + 1), move |child| inside(child.token.after))
    }
}

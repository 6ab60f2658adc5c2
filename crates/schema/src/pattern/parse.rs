//! Reads groups, alternatives and repetitions into a tree. Nothing is captured, since only whole matches are used.

use regex_syntax::hir::{Class, ClassUnicode, Dot, Hir, Look, Repetition};

use super::cursor::Cursor;
use super::{TOO_LARGE, classes, refusal};

/// It also bounds the product of repetitions that stand inside each other.
const MAX_COUNT: u32 = 1000;
/// Of groups and repetitions. The engine's compiler recurses, and this fits an ordinary thread's stack.
pub(super) const MAX_DEPTH: usize = 100;
const MAX_SOURCE_BYTES: usize = 100_000;

pub(super) fn parse(source: &str) -> Result<Hir, String> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(refusal(TOO_LARGE, source));
    }
    let mut parser = Parser { cursor: Cursor::new(source), group: Group::default(), outer: Vec::new() };
    while !parser.cursor.rest.is_empty() {
        parser.step()?;
        if parser.outer.len() + parser.group.sequence.last().map_or(0, |piece| piece.depth) > MAX_DEPTH {
            return Err(refusal("expression nests too deeply", source));
        }
    }
    if parser.outer.is_empty() { Ok(parser.group.close().hir) } else { Err(refusal("missing closing )", source)) }
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multi_line: bool,
    dot_matches_newline: bool,
    lazy: bool,
}

struct Piece {
    hir: Hir,
    /// How often its most repeated part is repeated.
    copies: u32,
    depth: usize,
}

impl Piece {
    fn join(pieces: Vec<Self>, join: fn(Vec<Hir>) -> Hir) -> Self {
        let copies = pieces.iter().map(|piece| piece.copies).max().unwrap_or(1);
        let depth = pieces.iter().map(|piece| piece.depth).max().unwrap_or(0) + usize::from(pieces.len() > 1);
        Self { hir: join(pieces.into_iter().map(|piece| piece.hir).collect()), copies, depth }
    }
}

#[derive(Default)]
struct Group {
    flags: Flags,
    alternatives: Vec<Piece>,
    /// The alternative that is being read.
    sequence: Vec<Piece>,
}

impl Group {
    fn end_alternative(&mut self) {
        self.alternatives.push(Piece::join(std::mem::take(&mut self.sequence), Hir::concat));
    }

    fn close(mut self) -> Piece {
        self.end_alternative();
        Piece::join(self.alternatives, Hir::alternation)
    }
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    group: Group,
    outer: Vec<Group>,
}

impl Parser<'_> {
    fn step(&mut self) -> Result<(), String> {
        let (start, flags) = (self.cursor.rest, self.group.flags);
        if let Some((min, max)) = self.cursor.counts() {
            self.repeat(min, max, start)?;
        } else if self.cursor.eat("(") {
            self.open(start)?;
        } else if self.cursor.eat(")") {
            let outer = self.outer.pop().ok_or_else(|| refusal("unexpected )", self.cursor.source))?;
            let inner = std::mem::replace(&mut self.group, outer);
            self.group.sequence.push(inner.close());
        } else if self.cursor.eat("|") {
            self.group.end_alternative();
        } else if self.cursor.eat(".") {
            self.push(Hir::dot(if flags.dot_matches_newline { Dot::AnyChar } else { Dot::AnyCharExceptLF }));
        } else if self.cursor.eat(r"\Q") {
            let quoted = self.cursor.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.cursor.rest));
            quoted.chars().try_for_each(|letter| self.literal(letter.into()))?;
        } else if let Some(look) = self.assertion() {
            self.push(Hir::look(look));
        } else if let Some(class) = self.cursor.bracketed_class(flags.ignore_case)? {
            self.push(Hir::class(Class::Unicode(class)));
        } else if let Some(class) = self.cursor.escaped_class(flags.ignore_case)? {
            self.push(Hir::class(Class::Unicode(class)));
        } else if let Some(code) = self.cursor.code_point()? {
            self.literal(code)?;
        }
        Ok(())
    }

    fn push(&mut self, hir: Hir) {
        self.group.sequence.push(Piece { hir, copies: 1, depth: 0 });
    }

    fn literal(&mut self, code: u32) -> Result<(), String> {
        let class = ClassUnicode::new(classes::range(code, code));
        let class = self.cursor.finish(class, self.group.flags.ignore_case, false)?;
        self.push(Hir::class(Class::Unicode(class)));
        Ok(())
    }

    fn assertion(&mut self) -> Option<Look> {
        let by_line = self.group.flags.multi_line;
        let assertions = [
            ("^", if by_line { Look::StartLF } else { Look::Start }),
            ("$", if by_line { Look::EndLF } else { Look::End }),
            (r"\A", Look::Start),
            (r"\z", Look::End),
            (r"\b", Look::WordAscii),
            (r"\B", Look::WordAsciiNegate),
        ];
        assertions.into_iter().find(|(spelling, _)| self.cursor.eat(spelling)).map(|(_, look)| look)
    }

    fn repeat(&mut self, min: u32, max: Option<u32>, start: &str) -> Result<(), String> {
        const BAD_COUNT: &str = "invalid repeat count";
        let is_valid = |min, max: Option<u32>| (min..=MAX_COUNT).contains(&max.unwrap_or(min));
        let cursor = &mut self.cursor;
        if !is_valid(min, max) {
            return Err(cursor.refuse(BAD_COUNT, start));
        }
        let greedy = cursor.eat("?") == self.group.flags.lazy;
        let Some(Piece { hir, copies, depth }) = self.group.sequence.pop() else {
            return Err(cursor.refuse("missing argument to repetition operator", start));
        };
        let copies = if max == Some(0) { 1 } else { copies * max.unwrap_or(min).max(1) };
        if copies > MAX_COUNT {
            return Err(cursor.refuse(BAD_COUNT, start));
        }
        // Elsewhere `a++` is possessive, so it must not pass for a repeated repetition.
        let second = cursor.rest;
        if let Some((min, max)) = cursor.counts() {
            if !is_valid(min, max) {
                return Err(cursor.refuse(BAD_COUNT, second));
            }
            cursor.eat("?");
            return Err(cursor.refuse("invalid nested repetition operator", start));
        }
        let hir = Hir::repetition(Repetition { min, max, greedy, sub: hir.into() });
        self.group.sequence.push(Piece { hir, copies, depth: depth + 1 });
        Ok(())
    }

    /// What follows an opening parenthesis: a name, flags or nothing.
    fn open(&mut self, start: &str) -> Result<(), String> {
        const BAD_NAME: &str = "invalid named capture";
        let mut flags = self.group.flags;
        if !["?P<", "?<"].contains(&self.cursor.rest) && (self.cursor.eat("?P<") || self.cursor.eat("?<")) {
            let name = self.cursor.until(">").ok_or_else(|| refusal(BAD_NAME, start))?;
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(self.cursor.refuse(BAD_NAME, start));
            }
        } else if self.cursor.eat("?") {
            let end = self.read_flags(&mut flags);
            if end.ok_or_else(|| self.cursor.refuse("invalid or unsupported Perl syntax", start))? == ')' {
                self.group.flags = flags;
                return Ok(());
            }
        }
        self.outer.push(std::mem::replace(&mut self.group, Group { flags, ..Group::default() }));
        Ok(())
    }

    /// Returns the `:` or `)` that ends them.
    fn read_flags(&mut self, flags: &mut Flags) -> Option<char> {
        let (mut value, mut previous) = (true, '?');
        loop {
            let next = self.cursor.take()?;
            match next {
                'i' => flags.ignore_case = value,
                'm' => flags.multi_line = value,
                's' => flags.dot_matches_newline = value,
                'U' => flags.lazy = value,
                '-' if value => value = false,
                ':' | ')' if previous != '-' => return Some(next),
                _ => return None,
            }
            previous = next;
        }
    }
}

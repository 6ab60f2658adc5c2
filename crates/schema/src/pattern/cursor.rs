//! Reads the parts of a pattern that do not nest: escapes, classes and counts.

use regex_syntax::hir::ClassUnicode;

use super::{TOO_LARGE, classes, refusal};

const BAD_RANGE: &str = "invalid character class range";
/// How many ranges the classes of a pattern may hold together. `\pL` has about 700.
const MAX_RANGES: usize = 200_000;

pub(super) struct Cursor<'a> {
    pub source: &'a str,
    pub rest: &'a str,
    /// How much of the source follows its last `:]`, which spares each `[:` a search in vain.
    after_names: usize,
    ranges: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str) -> Self {
        let after_names = source.rsplit(":]").next().unwrap_or_default().len();
        Self { source, rest: source, after_names, ranges: 0 }
    }

    pub fn take(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next()?;
        self.rest = characters.as_str();
        Some(next)
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|after| self.rest = after).is_some()
    }

    /// What stands before the next `end`, which is passed as well.
    pub fn until(&mut self, end: &str) -> Option<&'a str> {
        let before;
        (before, self.rest) = self.rest.split_once(end)?;
        Some(before)
    }

    /// An error about what has been read since `start` was the rest.
    pub fn refuse(&self, phrase: &str, start: &str) -> String {
        refusal(phrase, &start[..start.len() - self.rest.len()])
    }

    /// The least and the greatest count of a repetition operator. A brace that opens none is a literal.
    pub fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        for (operator, counts) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(operator) {
                return Some(counts);
            }
        }
        let inside = self.rest.strip_prefix('{')?;
        let (inside, after) = inside.split_at(inside.find(|next: char| !next.is_ascii_digit() && next != ',')?);
        let count = |digits: &str| {
            let is_number = digits == "0" || (!digits.is_empty() && !digits.starts_with('0') && !digits.contains(','));
            is_number.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let counts = match inside.split_once(',') {
            None => (count(inside)?, count(inside)),
            Some((least, "")) => (count(least)?, None),
            Some((least, most)) => (count(least)?, Some(count(most)?)),
        };
        self.rest = after.strip_prefix('}')?;
        Some(counts)
    }

    /// One code point, plain or escaped. None at the end.
    pub fn code_point(&mut self) -> Result<Option<u32>, String> {
        let start = self.rest;
        if !self.eat(r"\") {
            return Ok(self.take().map(u32::from));
        }
        let code = match self.take().ok_or_else(|| refusal("trailing backslash at end of expression", ""))? {
            'a' => Some(0x07),
            't' => Some(0x09),
            'n' => Some(0x0a),
            'v' => Some(0x0b),
            'f' => Some(0x0c),
            'r' => Some(0x0d),
            'x' => self.hexadecimal(),
            first @ '0'..='7' => self.octal(first),
            sign => (sign.is_ascii() && !sign.is_ascii_alphanumeric()).then_some(sign.into()),
        };
        code.map(Some).ok_or_else(|| self.refuse("invalid escape sequence", start))
    }

    fn hexadecimal(&mut self) -> Option<u32> {
        if !self.eat("{") {
            let (high, low) = (self.take()?, self.take()?);
            return Some(high.to_digit(16)? * 16 + low.to_digit(16)?);
        }
        let mut code = None;
        while !self.eat("}") {
            let longer = code.unwrap_or(0) * 16 + self.take()?.to_digit(16)?;
            code = Some((longer <= u32::from(char::MAX)).then_some(longer)?);
        }
        code
    }

    /// A lone digit other than zero would be a back reference.
    fn octal(&mut self, first: char) -> Option<u32> {
        let more = self.rest.bytes().take(2).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
        let digits;
        (digits, self.rest) = self.rest.split_at(more);
        (first == '0' || more > 0).then(|| u32::from_str_radix(&format!("{first}{digits}"), 8).ok())?
    }

    /// A class such as `\d` or `\pL`, if one comes next.
    pub fn escaped_class(&mut self, ignore_case: bool) -> Result<Option<ClassUnicode>, String> {
        let start = self.rest;
        let Some(letter) = start.strip_prefix('\\').and_then(|after| after.chars().next()) else { return Ok(None) };
        if let Some(class) = classes::perl(letter) {
            self.rest = &start[2..];
            return self.finish(class, ignore_case, letter.is_uppercase()).map(Some);
        }
        if !self.eat(r"\p") && !self.eat(r"\P") {
            return Ok(None);
        }
        let name = match self.take() {
            Some('{') => self.until("}").ok_or_else(|| refusal(BAD_RANGE, start))?,
            _ => &start[2..start.len() - self.rest.len()],
        };
        let class = classes::unicode(name.strip_prefix('^').unwrap_or(name));
        let class = class.ok_or_else(|| self.refuse(BAD_RANGE, start))?;
        self.finish(class, ignore_case, letter.is_uppercase() != name.starts_with('^')).map(Some)
    }

    /// A class in brackets, if one comes next. Such classes neither nest nor have operators.
    pub fn bracketed_class(&mut self, ignore_case: bool) -> Result<Option<ClassUnicode>, String> {
        let start = self.rest;
        if !self.eat("[") {
            return Ok(None);
        }
        let is_negated = self.eat("^");
        let (mut named, mut ranges, first) = (Vec::new(), Vec::new(), self.rest.len());
        while self.rest.len() == first || !self.eat("]") {
            if let Some(class) = self.named_member(ignore_case)? {
                named.extend(class.iter());
                continue;
            }
            let (member, unclosed) = (self.rest, || refusal("missing closing ]", start));
            let low = self.code_point()?.ok_or_else(unclosed)?;
            let is_range = self.rest != "-" && !self.rest.starts_with("-]") && self.eat("-");
            let high = if is_range { self.code_point()?.ok_or_else(unclosed)? } else { low };
            if high < low {
                return Err(self.refuse(BAD_RANGE, member));
            }
            ranges.extend(classes::range(low, high));
        }
        let mut class = self.finish(ClassUnicode::new(ranges), ignore_case, false)?;
        class.union(&ClassUnicode::new(named));
        self.finish(class, false, is_negated).map(Some)
    }

    fn named_member(&mut self, ignore_case: bool) -> Result<Option<ClassUnicode>, String> {
        let start = self.rest;
        if start.len() < self.after_names + "[::]".len() || !self.eat("[:") {
            return self.escaped_class(ignore_case);
        }
        let name = self.until(":]").unwrap_or_default();
        let class = classes::posix(name.strip_prefix('^').unwrap_or(name));
        let class = class.ok_or_else(|| self.refuse(BAD_RANGE, start))?;
        self.finish(class, ignore_case, name.starts_with('^')).map(Some)
    }

    /// Folds before it negates, so that `(?i)[^a]` does not match `A`.
    pub fn finish(&mut self, mut class: ClassUnicode, ignore_case: bool, negate: bool) -> Result<ClassUnicode, String> {
        if ignore_case {
            classes::fold(&mut class);
        }
        if negate {
            class.negate();
        }
        self.ranges += class.ranges().len();
        if self.ranges > MAX_RANGES { Err(refusal(TOO_LARGE, self.source)) } else { Ok(class) }
    }
}

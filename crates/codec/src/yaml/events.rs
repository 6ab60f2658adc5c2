//! The parser's events, corrected where Go's descendant of libyaml differs from the library.
//!
//! The library cannot be configured, so a few spots in the text are padded with a character that is taken out of the
//! scalars again. Inside a scalar or a comment the padding changes nothing.

use std::io::{BufReader, Cursor};

use libyaml_safer::{Encoding, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};

/// The library panics if a block scalar or an escape runs into the end of the text, so the text ends with this line
/// break. Unlike a newline it is kept as it is, and can be told from the scalar's own.
const LAST_BREAK: char = '\u{2028}';
const BREAKS: [char; 5] = ['\n', '\r', '\u{85}', LAST_BREAK, '\u{2029}'];

pub(super) struct Events {
    parser: Parser<BufReader<Cursor<String>>>,
    padding: Option<char>,
    /// The offset of the end, if the last break is not the text's own.
    added_end: Option<u64>,
    /// How many brackets and braces are open.
    flow_depth: usize,
    /// Where the last event began, from 1.
    pub line: u64,
}

impl Events {
    pub fn new(text: &str) -> Result<Self, String> {
        refuse_unprintable(text)?;
        let spots = spots(text);
        let padding = if spots.is_empty() { None } else { Some(unused_character(text)?) };
        let (mut padded, mut copied) = (String::with_capacity(text.len() + 4 * spots.len() + 3), 0);
        for spot in spots {
            padded.push_str(&text[copied..spot]);
            padded.extend(text[..spot].ends_with('\\').then_some('\\').into_iter().chain(padding));
            copied = spot;
        }
        padded.push_str(&text[copied..]);
        let added_end = (!text.ends_with(BREAKS)).then(|| {
            padded.push(LAST_BREAK);
            padded.len() as u64
        });
        let mut parser = Parser::new();
        parser.set_encoding(Encoding::Utf8);
        // The library widens all that it is given at once to four bytes a character.
        parser.set_input(BufReader::new(Cursor::new(padded)));
        Ok(Self { parser, padding, added_end, flow_depth: 0, line: 1 })
    }

    pub fn next(&mut self) -> Result<EventData, String> {
        let mut event = self.parser.parse().map_err(|error| describe(&error))?;
        self.line = event.start_mark.line + 1;
        match &mut event.data {
            EventData::SequenceStart { style: SequenceStyle::Flow, .. }
            | EventData::MappingStart { style: MappingStyle::Flow, .. } => self.flow_depth += 1,
            EventData::SequenceEnd | EventData::MappingEnd => self.flow_depth = self.flow_depth.saturating_sub(1),
            EventData::Scalar { value, style, .. } => {
                let is_last = Some(event.end_mark.index) == self.added_end;
                self.correct(value, *style, is_last).map_err(|why| format!("line {}: {why}", self.line))?;
            }
            _ => {}
        }
        Ok(event.data)
    }

    fn correct(&self, value: &mut String, style: ScalarStyle, is_last: bool) -> Result<(), &'static str> {
        match style {
            ScalarStyle::Literal | ScalarStyle::Folded if is_last && value.ends_with(LAST_BREAK) => drop(value.pop()),
            ScalarStyle::Plain if self.flow_depth > 0 && value.contains('?') => {
                return Err("between brackets or braces, text with a ? must be quoted");
            }
            _ => {}
        }
        let Some(padding) = self.padding.filter(|padding| value.contains(*padding)) else { return Ok(()) };
        if style == ScalarStyle::DoubleQuoted && value.contains(&format!("\\{padding}/")) {
            return Err(r"found unknown escape character: write / for \/");
        }
        *value = value.replace(&format!("\\{padding}"), "").replace(padding, "");
        Ok(())
    }
}

/// The offsets to pad at, in order.
fn spots(text: &str) -> Vec<usize> {
    let (mut spots, mut start) = (Vec::new(), 0);
    for word in text.as_bytes().split(u8::is_ascii_whitespace) {
        let last_comma = word.iter().rposition(|byte| *byte == b',');
        let last_closed_comma = word.windows(2).rposition(|pair| pair == b">,");
        let mut is_escape = false;
        for (at, pair) in word.windows(2).enumerate() {
            is_escape = pair[0] == b'\\' && !is_escape;
            let needs_padding = match pair {
                // In `[a:, b]` Go reads the string `a:`, which the library refuses.
                [b':', b',' | b']' | b'}'] => true,
                // Go knows the escape `\'`, and not `\/`. Padded, each is an escaped backslash.
                [b'\\', b'\'' | b'/'] => is_escape,
                // The library panics on a tag that runs into a comma. Padded, the tag is refused.
                [b'!', b'<'] => last_closed_comma > Some(at),
                [b'!', _] => last_comma > Some(at),
                _ => false,
            };
            spots.extend(needs_padding.then_some(start + at + 1));
        }
        start += word.len() + 1;
    }
    // The library skips a byte order mark at the start of any line. For Go it is text.
    spots.extend(text.match_indices('\u{feff}').map(|(at, _)| at).filter(|at| text[..*at].ends_with(BREAKS)));
    spots.sort_unstable();
    spots
}

/// One of the noncharacters, which Unicode sets aside for such uses, that the text neither holds nor spells.
fn unused_character(text: &str) -> Result<char, String> {
    let lowercase = text.to_ascii_lowercase();
    let is_escaped = |it: &char| ["\\u", "\\u0000"].iter().any(|u| lowercase.contains(&format!("{u}{:x}", *it as u32)));
    let unused = ('\u{fdd0}'..='\u{fdef}').find(|it| !text.contains(*it) && !is_escaped(it));
    unused.ok_or_else(|| "it holds every noncharacter from U+FDD0 to U+FDEF".to_owned())
}

/// The library's own check names no line.
fn refuse_unprintable(text: &str) -> Result<(), String> {
    let is_refused =
        |it: char| (it.is_control() && it != '\t' && !BREAKS.contains(&it)) || matches!(it, '\u{fffe}' | '\u{ffff}');
    let Some((at, found)) = text.char_indices().find(|(_, it)| is_refused(*it)) else { return Ok(()) };
    let line = text[..at].matches('\n').count() + 1;
    let advice = if found == '\0' { "; if this is UTF-16, save it as UTF-8" } else { "" };
    Err(format!("line {line}: control characters are not allowed, and this is U+{:04X}{advice}", u32::from(found)))
}

/// Columns are left out, since padding shifts them.
fn describe(error: &libyaml_safer::Error) -> String {
    let line = error.problem_mark().map_or(0, |mark| mark.line) + 1;
    if error.problem().contains("cannot start any token") {
        return format!("line {line}: {}, such as a tab used to indent, or an unquoted @, % or `", error.problem());
    }
    let context = error.context().zip(error.context_mark());
    let context = context.map(|(what, mark)| format!(" {what} that starts on line {}", mark.line + 1));
    format!("line {line}: {}{}", error.problem(), context.unwrap_or_default())
}

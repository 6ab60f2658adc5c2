//! `'%s of %d'.format([a, b])`

use super::{
    Call, Cost, Function, Literals,
    conversions::{pad_exponent, scalar_text},
    function,
    strings::quote,
};
use crate::{EvalError, error::Result, meter::Meter, types::Kind, value::Value};

pub(super) const FUNCTIONS: &[Function] =
    &[function("string.format(list<dyn>) -> string", format).costs(Cost::Passes(1)).literals(Literals::Template)];

enum Piece<'t> {
    Text(&'t str),
    Clause { verb: char, precision: u8 },
}

fn pieces(template: &str) -> Result<Vec<Piece<'_>>> {
    let (mut pieces, mut rest) = (Vec::new(), template);
    while let Some((text, clause)) = rest.split_once('%') {
        let (precision, clause) = match clause.strip_prefix('.') {
            Some(after) => after.split_at(after.find(|it: char| !it.is_ascii_digit()).unwrap_or(after.len())),
            None => ("6", clause),
        };
        let precision = precision.parse().map_err(|_| EvalError::not_a("a precision from 0 to 255", precision))?;
        let mut characters = clause.chars();
        let clause = match characters.next() {
            Some('%') => Piece::Text("%"),
            Some(verb @ ('s' | 'd' | 'f' | 'e' | 'b' | 'o' | 'x' | 'X')) => Piece::Clause { verb, precision },
            _ => return Err(EvalError::new("% must be followed by one of s, d, f, e, b, o, x, X and %")),
        };
        pieces.extend([Piece::Text(text), clause]);
        rest = characters.as_str();
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

fn check_clause(verb: char, kind: Kind) -> Result<()> {
    let is_integer = matches!(kind, Kind::Int | Kind::Uint);
    let fits = match verb {
        's' => kind.is_ordered() || matches!(kind, Kind::Null | Kind::Type | Kind::List | Kind::Map),
        'f' | 'e' => kind == Kind::Double,
        'b' => is_integer || kind == Kind::Bool,
        'x' | 'X' => is_integer || kind.is_text(),
        _ => is_integer,
    };
    if fits { Ok(()) } else { Err(EvalError::new(format!("%{verb} cannot print a value of type {}", kind.name()))) }
}

/// Checks a literal template against its arguments' kinds, as far as they are known.
pub(crate) fn check_template(template: &str, arguments: &[Option<Kind>]) -> Result<()> {
    let verb = |piece| if let Piece::Clause { verb, .. } = piece { Some(verb) } else { None };
    let verbs: Vec<_> = pieces(template)?.into_iter().filter_map(verb).collect();
    if verbs.len() != arguments.len() {
        return Err(EvalError::new(format!("the template takes {} values, not {}", verbs.len(), arguments.len())));
    }
    verbs.into_iter().zip(arguments).try_for_each(|(verb, kind)| kind.map_or(Ok(()), |kind| check_clause(verb, kind)))
}

fn format<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (mut out, mut arguments) = (Output { text: String::new(), meter: call.meter }, call.list(1)?.iter());
    for piece in pieces(call.text(0)?)? {
        match piece {
            Piece::Text(text) => out.push(text)?,
            Piece::Clause { verb, precision } => {
                let value = arguments.next().ok_or_else(|| EvalError::new("the template takes more values"))??;
                check_clause(verb, value.kind())?;
                out.clause(verb, precision.into(), &value)?;
            }
        }
    }
    Ok(out.text.into())
}

struct Output<'m> {
    text: String,
    meter: &'m Meter,
}

impl Output<'_> {
    fn push(&mut self, text: &str) -> Result<()> {
        self.meter.build_bytes(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    fn clause(&mut self, verb: char, precision: usize, value: &Value) -> Result<()> {
        let integer = value.as_integer().unwrap_or_default();
        let (sign, magnitude) = (if integer < 0 { "-" } else { "" }, integer.unsigned_abs());
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let text = match (verb, value) {
            ('s' | 'd', _) => return self.plain(value),
            ('f', Value::Double(number)) => group_thousands(&format!("{number:.precision$}")),
            (_, Value::Double(number)) => pad_exponent(format!("{number:.precision$e}")),
            (_, Value::Bool(value)) => u8::from(*value).to_string(),
            (_, Value::String(text)) => hex(text.as_bytes()),
            (_, Value::Bytes(bytes)) => hex(bytes),
            ('b', _) => format!("{sign}{magnitude:b}"),
            ('o', _) => format!("{sign}{magnitude:o}"),
            _ => format!("{sign}{magnitude:x}"),
        };
        self.push(&if verb == 'X' { text.to_ascii_uppercase() } else { text })
    }

    fn plain(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Null => self.push("null"),
            Value::String(text) => self.push(text),
            Value::Bytes(bytes) => self.push(&String::from_utf8_lossy(bytes)),
            Value::Type(kind) => self.push(kind.name()),
            Value::List(list) => self.enclosed(["[", "]"], list.iter(), |out, item| out.nested(&item)),
            Value::Map(map) => self.enclosed(["{", "}"], map.iter(), |out, (key, value)| {
                out.nested(&key)?;
                out.push(":")?;
                out.nested(&value)
            }),
            _ => self.push(&scalar_text(value).ok_or_else(EvalError::no_overload)?),
        }
    }

    /// Within a list or a map, values print as their literals.
    fn nested(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::String(text) => self.push(&quote(text)),
            Value::Bytes(bytes) => self.push(&format!("b{}", quote(&String::from_utf8_lossy(bytes)))),
            Value::Double(number) => self.push(&format!("{number:.6}")),
            Value::Duration(duration) => self.push(&format!("duration(\"{duration}\")")),
            Value::Timestamp(time) => self.push(&format!("timestamp(\"{time}\")")),
            _ => self.plain(value),
        }
    }

    fn enclosed<T>(
        &mut self,
        [open, close]: [&str; 2],
        parts: impl Iterator<Item = Result<T>>,
        write: fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.push(open)?;
        for (position, part) in parts.enumerate() {
            self.push(if position > 0 { ", " } else { "" })?;
            write(self, part?)?;
        }
        self.push(close)
    }
}

fn group_thousands(number: &str) -> String {
    let whole = number.find('.').unwrap_or(number.len());
    let mut grouped = String::new();
    for (position, character) in number.char_indices() {
        if position < whole && (whole - position).is_multiple_of(3) && grouped.ends_with(|it: char| it.is_ascii_digit())
        {
            grouped.push(',');
        }
        grouped.push(character);
    }
    grouped
}

//! The `shardSelector` of a list or a watch: calls of `shardRange`, joined by `||`.

use std::{fmt, ops::Range, str::FromStr};

use cel::{
    IdedExpr as Node,
    common::ast::{Expr as Syntax, LiteralValue, operators},
};

use crate::compile::{dotted_name, on_deep_stack, parse};

/// Room for over a thousand ranges.
const MAX_BYTES: usize = 100_000;
const FIELDS: [&str; 2] = ["metadata.uid", "metadata.namespace"];
/// The end of the last range, which is one more than a hash can be.
const END: u128 = 1 << 64;

/// Selects objects by the hash of one field.
#[derive(Debug)]
pub struct ShardSelector {
    field: &'static str,
    ranges: Vec<Range<u128>>,
}

impl ShardSelector {
    /// The dotted path of the field.
    pub fn field(&self) -> &'static str {
        self.field
    }

    pub fn matches(&self, value: &str) -> bool {
        let fnv_1a = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = u128::from(value.bytes().fold(0xcbf2_9ce4_8422_2325, fnv_1a));
        self.ranges.iter().any(|range| range.contains(&hash))
    }

    fn of(tree: &Node) -> Result<Self, String> {
        let (mut selector, mut pending) = (Self { field: "", ranges: Vec::new() }, vec![tree]);
        while let Some(node) = pending.pop() {
            match &node.expr {
                Syntax::Call(call) if call.func_name == operators::LOGICAL_OR => pending.extend(call.args.iter().rev()),
                Syntax::Call(call) if call.func_name == "shardRange" => selector.add(&call.args)?,
                _ => return Err("it may only join calls of shardRange with ||".into()),
            }
        }
        Ok(selector)
    }

    fn add(&mut self, arguments: &[Node]) -> Result<(), String> {
        let [field, start, end] = arguments else { return Err("shardRange takes a field, a start and an end".into()) };
        let path = dotted_name(field).unwrap_or_default();
        let field = FIELDS.into_iter().find(|known| path.strip_prefix("object.") == Some(known));
        let field = field.ok_or("the field must be object.metadata.uid or object.metadata.namespace")?;
        if !self.ranges.is_empty() && field != self.field {
            return Err("all ranges must be of one field".into());
        }
        let range = bound(start).zip(bound(end)).map(|(start, end)| start..end);
        let range = range.ok_or("a bound is '0x' and 16 lower-case hex digits, or '0x10000000000000000'")?;
        if range.is_empty() {
            return Err("a range must start before it ends".into());
        }
        self.field = field;
        self.ranges.push(range);
        Ok(())
    }
}

fn bound(node: &Node) -> Option<u128> {
    let Syntax::Literal(LiteralValue::String(text)) = &node.expr else { return None };
    let text: &str = text.inner();
    let number = u128::from_str_radix(text.strip_prefix("0x")?, 16).ok()?;
    (number <= END && text == format!("{number:#018x}")).then_some(number)
}

impl FromStr for ShardSelector {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err(format!("it is longer than {MAX_BYTES} bytes"));
        }
        on_deep_stack(|| Self::of(&parse(source, false)?.0))
    }
}

/// The one spelling that a list echoes.
impl fmt::Display for ShardSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Range { start, end }) in self.ranges.iter().enumerate() {
            let or = if index == 0 { "" } else { " || " };
            write!(f, "{or}shardRange(object.{}, '{start:#018x}', '{end:#018x}')", self.field)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(field: &str, start: &str, end: &str) -> String {
        format!("shardRange(object.metadata.{field}, '0x{start}', '0x{end}')")
    }

    #[test]
    fn a_range_holds_its_start_and_not_its_end() {
        // The published FNV-1a hash of "a" is af63dc4c8601ec8c.
        for (start, end, is_held) in [("8c", "8d", true), ("8b", "8c", false), ("8d", "ff", false)] {
            let source = range("uid", &format!("af63dc4c8601ec{start}"), &format!("af63dc4c8601ec{end}"));
            assert_eq!(source.parse::<ShardSelector>().unwrap().matches("a"), is_held, "{source}");
        }
    }

    #[test]
    fn a_thousand_ranges_come_back_in_their_order() {
        let ranges: Vec<_> = (0..1000).map(|n| range("uid", &format!("{n:016x}"), "10000000000000000")).collect();
        assert_eq!(ranges.join("||").parse::<ShardSelector>().unwrap().to_string(), ranges.join(" || "));
    }

    #[test]
    fn anything_else_is_refused() {
        let (zero, half) = ("0000000000000000", "8000000000000000");
        let good = range("uid", zero, half);
        let ends = ["8", "", zero, "FFFFFFFFFFFFFFFF", "+fffffffffffffff", "0ffffffffffffffff", "20000000000000000"];
        let others = [
            " ".into(),
            "shardRange()".into(),
            range("name", zero, half),
            format!("!{good}"),
            format!("{good} && {good}"),
            format!("{good} || {}", range("namespace", zero, half)),
            "(".repeat(10_000),
        ];
        for source in ends.map(|end| range("uid", zero, end)).into_iter().chain(others) {
            assert!(source.parse::<ShardSelector>().is_err(), "{source:.200}");
        }
    }
}

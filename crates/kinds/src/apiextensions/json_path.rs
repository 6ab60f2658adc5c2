//! Kubernetes' dialect of JSONPath, as printer columns use it.

use std::cmp::Ordering;

use serde_json::Value;

/// Steps such as `..` multiply what is found, and a column shows only the first.
const MAX_FOUND: usize = 10_000;

#[derive(Debug)]
pub(super) struct JsonPath(Vec<Step>);

#[derive(Debug)]
enum Step {
    /// `.name`
    Field(String),
    /// `.*`
    Children,
    /// `..`
    Descendants,
    /// `[a,b]`
    Pick(Vec<Pick>),
    /// `[?(@.path)]`, or `[?(@.path == literal)]` with the orderings that pass.
    Filter(JsonPath, Option<(&'static [Ordering], Operand)>),
}

#[derive(Debug)]
enum Pick {
    Field(JsonPath),
    Index(isize),
    Slice { start: Option<isize>, end: Option<isize>, stride: usize },
}

#[derive(Debug)]
enum Operand {
    Literal(Value),
    Path(JsonPath),
}

const OPERATORS: &[(&str, &[Ordering])] = &[
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

impl JsonPath {
    pub fn parse(text: &str) -> Option<Self> {
        let mut steps = Vec::new();
        let mut rest = text.trim().trim_start_matches(['$', '@']);
        while !rest.is_empty() {
            let (step, after) = if let Some(after) = rest.strip_prefix("..") {
                let is_named = after.starts_with(|c: char| c.is_alphanumeric() || c == '_' || c == '*');
                (Step::Descendants, if is_named { rest.get(1..)? } else { after })
            } else if let Some(after) = rest.strip_prefix('.') {
                field(after)
            } else if let Some(after) = rest.strip_prefix("[?(") {
                // The first closing bracket ends a filter, so filters cannot nest.
                let (filter_text, after) = split_unquoted(after, ")")?;
                (filter(filter_text)?, after.strip_prefix(']')?)
            } else {
                let (picks, after) = rest.strip_prefix('[')?.split_once(']')?;
                (Step::Pick(picks.split(',').map(pick).collect::<Option<_>>()?), after)
            };
            steps.push(step);
            rest = after.trim_start();
        }
        Some(Self(steps))
    }

    /// The first value that the path finds, unless it fails on this object.
    pub fn first<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        self.find(root)?.first().copied()
    }

    /// An absent field finds nothing. A position out of range or an impossible comparison fails.
    fn find<'v>(&self, root: &'v Value) -> Option<Vec<&'v Value>> {
        self.0.iter().try_fold(vec![root], |values, step| {
            let mut found = Vec::new();
            for value in values {
                if found.len() < MAX_FOUND {
                    step.follow(value, &mut found)?;
                }
            }
            Some(found)
        })
    }
}

fn field(text: &str) -> (Step, &str) {
    let mut name = String::new();
    let mut characters = text.chars();
    let mut rest = text;
    while let Some(character) = characters.next().filter(|c| !".,[]$@{} \t".contains(*c)) {
        name.extend(if character == '\\' { characters.next() } else { Some(character) });
        rest = characters.as_str();
    }
    (if name == "*" { Step::Children } else { Step::Field(name) }, rest)
}

fn pick(text: &str) -> Option<Pick> {
    let text = text.trim();
    if let Some(name) = text.strip_prefix('\'').and_then(|name| name.strip_suffix('\'')) {
        return JsonPath::parse(&format!(".{name}")).map(Pick::Field);
    }
    let bound = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
    Some(match text.split(':').collect::<Vec<_>>()[..] {
        ["*"] => Pick::Slice { start: None, end: None, stride: 1 },
        [index] => Pick::Index(index.parse().ok()?),
        [start, end] | [start, end, ""] => Pick::Slice { start: bound(start)?, end: bound(end)?, stride: 1 },
        [start, end, stride] => {
            Pick::Slice { start: bound(start)?, end: bound(end)?, stride: stride.parse().ok().filter(|n| *n > 0)? }
        }
        _ => return None,
    })
}

fn filter(text: &str) -> Option<Step> {
    for (operator, passing) in OPERATORS {
        if let Some((left, right)) = split_unquoted(text, operator) {
            return Some(Step::Filter(JsonPath::parse(left)?, Some((passing, operand(right.trim())?))));
        }
    }
    Some(Step::Filter(JsonPath::parse(text)?, None))
}

fn operand(text: &str) -> Option<Operand> {
    match text.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')) {
        Some(quoted) => Some(Operand::Literal(quoted.into())),
        None => {
            serde_json::from_str(text).ok().map(Operand::Literal).or_else(|| JsonPath::parse(text).map(Operand::Path))
        }
    }
}

/// Splits at the first `separator` that is outside quotes.
fn split_unquoted<'t>(text: &'t str, separator: &str) -> Option<(&'t str, &'t str)> {
    let mut quote = None;
    let (position, _) = text.char_indices().find(|&(position, character)| {
        match quote {
            Some(open) if open == character => quote = None,
            None if matches!(character, '"' | '\'') => quote = Some(character),
            Some(_) => {}
            None => return text.get(position..).is_some_and(|rest| rest.starts_with(separator)),
        }
        false
    })?;
    Some((text.get(..position)?, text.get(position + separator.len()..)?))
}

impl Step {
    fn follow<'v>(&self, value: &'v Value, found: &mut Vec<&'v Value>) -> Option<()> {
        match self {
            Self::Field(name) => found.extend(value.get(name)),
            Self::Children => found.extend(children(value)),
            Self::Descendants => descend(value, found),
            Self::Pick(picks) => {
                picks
                    .iter()
                    .try_for_each(|pick| if found.len() < MAX_FOUND { pick.follow(value, found) } else { None })?;
            }
            Self::Filter(path, comparison) => {
                for item in value.as_array()? {
                    let passes = match (path.find(item)?.first(), comparison) {
                        (None, _) => false,
                        (Some(_), None) => true,
                        (Some(left), Some((passing, Operand::Literal(right)))) => {
                            passing.contains(&compare(left, right)?)
                        }
                        (Some(left), Some((passing, Operand::Path(right)))) => match right.first(item) {
                            Some(right) => passing.contains(&compare(left, right)?),
                            None => false,
                        },
                    };
                    found.extend(passes.then_some(item));
                }
            }
        }
        Some(())
    }
}

impl Pick {
    fn follow<'v>(&self, value: &'v Value, found: &mut Vec<&'v Value>) -> Option<()> {
        let place =
            |items: &[Value], at: isize| usize::try_from(at).ok().or_else(|| items.len().checked_add_signed(at));
        match (self, value) {
            (Self::Field(path), _) => found.extend(path.find(value)?),
            (_, Value::Null) => {}
            (Self::Index(index), Value::Array(items)) => found.push(items.get(place(items, *index)?)?),
            (Self::Slice { start, end, stride }, Value::Array(items)) => {
                let end = end.map_or(Some(items.len()), |end| place(items, end))?;
                found.extend(items.get(place(items, start.unwrap_or(0))?..end)?.iter().step_by(*stride));
            }
            _ => return None,
        }
        Some(())
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let members = value.as_object().into_iter().flat_map(|members| members.values());
    members.chain(value.as_array().into_iter().flatten())
}

fn descend<'v>(value: &'v Value, found: &mut Vec<&'v Value>) {
    if children(value).next().is_some() {
        found.push(value);
        children(value).for_each(|child| descend(child, found));
    }
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        (Value::Number(left), Value::Number(right)) => left.as_f64()?.partial_cmp(&right.as_f64()?),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_find_their_first_value() {
        let object = json!({"m": {"a.b/c": "dotted"}, "l": [{"a": "x", "n": 1}, {"a": "z)", "n": 2, "b": true}]});
        let cases = [
            (r".m.a\.b/c", json!("dotted")),
            (r".m['a\.b/c']", json!("dotted")),
            (".m.*", json!("dotted")),
            (".l[*].b", json!(true)),
            (".l[-1].n", json!(2)),
            (".l[1:].n", json!(2)),
            (".l[1,0].n", json!(2)),
            ("..b", json!(true)),
            (r#".l[?(@.a=="z)")].n"#, json!(2)),
            (".l[?(@.a != 'x')].n", json!(2)),
            (".l[?(@.n>=2)].n", json!(2)),
            (".l[?(@.b)].n", json!(2)),
            (".l[?(@.b==true)].n", json!(2)),
            (".l[?(@.n=='1')].n", Value::Null),
            (".l[5].n", Value::Null),
            (".absent.deeper", Value::Null),
        ];
        for (text, expected) in cases {
            assert_eq!(JsonPath::parse(text).unwrap().first(&object).unwrap_or(&Value::Null), &expected, "{text}");
        }
        for text in [".a[", ".a[x]", ".a[?(@.b]", ".a[::0]", "a", ".a[?(@.b[?(@.c)])]"] {
            assert!(JsonPath::parse(text).is_none(), "{text}");
        }
    }
}

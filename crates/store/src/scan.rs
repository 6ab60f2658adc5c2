//! Finds values in compact JSON without parsing it. The input is what the store itself encoded, so this checks
//! nothing; on other input it finds nothing useful, but it does not panic.

use std::ops::Range;

/// The members that follow the brace or comma at `start`: each key as written, and where its value lies.
pub(crate) fn members(json: &[u8], start: usize) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    let mut next_key = precedes_member(json, start).then_some(start + 1);
    std::iter::from_fn(move || {
        let (key, value_start) = key_at(json, next_key.take()?)?;
        let end = value_end(json, value_start)?;
        next_key = (json.get(end) == Some(&b',')).then_some(end + 1);
        Some((key, value_start..end))
    })
}

/// Where the value at a dotted path lies, in an object or in the rest of one from a comma on.
pub(crate) fn find(json: &[u8], path: &str) -> Option<Range<usize>> {
    let start = path.split('.').try_fold(0, |object, name| member_start(json, object, name))?;
    Some(start..value_end(json, start)?)
}

fn precedes_member(json: &[u8], at: usize) -> bool {
    matches!(json.get(at), Some(b'{' | b','))
}

/// Unlike [`members`], this does not scan through the value that it finds.
fn member_start(json: &[u8], object: usize, name: &str) -> Option<usize> {
    let mut at = object;
    while precedes_member(json, at) {
        let (key, value_start) = key_at(json, at + 1)?;
        if key == name.as_bytes() {
            return Some(value_start);
        }
        at = value_end(json, value_start)?;
    }
    None
}

fn key_at(json: &[u8], start: usize) -> Option<(&[u8], usize)> {
    if json.get(start) != Some(&b'"') {
        return None;
    }
    let end = string_end(json, start)?;
    Some((json.get(start + 1..end - 1)?, end + 1))
}

fn string_end(json: &[u8], opening_quote: usize) -> Option<usize> {
    let mut at = opening_quote + 1;
    loop {
        // Most strings end before a vectorised search has got going.
        let rest = json.get(at..)?;
        let nearby = rest.iter().take(24).position(|byte| matches!(byte, b'"' | b'\\'));
        at += nearby.or_else(|| memchr::memchr2(b'"', b'\\', rest))?;
        if json.get(at) == Some(&b'"') {
            return Some(at + 1);
        }
        at += 2;
    }
}

pub(crate) fn value_end(json: &[u8], start: usize) -> Option<usize> {
    let (mut at, mut depth) = (start, 0_usize);
    loop {
        match json.get(at)? {
            b'"' => {
                at = string_end(json, at)?;
                continue;
            }
            b',' | b'}' | b']' if depth == 0 => return Some(at),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

//! Where given fields stand in a JSON text.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Each appearance of one of the paths, as its index among them, in the order of the text. The text has been parsed
/// before, which bounds its depth.
pub fn appearances(body: &[u8], paths: &[&str]) -> Vec<usize> {
    let (text, mut found) = (String::from_utf8_lossy(body), Vec::new());
    let mut source = serde_json::Deserializer::from_str(&text);
    source.disable_recursion_limit();
    let wanted: Vec<_> = paths.iter().copied().enumerate().collect();
    let _ = Search { wanted: &wanted, dot: "", found: &mut found }.deserialize(&mut source);
    found
}

struct Search<'a> {
    /// What is left of each path that leads into this value.
    wanted: &'a [(usize, &'a str)],
    /// What stands before a field's name.
    dot: &'static str,
    found: &'a mut Vec<usize>,
}

impl<'a> Search<'a> {
    fn after(&self, mark: &str, step: &str) -> Vec<(usize, &'a str)> {
        let rest = |(index, path): &(usize, &'a str)| Some((*index, path.strip_prefix(mark)?.strip_prefix(step)?));
        self.wanted.iter().filter_map(rest).collect()
    }
}

impl<'de> DeserializeSeed<'de> for Search<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        match self.wanted {
            [] => source.deserialize_ignored_any(IgnoredAny).map(drop),
            _ => source.deserialize_any(self),
        }
    }
}

macro_rules! skip {
    ($($method:ident($($type:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $type)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Search<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    skip!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        for index in 0.. {
            let wanted = &self.after("", &format!("[{index}]"));
            if source.next_element_seed(Search { wanted, dot: ".", found: self.found })?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        while let Some(name) = source.next_key::<String>()? {
            let wanted = &self.after(self.dot, &name);
            self.found.extend(wanted.iter().filter(|(_, rest)| rest.is_empty()).map(|(index, _)| index));
            source.next_value_seed(Search { wanted, dot: ".", found: self.found })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_come_in_the_order_of_the_text() {
        let body = br#"{"z": 1, "a": [null, {"b.c": "x", "b": {"c": 2.5}}], "ab": {"z": true}, "z": {}}"#;
        assert_eq!(appearances(body, &["a[1].b.c", "missing", "z", "a", "a[0].b"]), [2, 3, 0, 0, 2]);
    }
}

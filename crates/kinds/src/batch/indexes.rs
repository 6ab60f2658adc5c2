//! Sets of completion indexes, written like `1,3-5,7`.

use std::ops::RangeInclusive;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Indexes(Vec<RangeInclusive<i64>>);

impl Indexes {
    /// The indexes must rise, and stay below `completions`.
    pub fn parse(text: &str, completions: i32) -> Result<Self, String> {
        let index = |text: &str| match text.parse::<i64>() {
            Ok(index) if index < completions.into() => Ok(index),
            Ok(index) => Err(format!("the index {index} is not below completions ({completions})")),
            Err(_) => Err(format!("{text:?} is not an index; write them like 1,3-5,7")),
        };
        let mut ranges: Vec<RangeInclusive<i64>> = Vec::new();
        for part in text.split(',').filter(|_| !text.is_empty()) {
            let (range, rises) = match part.split_once('-') {
                Some((first, last)) => (index(first)?..=index(last)?, index(first)? < index(last)?),
                None => (index(part)?..=index(part)?, true),
            };
            if !rises || ranges.last().is_some_and(|before| before.end() >= range.start()) {
                return Err(format!("the indexes must rise, and at {part:?} they do not"));
            }
            ranges.push(range);
        }
        Ok(Self(ranges))
    }

    pub fn count(&self) -> i64 {
        self.0.iter().map(|range| range.end() - range.start() + 1).sum()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|range| {
            let next = other.0.partition_point(|earlier| earlier.end() < range.start());
            other.0.get(next).is_some_and(|next| next.start() <= range.end())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Indexes;

    #[test]
    fn indexes_rise_and_stay_below_the_completions() {
        for (text, count) in [("", Some(0)), ("0", Some(1)), ("1,3-5,9", Some(5))] {
            assert_eq!(Indexes::parse(text, 10).ok().map(|indexes| indexes.count()), count, "{text}");
        }
        for text in ["10", "3,3", "5-3", "3-3", "1-4,2", "1,", "-1", "1-2-3", "a"] {
            assert!(Indexes::parse(text, 10).is_err(), "{text}");
        }
    }

    #[test]
    fn sets_overlap_when_they_share_an_index() {
        let parse = |text| Indexes::parse(text, 10).unwrap();
        assert!(parse("1,3-5").overlaps(&parse("0,5-6")));
        assert!(!parse("1,3-5").overlaps(&parse("0,2,6-9")));
    }
}

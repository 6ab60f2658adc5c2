//! Sets of completion indexes, written as `1,3-5`. They are kept as runs, since one can span two billion.

use std::fmt;

/// Sorted runs with both ends included. No two touch.
#[derive(Clone, Debug, Default)]
pub struct Indexes(Vec<(i32, i32)>);

impl Indexes {
    /// Leaves out indexes from `completions` up, which a Job that was scaled down no longer has.
    pub fn parse(text: &str, completions: i32) -> Self {
        let run = |run: &str| {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            let (first, last) = (first.parse::<i32>().ok()?, last.parse::<i32>().ok()?.min(completions - 1));
            (first <= last).then_some((first, last))
        };
        Self::joined(text.split(',').filter_map(run).collect())
    }

    pub fn with(&self, indexes: impl IntoIterator<Item = i32>) -> Self {
        Self::joined(self.0.iter().copied().chain(indexes.into_iter().map(|index| (index, index))).collect())
    }

    fn joined(mut runs: Vec<(i32, i32)>) -> Self {
        runs.sort_unstable();
        runs.dedup_by(|next, run| {
            let touches = next.0 - 1 <= run.1;
            if touches {
                run.1 = run.1.max(next.1);
            }
            touches
        });
        Self(runs)
    }

    pub fn count(&self) -> i32 {
        self.0.iter().map(|(first, last)| last - first + 1).sum()
    }

    pub fn contains(&self, index: i32) -> bool {
        self.0.get(self.0.partition_point(|(_, last)| *last < index)).is_some_and(|(first, _)| *first <= index)
    }

    pub fn count_shared(&self, other: &Self) -> i32 {
        self.count() - (Self::joined([&*self.0, &*other.0].concat()).count() - other.count())
    }

    /// The indexes below `completions` that are not in the set.
    pub fn missing(&self, completions: i32) -> impl Iterator<Item = i32> {
        let starts = std::iter::once(0).chain(self.0.iter().map(|(_, last)| last + 1));
        starts.zip(self.0.iter().map(|(first, _)| *first).chain([completions])).flat_map(|(start, end)| start..end)
    }
}

impl fmt::Display for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = |(first, last): &(i32, i32)| match last - first {
            0 => first.to_string(),
            1 => format!("{first},{last}"),
            _ => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(run).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_join_and_are_cut_at_the_completions() {
        let indexes = Indexes::parse("0,2,5-2000000000,nonsense", 9).with([1, 2, 4]);
        assert_eq!((indexes.to_string(), indexes.count()), ("0-2,4-8".to_owned(), 8));
        assert_eq!(indexes.missing(11).collect::<Vec<_>>(), [3, 9, 10]);
        assert_eq!([2, 3, 4, 9].map(|index| indexes.contains(index)), [true, false, true, false]);
        assert_eq!(indexes.count_shared(&Indexes::parse("2-4", 9)), 2);
        assert_eq!(Indexes::parse("3-4", 9).to_string(), "3,4");
    }
}

//! Keeps patterns such as `[\pL\pN]{1,1000}` small.
//!
//! The engine works on bytes, and spends tens of kilobytes on each repetition of a class like `\pL`. But a pattern
//! tells only a few groups of characters apart. So one character stands in for each group, in the classes and in the
//! text alike. It has the same length in UTF-8, which keeps the positions of matches true.

use std::collections::{BTreeSet, HashMap};

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};

/// A class with no more ranges is cheap as it is.
const FEW_RANGES: usize = 16;
/// Bounds the work of grouping, which is the number of sets times that of intervals.
const MAX_STEPS: usize = 1 << 22;
/// The first characters of two, three and four bytes.
const WIDTHS: [char; 3] = ['\u{80}', '\u{800}', '\u{10000}'];

type Ranges = Vec<(char, char)>;

#[derive(Clone, Debug)]
pub(super) struct Alphabet {
    /// The start of each interval beyond ASCII, in order, and what stands in for it.
    intervals: Vec<(char, char)>,
    /// ASCII and the stand-ins.
    letters: ClassUnicode,
}

impl Alphabet {
    /// None where the pattern has nothing to gain.
    pub fn of(hir: &Hir) -> Option<Self> {
        let mut sets = BTreeSet::new();
        collect_sets(hir, &mut sets);
        if sets.iter().all(|set| set.len() <= FEW_RANGES) {
            return None;
        }
        let edges = sets.iter().flatten().flat_map(|&(first, last)| [Some(first), (last..=char::MAX).nth(1)]);
        let starts: BTreeSet<char> = edges.flatten().filter(|edge| !edge.is_ascii()).chain(WIDTHS).collect();
        if sets.len() * starts.len() > MAX_STEPS {
            return None;
        }
        // Each set splits every group into those in it and the rest. A group is known by its first character.
        let width = |start: char| WIDTHS[start.len_utf8() - 2];
        let mut intervals: Vec<(char, char)> = starts.into_iter().map(|start| (start, width(start))).collect();
        for set in &sets {
            let mut groups = HashMap::new();
            for (start, group) in &mut intervals {
                let next = set.get(set.partition_point(|(_, last)| last < start));
                let is_member = next.is_some_and(|(first, _)| first <= start);
                *group = *groups.entry((*group, is_member)).or_insert(*start);
            }
        }
        let stand_ins = intervals.iter().filter(|(start, group)| start == group);
        let letters = stand_ins.chain([&('\0', '\x7f')]).map(|&(first, last)| ClassUnicodeRange::new(first, last));
        Some(Self { letters: ClassUnicode::new(letters), intervals })
    }

    pub fn stand_in(&self, letter: char) -> char {
        let before = &self.intervals[..self.intervals.partition_point(|(start, _)| *start <= letter)];
        before.last().map_or(letter, |(_, stand_in)| *stand_in)
    }

    /// The same pattern, for texts in this alphabet.
    pub fn narrow(&self, hir: &Hir) -> Hir {
        let each = |parts: &[Hir]| parts.iter().map(|part| self.narrow(part)).collect();
        match hir.kind() {
            HirKind::Class(Class::Unicode(class)) if class.ranges().len() > FEW_RANGES => {
                let mut narrowed = self.letters.clone();
                narrowed.intersect(class);
                Hir::class(Class::Unicode(narrowed))
            }
            HirKind::Repetition(outer) => Hir::repetition(Repetition { sub: self.narrow(&outer.sub).into(), ..*outer }),
            HirKind::Concat(parts) => Hir::concat(each(parts)),
            HirKind::Alternation(parts) => Hir::alternation(each(parts)),
            _ => hir.clone(),
        }
    }
}

fn collect_sets(hir: &Hir, sets: &mut BTreeSet<Ranges>) {
    match hir.kind() {
        HirKind::Class(Class::Unicode(class)) => {
            sets.insert(class.iter().map(|range| (range.start(), range.end())).collect());
        }
        HirKind::Literal(literal) => {
            let text = String::from_utf8_lossy(&literal.0);
            sets.extend(text.chars().filter(|letter| !letter.is_ascii()).map(|letter| vec![(letter, letter)]));
        }
        other => other.subs().iter().for_each(|part| collect_sets(part, sets)),
    }
}

//! One sequence of lines that holds several others, each in its own order.

use std::collections::BTreeSet;

/// A line, and the sources that have it.
pub struct Merged<S> {
    /// The start of the block's first line, so that equal members of two blocks stay apart.
    block: String,
    pub text: String,
    pub sources: BTreeSet<S>,
}

/// Marks the lines that `merged` already has, and inserts the others.
pub fn merge<'a, S: Ord + Clone>(merged: &mut Vec<Merged<S>>, source: &S, lines: impl Iterator<Item = &'a str>) {
    let (mut next, mut block) = (0, "");
    for text in lines {
        let is_member = text.starts_with('\t');
        if !is_member {
            block = name_of_block(text);
        }
        match merged[next..].iter().position(|line| line.text == text && line.block == block) {
            Some(offset) => next += offset,
            None => {
                // Keep the members that only others have with their block, and a changed line after its older form.
                let stays_above = |line: &&Merged<S>| match is_member {
                    true => line.block == block && first_word(&line.text) == first_word(text),
                    false => line.text.starts_with('\t') && line.block != block || is_head_of(line, block),
                };
                next += merged[next..].iter().take_while(stays_above).count();
                merged.insert(next, Merged { block: block.to_owned(), text: text.to_owned(), sources: [].into() });
            }
        }
        merged[next].sources.insert(source.clone());
        next += 1;
    }
}

fn is_head_of<S>(line: &Merged<S>, block: &str) -> bool {
    line.block == block && !line.text.starts_with('\t')
}

fn first_word(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}

/// A line without its settings, which may change while the block stays the same thing.
fn name_of_block(head: &str) -> &str {
    let settings = head.find('=').and_then(|at| head[..at].rfind(' '));
    &head[..settings.unwrap_or(head.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_source_can_be_read_back_in_its_order() {
        let sources = ["a\n\t1\n\t2\nc\n\t1", "a x=1\n\t2\n\t1\nb\n\t1\nc\n\t1", "c\n\t1\n\t1\na\n\t2", ""];
        let mut merged = Vec::new();
        sources.iter().enumerate().for_each(|(number, text)| merge(&mut merged, &number, text.lines()));
        for (number, text) in sources.iter().enumerate() {
            let lines = merged.iter().filter(|line| line.sources.contains(&number)).map(|line| line.text.as_str());
            assert!(lines.eq(text.lines()), "{text}");
        }
    }

    #[test]
    fn what_sources_share_is_kept_once() {
        let mut merged = Vec::new();
        merge(&mut merged, &0, "a x=0\n\t1\n\t2\nc".lines());
        merge(&mut merged, &1, "a x=1\n\t1\nb\n\t2\nc".lines());
        let lines: Vec<_> = merged.iter().map(|line| line.text.as_str()).collect();
        assert_eq!(lines, ["a x=0", "a x=1", "\t1", "\t2", "b", "\t2", "c"]);
    }
}

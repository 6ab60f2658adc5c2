//! Facts about the built-in types and resources, as `cargo xtask table` generates them, and their reader.
//!
//! The two text files in `data/` are blocks: a line at the margin, then its members indented by a tab. A line has a few fixed
//! columns followed by `flag` and `setting=value` words.
//!
//! | File | Block | Member |
//! | --- | --- | --- |
//! | `types.txt` | `NAME` of a struct | `PROTOBUF-NUMBER JSON-NAME TYPE`; the name is `-` for an inline struct |
//! | `resources.txt` | `API-VERSION PLURAL KIND` | `SUBRESOURCE KIND` |

mod resources;
mod types;

pub use resources::{Resource, Subresource, resources};
pub use types::{Field, GoType, Struct, find_struct, structs};

/// The default roles and bindings, each as JSON, without `apiVersion` and the label and annotation that all have.
pub fn default_roles() -> impl Iterator<Item = &'static str> {
    include_str!("../data/rbac.jsonl").lines()
}

/// The flags and settings at the end of a line.
#[derive(Clone, Copy, Debug)]
pub struct Tags(&'static str);

impl Tags {
    pub fn has(self, flag: &str) -> bool {
        self.0.split(' ').any(|word| word == flag)
    }

    pub fn get(self, setting: &str) -> Option<&'static str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(setting)?.strip_prefix('='))
    }

    /// The parts of a comma-separated setting.
    pub fn list(self, setting: &str) -> Vec<&'static str> {
        self.get(setting).map(|parts| parts.split(',').collect()).unwrap_or_default()
    }
}

fn columns<const N: usize>(line: &'static str) -> ([&'static str; N], Tags) {
    let mut words = line.trim_start().splitn(N + 1, ' ');
    (std::array::from_fn(|_| words.next().unwrap_or_default()), Tags(words.next().unwrap_or_default()))
}

/// Each block's first line, and its member lines.
fn blocks(mut file: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let next_block = move || {
        let (head, rest) = file.split_once('\n')?;
        let members = rest.split_inclusive('\n').take_while(|line| line.starts_with('\t')).map(str::len).sum();
        let (members, rest) = rest.split_at(members);
        file = rest;
        Some((head, members))
    };
    std::iter::from_fn(next_block).filter(|(head, _)| !head.starts_with('#'))
}

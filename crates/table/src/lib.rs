//! Facts about each version of Kubernetes, as `cargo xtask table` generates them, and their reader.
//!
//! The files in `data/` are blocks: a line at the margin, then its members indented by a tab. A line has a few fixed
//! columns followed by `flag` and `setting=value` words. It ends with `since=1.N`, `until=1.N` or both, unless every
//! version has it. So leaving out the other versions' lines gives the file of one version.
//!
//! | File | Block | Member |
//! | --- | --- | --- |
//! | `types.txt` | `NAME` of a struct | `PROTOBUF-NUMBER JSON-NAME TYPE`; the name is `-` for an inline struct |
//! | `resources.txt` | `API-VERSION PLURAL KIND` | `SUBRESOURCE KIND` |
//! | `roles.txt` | A role or binding as JSON. `gates` lists what must be on, or with a `!` off | A rule, likewise |
//! | `gates.txt` | `NAME` of a feature gate | |
//! | `layout.txt` | A Go struct in a pod template | `JSON-NAME GO-NAME TYPE KIND`, and the struct that it holds, if any |
//!
//! `releases.txt` lists the release that each version was taken from.

mod gated;
mod gates;
mod line;
mod profile;
mod resources;
mod roles;
mod types;
mod version;

pub use gated::gates_of_field;
pub use gates::{Gate, GateState, Gates, Stage, gates};
pub use line::Tags;
use line::{columns, in_version};
pub use profile::{Change, Profile};
pub use resources::{Resource, Subresource, is_built_in_group, resources, served_resources};
pub use roles::{DefaultRole, default_roles};
pub use types::{Field, GoType, Struct, find_struct, structs};
pub use version::{UnknownVersion, Version};

/// The fields of a Go struct in a pod template, such as `v1.PodSpec`, as lines of `layout.txt`.
pub fn template_layout(version: Version, name: &str) -> impl Iterator<Item = &'static str> + use<> {
    static BLOCKS: PerVersion<Vec<(&str, &str)>> = PerVersion::new();
    let all = BLOCKS.get(version, || blocks(include_str!("../data/layout.txt"), version, |_| true).collect());
    let members = all.iter().find(|(head, _)| *head == name).map_or("", |(_, members)| members);
    lines(members, version).map(str::trim_start)
}

/// A value for each version, made when it is first asked for.
pub struct PerVersion<T>([std::sync::OnceLock<T>; Version::COUNT]);

impl<T> PerVersion<T> {
    #[expect(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self([const { std::sync::OnceLock::new() }; Version::COUNT])
    }

    pub fn get(&self, version: Version, make: impl FnOnce() -> T) -> &T {
        self.0[version.index()].get_or_init(make)
    }
}

fn lines(text: &'static str, version: Version) -> impl Iterator<Item = &'static str> {
    text.lines().filter_map(move |line| in_version(line, version.name()))
}

/// Each wanted block's first line, and the text up to the next, whose [`lines`] are its members.
fn blocks(
    file: &'static str,
    version: Version,
    is_wanted: impl Fn(&'static str) -> bool,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut end = 0;
    let heads = file.split_inclusive('\n').filter_map(move |line| {
        let start = end;
        end += line.len();
        let head = (!line.starts_with('\t')).then(|| in_version(line.trim_end(), version.name()))??;
        is_wanted(head).then_some((head, start..end))
    });
    let mut heads = heads.peekable();
    std::iter::from_fn(move || {
        let (head, place) = heads.next()?;
        Some((head, &file[place.end..heads.peek().map_or(file.len(), |(_, next)| next.start)]))
    })
}

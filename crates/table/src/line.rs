//! One line of the table. The build script reads lines with this too.

/// The flags and settings at the end of a line.
#[derive(Clone, Copy, Debug)]
pub struct Tags(pub(crate) &'static str);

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

pub(crate) fn columns<const N: usize>(line: &'static str) -> ([&'static str; N], Tags) {
    let mut words = line.trim_start().splitn(N + 1, ' ');
    (std::array::from_fn(|_| words.next().unwrap_or_default()), Tags(words.next().unwrap_or_default()))
}

/// The line without its bounds, if this version has it.
pub(crate) fn in_version(line: &'static str, version: &'static str) -> Option<&'static str> {
    // All versions are written with the same number of digits, so they compare as text.
    let bound = |line: &'static str, setting: &str| {
        let (rest, bound) = line.split_at_checked(line.len().checked_sub(version.len())?)?;
        Some((rest.strip_suffix(setting)?, bound))
    };
    let (line, until) = bound(line, " until=").unwrap_or((line, version));
    let (line, since) = bound(line, " since=").unwrap_or((line, version));
    (!line.starts_with('#') && (since..=until).contains(&version)).then_some(line)
}

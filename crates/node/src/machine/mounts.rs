//! What is mounted where. A pod's volumes are mounted inside folders that kelson deletes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::unless_missing;

/// The mount points at or below a folder, the latest first.
pub fn within(folder: &Path) -> Result<Vec<PathBuf>> {
    let Some(folder) = unless_missing(folder.canonicalize())? else { return Ok(Vec::new()) };
    let table = std::fs::read("/proc/self/mountinfo").context("cannot read /proc/self/mountinfo")?;
    Ok(points(&table).into_iter().rev().filter(|point| point.starts_with(&folder)).collect())
}

/// Whether a folder is a mount point of the same file system as its parent.
pub fn is_on_itself(folder: &Path) -> Result<bool> {
    let device = |path: &Path| path.metadata().map(|found| found.dev()).ok();
    Ok(within(folder)?.iter().any(|point| point == folder) && device(folder) == folder.parent().and_then(device))
}

fn points(table: &[u8]) -> Vec<PathBuf> {
    let fields = table.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
    fields.map(unescaped).collect()
}

/// The kernel writes a space, a tab, a line break or a backslash as a backslash and three octal digits.
fn unescaped(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|byte| *byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        path.extend(str::from_utf8(digits).ok().and_then(|digits| u8::from_str_radix(digits, 8).ok()));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mount_points_are_read_with_their_odd_characters() {
        let table = b"1 2 0:1 / /a rw - tmpfs x rw\n3 1 0:2 /b /a/my\\040disk\\134 rw - ext4 y rw\n";
        assert_eq!(points(table), ["/a", "/a/my disk\\"].map(PathBuf::from));
        assert!(within(Path::new("/proc")).unwrap().contains(&"/proc".into()));
    }
}

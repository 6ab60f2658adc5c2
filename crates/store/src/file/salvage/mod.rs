//! Making a new store of whatever is readable in a damaged one. Rows are copied as they are, so no key is needed.

mod pages;
mod record;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
    path::Path,
};

use kelson_clock::Clock;

use self::{pages::Pages, record::Record};
use super::{
    database::Database,
    fault::Fault,
    mark,
    paths::{Paths, if_there},
    restore::{Place, Restored},
    rows::Row,
    summary::{Summary, Tally},
};
use crate::{Draft, OpenError, Revision};

#[derive(Debug)]
pub struct Salvaged {
    pub restored: Restored,
    pub objects: u64,
    /// Empty only if the new store provably has every write that was answered.
    pub losses: Vec<Loss>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Loss {
    /// The writes after one revision, up to another.
    Writes { after: Revision, last: Revision },
    /// How many objects fewer there are than the store had.
    Objects(u64),
    /// An object whose name can be read, and whose content cannot.
    Unreadable(String),
    /// An object that was found where deleted ones are left too.
    MaybeDeleted(String),
    /// The objects are not quite those that the store had.
    Versions,
    /// No record is left to compare the objects with.
    Unknown,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Writes { after, last } => write!(
                f,
                "The writes after revision {after}, up to {last}, are lost: what they made is gone, and what they \
                 changed or deleted is back."
            ),
            Self::Objects(count) => write!(f, "Objects that are missing: {count}."),
            Self::Unreadable(name) => write!(f, "{name:?} is damaged, and was left out."),
            Self::MaybeDeleted(name) => write!(f, "{name:?} was kept, but may be outdated or have been deleted."),
            Self::Versions => write!(f, "Some objects are missing, older than they were, or back after a deletion."),
            Self::Unknown => write!(f, "No record is left of the last write, so more may be lost."),
        }
    }
}

/// Replaces the store at `path` with what can be read of it. The damaged one is kept, as by [`restore`](crate::restore).
pub fn salvage(path: &Path, clock: &Clock) -> Result<Salvaged, OpenError> {
    let nothing = |cause| OpenError::NothingToSalvage { path: path.to_owned(), cause };
    let at_store = |fault: Fault| fault.at(path);
    let paths = Paths::of(path).ok().filter(|paths| paths.all().iter().any(|file| file.exists()));
    let paths = paths.ok_or_else(|| nothing("there is no such file"))?;
    let place = Place::take(path)?;
    let mark = mark::read(&paths).map_err(|error| at_store(error.into()))?;
    if verify(&paths, mark).is_ok() {
        return Err(nothing("it is whole"));
    }
    let remains = Remains::read(&paths, mark).map_err(at_store)?;
    let (objects, losses) = (remains.tally().count, remains.losses(mark));
    let (draft, summary) = remains.write(&place, mark, clock).map_err(at_store)?;
    Ok(Salvaged { restored: place.install(draft, summary)?, objects, losses })
}

fn verify(paths: &Paths, mark: Option<Summary>) -> Result<(), Fault> {
    let mut names = BTreeSet::new();
    let once = |row: &Row| if names.insert(row.name()) { Ok(()) } else { Err(row.corrupt("is stored twice")) };
    mark::check(paths, mark, Database::open(&paths.database)?.verify(once)?)
}

/// What one reading of the pages finds.
#[derive(Default)]
struct Remains {
    /// The newest sound record of each object, and whether it may be a leftover.
    rows: BTreeMap<String, (Record, bool)>,
    unreadable: BTreeSet<String>,
    summary: Option<Summary>,
}

impl Remains {
    fn read(paths: &Paths, mark: Option<Summary>) -> Result<Self, Fault> {
        let read = |path| if_there(fs::read(path)).map(Option::unwrap_or_default);
        let (database, log) = (read(&paths.database)?, read(&paths.log)?);
        // A damaged log can undo part of what the database already has.
        let readings = [&[][..], &log].map(|log| Self::of(&Pages::new(&database, log), mark));
        let best = readings.into_iter().max_by_key(|it| (it.is_whole(mark), it.revision(), it.rows.len()));
        Ok(best.unwrap_or_default())
    }

    fn of(pages: &Pages, mark: Option<Summary>) -> Self {
        let (mut remains, reachable, free) = (Self::default(), pages.reachable(), pages.free());
        let (attached, loose): (Vec<_>, Vec<_>) = pages.leaves().partition(|leaf| reachable.contains(leaf));
        let loose: Vec<_> =
            loose.into_iter().filter(|leaf| !free.as_ref().is_some_and(|it| it.contains(leaf))).collect();
        let summaries = loose.iter().flat_map(|leaf| pages.records(*leaf)).filter_map(|record| record.summary());
        remains.summary = summaries.max_by_key(|summary| summary.revision);
        attached.iter().flat_map(|leaf| pages.records(*leaf)).for_each(|record| remains.add(record, false));
        // A leaf that is neither attached nor free has lost its parent.
        if !remains.has_rows_of(remains.expected(mark)) {
            loose.iter().flat_map(|leaf| pages.records(*leaf)).for_each(|record| remains.add(record, free.is_none()));
        }
        remains
    }

    fn add(&mut self, record: Record, may_be_leftover: bool) {
        let Some((name, is_sound)) = record.row().map(|row| (row.name(), row.verify().is_ok())) else { return };
        if !is_sound && !may_be_leftover {
            self.unreadable.insert(name);
        } else if is_sound && self.rows.get(&name).is_none_or(|(known, _)| known.row_id < record.row_id) {
            self.rows.insert(name, (record, may_be_leftover));
        }
    }

    fn tally(&self) -> Tally {
        self.rows.values().map(|(record, _)| Revision(record.row_id)).collect()
    }

    fn revision(&self) -> Revision {
        let newest_row = self.rows.values().map(|(record, _)| Revision(record.row_id)).max();
        newest_row.max(self.summary.map(|summary| summary.revision)).unwrap_or_default()
    }

    fn expected(&self, mark: Option<Summary>) -> Option<Summary> {
        mark.into_iter().chain(self.summary).max_by_key(|summary| summary.revision)
    }

    fn has_rows_of(&self, summary: Option<Summary>) -> bool {
        summary.is_some_and(|summary| summary.rows == self.tally())
    }

    fn is_whole(&self, mark: Option<Summary>) -> bool {
        self.has_rows_of(self.expected(mark))
    }

    fn losses(&self, mark: Option<Summary>) -> Vec<Loss> {
        let mut losses = Vec::new();
        if !self.is_whole(mark) {
            if let Some(expected) = self.expected(mark) {
                let missing = expected.rows.count.saturating_sub(self.tally().count);
                match self.summary {
                    Some(found) if found.revision < expected.revision => {
                        losses.push(Loss::Writes { after: self.revision(), last: expected.revision });
                    }
                    _ if missing == 0 => losses.push(Loss::Versions),
                    _ => {}
                }
                losses.extend((missing > 0).then_some(Loss::Objects(missing)));
            }
            let left_out = self.unreadable.iter().filter(|name| !self.rows.contains_key(*name));
            losses.extend(left_out.cloned().map(Loss::Unreadable));
            let doubtful = self.rows.iter().filter(|(_, (_, may_be_leftover))| *may_be_leftover);
            losses.extend(doubtful.map(|(name, _)| Loss::MaybeDeleted(name.clone())));
        }
        if mark.is_none() && self.summary.is_none_or(|summary| summary.is_open) {
            losses.push(Loss::Unknown);
        }
        losses
    }

    fn write(&self, place: &Place, mark: Option<Summary>, clock: &Clock) -> Result<(Draft, Summary), Fault> {
        let mut rows: Vec<_> = self.rows.values().filter_map(|(record, _)| record.row()).collect();
        rows.sort_unstable_by_key(|row| row.revision);
        // A write that failed and was never answered may have had the revision of a later one.
        rows.dedup_by_key(|row| row.revision);
        let draft = Draft::new_in(place.paths.folder())?;
        let summary = Database::build(&draft, |database| {
            rows.iter().try_for_each(|row| database.insert(row))?;
            Ok(Summary {
                revision: place.leap(self.revision(), clock),
                rows: rows.iter().map(|row| row.revision).collect(),
                encryption: self.expected(mark).unwrap_or_default().encryption,
                is_open: false,
            })
        })?;
        Ok((draft, summary))
    }
}

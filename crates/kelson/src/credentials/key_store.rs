//! Where credentials are kept: a folder, or only memory.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow, ensure};
use kelson_pki::Identity;

use crate::private_file;

/// Each file is read once. Changes reach the disk together, when they are saved.
pub(crate) struct KeyStore {
    folder: Option<PathBuf>,
    files: HashMap<String, String>,
    /// Names and texts, in the order in which they must appear.
    unsaved: Vec<(String, String)>,
}

impl KeyStore {
    pub(crate) fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, files: HashMap::new(), unsaved: Vec::new() }
    }

    pub(super) fn is_lasting(&self) -> bool {
        self.folder.is_some()
    }

    pub(super) fn get(&mut self, name: &str) -> Result<Option<String>> {
        if let (Some(folder), false) = (&self.folder, self.files.contains_key(name)) {
            self.files.extend(private_file::read(&folder.join(name))?.map(|text| (name.to_owned(), text)));
        }
        Ok(self.files.get(name).cloned())
    }

    /// `NAME.crt` and `NAME.key`, if there is a certificate.
    pub(crate) fn get_pair(&mut self, name: &str) -> Result<Option<Identity>> {
        let Some(certificate) = self.get(&format!("{name}.crt"))? else { return Ok(None) };
        let key = self.get(&format!("{name}.key"))?.with_context(|| {
            format!("{name}.key is missing from {self}: restore it, or remove {name}.crt to get a new pair")
        })?;
        Ok(Some(Identity { certificate, key }))
    }

    pub(super) fn put(&mut self, name: &str, text: &str) {
        let is_changed = self.files.insert(name.to_owned(), text.to_owned()).is_none_or(|before| before != text);
        if is_changed && self.is_lasting() {
            self.unsaved.retain(|(unsaved, _)| unsaved != name);
            self.unsaved.push((name.to_owned(), text.to_owned()));
        }
    }

    pub(super) fn put_pair(&mut self, name: &str, pair: &Identity) {
        // The key goes first, so that a crash cannot leave a certificate without one.
        self.put(&format!("{name}.key"), &pair.key);
        self.put(&format!("{name}.crt"), &pair.certificate);
    }

    /// What cannot be saved now is tried again the next time.
    pub(crate) fn save(&mut self) -> Result<()> {
        if let (Some(folder), false) = (&self.folder, self.unsaved.is_empty()) {
            // Someone may have put other keys there for the next start, and our certificates would not fit those.
            let is_saved = |name: &String| self.unsaved.iter().all(|(unsaved, _)| unsaved != name);
            for (name, text) in self.files.iter().filter(|(name, _)| name.ends_with(".key") && is_saved(name)) {
                let is_same = private_file::read(&folder.join(name))?.as_ref() == Some(text);
                ensure!(is_same, "{name} in {self} has changed, so nothing is saved there: restart kelson to use it");
            }
            private_file::write_all(folder, &self.unsaved)?;
            self.unsaved.clear();
        }
        Ok(())
    }

    /// Lets the rest of the start go on while the disk works.
    pub(crate) fn save_in_background(&mut self) -> Result<Saving> {
        let files = std::mem::take(&mut self.unsaved);
        let Some(folder) = self.folder.clone().filter(|_| !files.is_empty()) else { return Ok(Saving(None)) };
        let thread = std::thread::Builder::new().spawn(move || private_file::write_all(&folder, &files));
        Ok(Saving(Some(thread.context("cannot start a thread")?)))
    }
}

impl fmt::Display for KeyStore {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.folder {
            Some(folder) => folder.display().fmt(formatter),
            None => formatter.write_str("memory"),
        }
    }
}

/// Files on their way to the disk. No client may learn of them before [`Saving::finish`].
pub(crate) struct Saving(Option<JoinHandle<Result<()>>>);

impl Saving {
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |thread| thread.join().map_err(|_| anyhow!("cannot save the credentials"))?)
    }
}

impl Drop for Saving {
    /// A start that fails must leave no temporary files, and no writer that outlives the folder's lock.
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

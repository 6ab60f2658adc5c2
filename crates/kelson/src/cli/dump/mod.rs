//! `--dump`: a cluster's objects as files, one for each resource of each namespace.

mod copies;
mod discovery;
mod files;

use std::fmt::Write as _;
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kelson_lab::secrets;
use serde_json::Value;
use tracing::Level;

use self::copies::{Copies, SecretValues};
use self::discovery::{Listable, discover};
use self::files::{CLUSTER, Files, NAMESPACES};
use super::logging::announce;
use super::reader::{Gap, GapKind, Reader, Resource};
use super::report::Report;
use super::terminal;
use crate::private_file;

const REPORT: &str = "report.json";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// It writes only what it has itself created, so the folder may hold other files.
pub(super) struct Dump(PathBuf);

impl Dump {
    /// Finds what is in the way now, and not after a long command.
    pub(super) fn prepare(folder: &Path) -> Result<Self> {
        private_file::create_folder(folder)?;
        tempfile::tempfile_in(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        let dump = Self(folder.to_owned());
        dump.check_room().map(|()| dump)
    }

    fn check_room(&self) -> Result<()> {
        for path in [CLUSTER, NAMESPACES, REPORT].map(|name| self.0.join(name)) {
            ensure!(
                path.symlink_metadata().is_err(),
                "{} exists, and a dump replaces nothing: remove it, or pass another folder to --dump",
                path.display()
            );
        }
        Ok(())
    }

    pub(super) async fn write(self, reader: &Reader, report: &Report) -> Result<()> {
        let failed = || format!("cannot write the dump to {}", self.0.display());
        let (count, gaps) = self.write_files(reader, report).await.with_context(failed)?;
        let mut summary = format!("kelson: wrote {count} objects to {}.", self.0.display());
        if let Some(Gap { what, why, .. }) = gaps.first() {
            let others = if gaps.len() > 1 { format!(", and {} more", gaps.len() - 1) } else { String::new() };
            write!(summary, " Not read: {what} ({why}){others}.")?;
        }
        announce(Level::INFO, terminal::line(&summary));
        Ok(())
    }

    async fn write_files(&self, reader: &Reader, report: &Report) -> Result<(usize, Vec<Gap>)> {
        self.check_room()?;
        let copies = read_secrets(reader).await?;
        private_file::create_folder(&self.0)?;
        [CLUSTER, NAMESPACES].iter().try_for_each(|name| DirBuilder::new().mode(0o700).create(self.0.join(name)))?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(self.0.join(REPORT))?;
        let mut report = serde_json::to_value(report)?;
        secrets::hide(&mut report);
        copies.hide(&mut report);
        writeln!(file, "{}", terminal::lines(&format!("{report:#}")))?;

        let (mut count, mut gaps) = (0, Vec::new());
        for listable in discover(reader, &mut gaps).await {
            let Listable { api_version, plural, is_namespaced, .. } = &listable;
            let resource = Resource { api_version, plural, is_namespaced: *is_namespaced };
            let (mut files, mut write_error) = (Files::new(&self.0), None);
            let mut visit = |json: &str| {
                let object = shareable(json, &listable, &copies)?;
                // A resource that cannot be read is left out, but a disk that fails ends the dump.
                if write_error.is_none() {
                    write_error = files.add(&listable.full_name, &object).err();
                }
                count += 1;
                Ok(())
            };
            gaps.extend(reader.list(&resource, "", &mut visit).await.err());
            write_error.map_or_else(|| files.close(), Err)?;
        }
        Ok((count, gaps))
    }
}

async fn read_secrets(reader: &Reader) -> Result<Copies> {
    let mut values = SecretValues::default();
    let secrets = Resource { api_version: "v1", plural: "secrets", is_namespaced: true };
    let mut add = |json: &str| json.parse().map(|secret| values.add(&secret)).map_err(Into::into);
    match reader.list(&secrets, "", &mut add).await {
        Err(Gap { why, kind: GapKind::Failed, .. }) => {
            bail!("cannot read the Secrets, whose values it must hide: {why}")
        }
        // The dump names a list that is forbidden when it tries that one again.
        _ => values.finish(),
    }
}

/// An item of a list as a whole object, without what is secret or only repeats the rest.
fn shareable(json: &str, listable: &Listable, copies: &Copies) -> Result<Value> {
    let mut object = kelson_codec::json::parse(json.as_bytes())?.value;
    ensure!(object["metadata"].is_object(), "an item has no metadata");
    for (parent, field) in [("/metadata", "managedFields"), ("/metadata/annotations", LAST_APPLIED)] {
        object.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
    }
    // An object must stay recognisable, even if a Secret has its name as a user's or a host's.
    let identity = ["name", "namespace"].map(|field| (field, object["metadata"][field].clone()));
    object["kind"] = listable.kind.as_str().into();
    secrets::hide(&mut object);
    copies.hide(&mut object);
    (object["apiVersion"], object["kind"]) = (listable.api_version.as_str().into(), listable.kind.as_str().into());
    for (field, value) in identity.into_iter().filter(|(_, value)| !value.is_null()) {
        object["metadata"][field] = value;
    }
    Ok(object)
}

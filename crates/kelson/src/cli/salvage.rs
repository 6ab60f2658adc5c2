//! `kelson salvage`: the way on from a store that is refused as corrupt.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use kelson_clock::Clock;
use kelson_store::Salvaged;

use super::snapshot::show_kept;
use crate::options::{STORE_FILE, default_data_dir};

#[derive(clap::Args)]
pub(super) struct Salvage {
    /// The data folder [default: kelson in the user's data folder]
    #[arg(long, value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

impl Salvage {
    pub(super) fn run(self) -> Result<ExitCode> {
        let folder = self.data_dir.map_or_else(default_data_dir, Ok)?;
        let Salvaged { restored, objects, losses } = kelson_store::salvage(&folder.join(STORE_FILE), &Clock::real())?;
        println!("Salvaged {objects} objects into {}, at revision {}.", folder.display(), restored.revision);
        if losses.is_empty() {
            println!("Nothing was lost.");
        }
        losses.iter().for_each(|loss| println!("{loss}"));
        show_kept(&restored);
        Ok(ExitCode::SUCCESS)
    }
}

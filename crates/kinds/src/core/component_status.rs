//! ComponentStatus: computed for each read, and never written.

use jiff::Timestamp;
use kelson_types::core::v1::ComponentStatus;
use serde_json::Value;

use crate::common::table::row;
use crate::{Column, Profile, Strategy};

impl Strategy for ComponentStatus {
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::string("Status"), Column::string("Message"), Column::string("Error")];

    fn cells(&self, _: Timestamp, _: Profile) -> Vec<Value> {
        match self.conditions.iter().find(|condition| condition.r#type == "Healthy") {
            Some(health) => {
                let status = if health.status == "True" { "Healthy" } else { "Unhealthy" };
                row![self.metadata.name, status, health.message, health.error]
            }
            None => row![self.metadata.name, "Unknown", "", ""],
        }
    }
}

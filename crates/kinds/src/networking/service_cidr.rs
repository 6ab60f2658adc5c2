//! ServiceCIDR.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, net};
use kelson_table::{Change, Gate};
use kelson_types::networking::v1::ServiceCIDR;
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::{age, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const CIDRS: FieldPath = FieldPath::new("spec.cidrs");
/// The gate was deprecated from its start, so it counts as on in the versions before it.
const HAS_STATUS_WIPING: Change = Change::since("1.36");

impl Strategy for ServiceCIDR {
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("CIDRs"), Column::AGE];

    fn rules(profile: Profile) -> Rules {
        let wipes = profile.has(HAS_STATUS_WIPING) && profile.is_on(Gate::ServiceCIDRStatusFieldWiping);
        Rules { status_on_every_write: !wipes, ..Rules::DEFAULT }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let blocks = &self.spec.cidrs;
        if blocks.len() > 2 {
            return errors.invalid(&CIDRS, blocks, "may hold at most two blocks");
        }
        errors.has_items(&CIDRS, blocks);
        for (block, path) in CIDRS.items(blocks) {
            errors.check(&path, block, net::parse_cidr);
        }
        let is_ipv4 = |block: &str| net::parse_legacy_cidr(block).ok().map(|block| block.addr().is_ipv4());
        if matches!(&blocks[..], [first, second] if is_ipv4(first).zip(is_ipv4(second)).is_none_or(|(a, b)| a == b)) {
            errors.invalid(&CIDRS, blocks, "may hold at most one block of each IP family");
        }
    }

    /// The only change allowed is to add a block of the other family.
    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        let (new, old) = (&self.spec.cidrs, &old.spec.cidrs);
        if !(old.len()..=2).contains(&new.len()) {
            return errors.immutable(&CIDRS, new);
        }
        for ((new, path), old) in CIDRS.items(new).zip(old) {
            errors.unchanged(&path, new, old);
        }
        if new.len() > old.len() && new.starts_with(old) {
            self.validate(context, errors);
        }
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, self.spec.cidrs.join(","), age(&self.metadata, now)]
    }
}

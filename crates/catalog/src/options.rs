//! The options of each verb, and the combinations that are refused.

use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_store::Revision;
use kelson_table::{Gate, Profile};
use kelson_types::meta::v1::DeleteOptions;

use crate::{Result, Verb};

const MAX_MANAGER_BYTES: usize = 128;
const EXACT: &str = "Exact";
const NOT_OLDER_THAN: &str = "NotOlderThan";

/// What to do about unknown and repeated fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValidation {
    Ignore,
    Warn,
    Strict,
}

/// The options of a create, update or patch, as the client gave them.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    pub dry_run: Vec<String>,
    pub field_manager: String,
    /// The manager to record where the client named none.
    pub default_manager: String,
    pub field_validation: String,
    pub force: Option<bool>,
    pub is_patch: bool,
}

impl WriteOptions {
    pub fn is_dry_run(&self) -> bool {
        !self.dry_run.is_empty()
    }

    pub fn manager(&self) -> &str {
        if self.field_manager.is_empty() { &self.default_manager } else { &self.field_manager }
    }

    pub fn validation(&self) -> FieldValidation {
        match self.field_validation.as_str() {
            "Ignore" => FieldValidation::Ignore,
            "Strict" => FieldValidation::Strict,
            _ => FieldValidation::Warn,
        }
    }

    /// `kind` is `CreateOptions`, `UpdateOptions` or `PatchOptions`.
    pub fn validate(&self, kind: &str, is_apply: bool) -> Result<()> {
        let mut errors = FieldErrors::default();
        validate_dry_run(&self.dry_run, &mut errors);
        let manager = FieldPath::new("fieldManager");
        if is_apply && self.field_manager.is_empty() {
            errors.required(&manager, "is required for apply patch");
        } else if self.field_manager.len() > MAX_MANAGER_BYTES {
            errors.too_long(&manager, MAX_MANAGER_BYTES);
        } else if self.field_manager.chars().any(char::is_control) {
            errors.invalid(&manager, &self.field_manager, "must hold only printable characters");
        }
        if !is_apply && self.force.is_some() {
            errors.forbidden(&FieldPath::new("force"), "only an apply patch can be forced");
        }
        errors.check_one_of(
            &FieldPath::new("fieldValidation"),
            &self.field_validation,
            &["", "Ignore", "Strict", "Warn"],
        );
        refuse(kind, errors)
    }
}

/// The option of a delete that removes an object which cannot be read.
pub const UNSAFE_DELETE_OPTION: &str = "ignoreStoreReadErrorWithClusterBreakingPotential";

pub fn is_unsafe_delete(options: &DeleteOptions, profile: Profile) -> bool {
    options.ignore_store_read_error_with_cluster_breaking_potential == Some(true)
        && profile.is_on(Gate::AllowUnsafeMalformedObjectDeletion)
}

/// `verb` is that of one delete, or of a collection's.
pub fn validate_delete(options: &DeleteOptions, verb: &Verb, profile: Profile) -> Result<()> {
    let mut errors = FieldErrors::default();
    validate_dry_run(&options.dry_run, &mut errors);
    if let Some(policy) = &options.propagation_policy {
        let path = FieldPath::new("propagationPolicy");
        if options.orphan_dependents.is_some() {
            errors.invalid(&path, policy, "cannot be combined with orphanDependents");
        }
        errors.check_one_of(&path, policy, &["Foreground", "Background", "Orphan"]);
    }
    if is_unsafe_delete(options, profile) {
        let obstacles = [
            ("propagationPolicy", options.propagation_policy.is_some()),
            ("orphanDependents", options.orphan_dependents.is_some()),
            ("gracePeriodSeconds", options.grace_period_seconds.is_some()),
            ("preconditions", options.preconditions.is_some()),
            ("the delete of a collection", *verb == Verb::DeleteCollection),
        ];
        for (obstacle, _) in obstacles.into_iter().filter(|(_, is_there)| *is_there) {
            errors.invalid(&FieldPath::new(UNSAFE_DELETE_OPTION), true, format!("cannot be combined with {obstacle}"));
        }
    }
    refuse("DeleteOptions", errors)
}

/// The options of a list or a watch, as the client gave them.
#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    pub label_selector: String,
    pub field_selector: String,
    pub shard_selector: String,
    pub resource_version: String,
    pub resource_version_match: String,
    /// Zero means no limit.
    pub limit: usize,
    pub continue_token: String,
    pub send_initial_events: Option<bool>,
    /// An injected fault: the revision to show in place of the newest, as far as the other options allow.
    pub stale_at: Option<Revision>,
}

impl ListOptions {
    /// Whether a list, or the objects that a watch starts with, may be older than the newest state.
    pub fn allows_stale(&self, is_watch: bool) -> bool {
        let Ok(revision) = self.revision() else { return false };
        let shows_state = match is_watch {
            true => self.send_initial_events.unwrap_or(revision.is_none()),
            false => self.continue_token.is_empty() && !(revision.is_some() && self.wants_exact_revision()),
        };
        shows_state && !self.resource_version.is_empty()
    }

    /// The revision that was named. "0" means any, like none.
    pub fn revision(&self) -> Result<Option<Revision>> {
        parse_revision(&self.resource_version)
    }

    /// A page with a revision and no match is exact too, as it was before there was a match option.
    pub fn wants_exact_revision(&self) -> bool {
        self.resource_version_match == EXACT || (self.resource_version_match.is_empty() && self.limit > 0)
    }

    pub fn validate_for_list(&self) -> Result<()> {
        let mut errors = FieldErrors::default();
        let (matching, path) = (self.resource_version_match.as_str(), FieldPath::new("resourceVersionMatch"));
        if !matching.is_empty() {
            errors.check_one_of(&path, matching, &[EXACT, NOT_OLDER_THAN]);
            if self.resource_version.is_empty() || (matching == EXACT && self.resource_version == "0") {
                errors.forbidden(&path, "needs a resourceVersion, which for Exact cannot be 0");
            }
            if !self.continue_token.is_empty() {
                errors.forbidden(&path, "cannot be combined with continue");
            }
        }
        if self.send_initial_events.is_some() {
            errors.forbidden(&FieldPath::new("sendInitialEvents"), "applies only to a watch");
        }
        refuse("ListOptions", errors)
    }

    pub fn validate_for_watch(&self, profile: Profile) -> Result<()> {
        let mut errors = FieldErrors::default();
        let (matching, path) = (self.resource_version_match.as_str(), FieldPath::new("resourceVersionMatch"));
        if self.send_initial_events.is_some() && matching != NOT_OLDER_THAN {
            errors.forbidden(&path, "must be NotOlderThan when sendInitialEvents is given");
        }
        if !matching.is_empty() {
            errors.check_one_of(&path, matching, &[NOT_OLDER_THAN]);
            if self.send_initial_events.is_none() || !self.continue_token.is_empty() {
                errors.forbidden(&path, "on a watch, needs sendInitialEvents and cannot be combined with continue");
            }
        }
        if self.send_initial_events.is_some() && !profile.is_on(Gate::WatchList) {
            errors.forbidden(&FieldPath::new("sendInitialEvents"), "needs the feature gate WatchList");
        }
        refuse("ListOptions", errors)
    }
}

pub fn parse_revision(text: &str) -> Result<Option<Revision>> {
    if text.is_empty() {
        return Ok(None);
    }
    let invalid = |_| ApiError::bad_request(format!("invalid resource version {text:?}: it must be a whole number"));
    Ok(Some(text.parse::<Revision>().map_err(invalid)?).filter(|revision| revision.0 > 0))
}

fn validate_dry_run(values: &[String], errors: &mut FieldErrors) {
    if values.iter().any(|value| value != "All") {
        errors.not_supported(&FieldPath::new("dryRun"), values, &["All"]);
    }
}

fn refuse(kind: &str, errors: FieldErrors) -> Result<()> {
    if errors.is_empty() { Ok(()) } else { Err(ApiError::invalid("meta.k8s.io", kind, "", errors)) }
}

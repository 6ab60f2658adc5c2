//! Secret. No error or warning here shows a secret's contents.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_pki::check_key_pair;
use kelson_types::core::v1::Secret;
use serde_json::Value;

use super::config_map::{MAX_DATA_BYTES, forbid_once_immutable};
use crate::checks::{Checks, default_text};
use crate::common::table::{age, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const DATA: FieldPath = FieldPath::new("data");
const TLS_TYPE: &str = "kubernetes.io/tls";
const ACCOUNT_ANNOTATION: &str = "kubernetes.io/service-account.name";

impl Strategy for Secret {
    const RULES: Rules = Rules { selectable_fields: &[("type", "type", "")], ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Type"), Column::string("Data"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        default_text(&mut self.r#type, "Opaque");
        let written_as_text = std::mem::take(&mut self.string_data);
        self.data.extend(written_as_text.into_iter().map(|(key, text)| (key, text.into_bytes())));
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        for key in self.data.keys() {
            errors.check(&DATA.key(key), key, names::config_key);
        }
        errors.max_bytes(&DATA, self.data.values().map(Vec::len).sum(), MAX_DATA_BYTES);
        validate_keys_of_type(self, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        errors.unchanged(&FieldPath::new("type"), &self.r#type, &old.r#type);
        if old.immutable == Some(true) {
            forbid_once_immutable("immutable", &self.immutable, &old.immutable, errors);
            forbid_once_immutable("data", &self.data, &old.data, errors);
        }
        self.validate(context, errors);
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        match (self.r#type.as_str(), self.data.get("tls.crt"), self.data.get("tls.key")) {
            (TLS_TYPE, Some(chain), Some(key)) => {
                check_key_pair(chain, key).err().into_iter().map(Into::into).collect()
            }
            _ => Vec::new(),
        }
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, self.r#type, self.data.len(), age(&self.metadata, now)]
    }
}

fn validate_keys_of_type(secret: &Secret, errors: &mut FieldErrors) {
    let has = |key: &str| secret.data.contains_key(key);
    let missing: Vec<&str> = match secret.r#type.as_str() {
        "kubernetes.io/service-account-token" => {
            let account = secret.metadata.annotations.get(ACCOUNT_ANNOTATION).map_or("", String::as_str);
            errors.non_empty(&FieldPath::new("metadata.annotations").key(ACCOUNT_ANNOTATION), account);
            return;
        }
        "kubernetes.io/dockercfg" => return validate_json_key(secret, ".dockercfg", errors),
        "kubernetes.io/dockerconfigjson" => return validate_json_key(secret, ".dockerconfigjson", errors),
        "kubernetes.io/basic-auth" if !has("username") && !has("password") => vec!["username", "password"],
        "kubernetes.io/ssh-auth" if secret.data.get("ssh-privatekey").is_none_or(Vec::is_empty) => {
            vec!["ssh-privatekey"]
        }
        TLS_TYPE => ["tls.crt", "tls.key"].into_iter().filter(|key| !has(key)).collect(),
        _ => return,
    };
    for key in missing {
        errors.required(&DATA.key(key), "");
    }
}

fn validate_json_key(secret: &Secret, key: &str, errors: &mut FieldErrors) {
    match secret.data.get(key).map(|bytes| serde_json::from_slice(bytes)) {
        None => errors.required(&DATA.key(key), ""),
        Some(Ok(Value::Object(_) | Value::Null)) => {}
        Some(_) => errors.invalid(&DATA.key(key), "<secret contents redacted>", "must be a JSON object"),
    }
}

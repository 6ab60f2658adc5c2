//! Secret. No error or warning here shows a secret's contents.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::Secret;
use serde_json::Value;
use x509_parser::pem::Pem;
use x509_parser::public_key::PublicKey;

use super::config_map::{MAX_DATA_BYTES, forbid_once_immutable};
use crate::checks::{Checks, default_text};
use crate::common::table::{age, row};
use crate::{Column, Context, Rules, Strategy};

const DATA: FieldPath = FieldPath::new("data");
const TLS_TYPE: &str = "kubernetes.io/tls";
const ACCOUNT_ANNOTATION: &str = "kubernetes.io/service-account.name";

impl Strategy for Secret {
    const RULES: Rules = Rules { selectable_fields: &[("type", "type", "")], ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Type"), Column::string("Data"), Column::AGE];

    fn set_defaults(&mut self) {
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

    fn warnings(&self, _: Option<&Self>) -> Vec<String> {
        match (self.r#type.as_str(), self.data.get("tls.crt"), self.data.get("tls.key")) {
            (TLS_TYPE, Some(chain), Some(key)) => {
                check_key_pair(chain, key).err().into_iter().map(Into::into).collect()
            }
            _ => Vec::new(),
        }
    }

    fn cells(&self, now: Timestamp) -> Vec<Value> {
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

fn check_key_pair(chain: &[u8], key: &[u8]) -> Result<(), &'static str> {
    let first_block = |bytes, label| {
        Pem::iter_from_buffer(bytes).map_while(Result::ok).find(|block: &Pem| block.label.ends_with(label))
    };
    let leaf = first_block(chain, "CERTIFICATE").ok_or("tls.crt holds no PEM certificate")?;
    let key = first_block(key, "PRIVATE KEY").ok_or("tls.key holds no PEM private key")?.contents;
    let certificate = leaf.parse_x509().map_err(|_| "tls.crt holds a malformed certificate")?;
    // Every encoding of an RSA key holds its modulus, and an EC key holds its point if it is long enough to.
    let public_part = match certificate.public_key().parsed() {
        Ok(PublicKey::RSA(rsa)) => rsa.modulus.to_vec(),
        Ok(PublicKey::EC(point)) if key.len() > point.data().len() * 3 / 2 => point.data().to_vec(),
        _ => return Ok(()),
    };
    memchr::memmem::find(&key, &public_part).map(drop).ok_or("tls.key is not the key of the certificate in tls.crt")
}

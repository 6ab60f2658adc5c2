//! The static bearer tokens of `--token-auth-file`.

use std::collections::HashMap;
use std::sync::Arc;

use kelson_object::User;

use super::{Fingerprint, fingerprint};
use crate::users::authenticated;

/// What is wrong with a file of tokens.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CredentialError(pub String);

#[derive(Clone, Debug, Default)]
pub struct TokenFile(HashMap<Fingerprint, Arc<User>>);

impl TokenFile {
    /// Reads lines of the form `token,name,uid` or `token,name,uid,"group,group"`.
    pub fn parse(text: &str) -> Result<Self, CredentialError> {
        let mut users = HashMap::new();
        for record in csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes()).records()
        {
            let record = record.map_err(|error| CredentialError(error.to_string()))?;
            let line = record.position().map_or(0, csv::Position::line);
            let (Some(token), Some(name), Some(uid)) = (record.get(0), record.get(1), record.get(2)) else {
                return Err(CredentialError(format!("line {line} is not of the form token,name,uid,\"group,group\"")));
            };
            if token.is_empty() || name.is_empty() {
                return Err(CredentialError(format!("line {line} has an empty token or name")));
            }
            let groups = record.get(3).unwrap_or_default().split(',').filter(|group| !group.is_empty());
            let user = User {
                name: name.into(),
                uid: uid.into(),
                groups: groups.map(String::from).collect(),
                ..User::default()
            };
            if users.insert(fingerprint(token.as_bytes()), authenticated(user)).is_some() {
                return Err(CredentialError(format!("line {line} repeats the token of an earlier line")));
            }
        }
        Ok(Self(users))
    }

    pub(super) fn user(&self, token: &Fingerprint) -> Option<Arc<User>> {
        self.0.get(token).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_name_their_users() {
        let file = TokenFile::parse("one,ann,1\n\ntwo,bob,2,\"dev,ops\"\n").unwrap();
        let user = |token: &str| file.user(&fingerprint(token.as_bytes()));
        assert_eq!(user("one").unwrap().groups, ["system:authenticated"]);
        assert_eq!(user("two").unwrap().groups, ["dev", "ops", "system:authenticated"]);
        assert_eq!(user("two").unwrap().name, "bob");
        assert!(user("three").is_none() && user("").is_none());
    }

    #[test]
    fn a_bad_line_is_named_and_its_token_is_not() {
        for text in ["a,b,c\nsecret,name", "a,b,c\nsecret,,1", "a,b,c\n,name,1", "secret,a,1\nsecret,b,2"] {
            let error = TokenFile::parse(text).err().unwrap().to_string();
            assert!(error.starts_with("line 2") && !error.contains("secret"), "{error}");
        }
    }
}

//! The static bearer tokens of `--token-auth-file`.

use std::collections::HashMap;
use std::sync::Arc;

use kelson_registry::User;
use ring::digest::{SHA256, digest};

use super::{ConfigError, authenticated};

/// Users by the hash of their token, so that the time a lookup takes says nothing about any token.
#[derive(Default)]
pub struct TokenFile(HashMap<Vec<u8>, Arc<User>>);

impl TokenFile {
    /// Reads lines of the form `token,name,uid` or `token,name,uid,"group,group"`.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        let mut users = HashMap::new();
        for record in csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes()).records()
        {
            let record = record.map_err(|error| ConfigError(error.to_string()))?;
            let line = record.position().map_or(0, csv::Position::line);
            let (Some(token), Some(name), Some(uid)) = (record.get(0), record.get(1), record.get(2)) else {
                return Err(ConfigError(format!("line {line} is not of the form token,name,uid,\"group,group\"")));
            };
            if token.is_empty() || name.is_empty() {
                return Err(ConfigError(format!("line {line} has an empty token or name")));
            }
            let groups = record.get(3).unwrap_or_default().split(',').filter(|group| !group.is_empty());
            let user = User {
                name: name.into(),
                uid: uid.into(),
                groups: groups.map(String::from).collect(),
                ..User::default()
            };
            if users.insert(digest(&SHA256, token.as_bytes()).as_ref().to_vec(), authenticated(user)).is_some() {
                return Err(ConfigError(format!("line {line} repeats the token of an earlier line")));
            }
        }
        Ok(Self(users))
    }

    pub(super) fn user(&self, token: &str) -> Option<Arc<User>> {
        self.0.get(digest(&SHA256, token.as_bytes()).as_ref()).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_name_their_users() {
        let file = TokenFile::parse("one,ann,1\n\ntwo,bob,2,\"dev,ops\"\n").unwrap();
        assert_eq!(file.user("one").unwrap().groups, ["system:authenticated"]);
        assert_eq!(file.user("two").unwrap().groups, ["dev", "ops", "system:authenticated"]);
        assert_eq!(file.user("two").unwrap().name, "bob");
        assert!(file.user("three").is_none() && file.user("").is_none());
    }

    #[test]
    fn a_bad_line_is_named_and_its_token_is_not() {
        for text in ["a,b,c\nsecret,name", "a,b,c\nsecret,,1", "a,b,c\n,name,1", "secret,a,1\nsecret,b,2"] {
            let error = TokenFile::parse(text).err().unwrap().to_string();
            assert!(error.starts_with("line 2") && !error.contains("secret"), "{error}");
        }
    }
}

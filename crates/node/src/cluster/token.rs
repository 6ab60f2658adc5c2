//! What a machine needs to join: a bootstrap token, and the fingerprint of the key that vouches for the server.

use std::fmt;
use std::str::FromStr;

const PREFIX: &str = "kelson1";

/// Written `kelson1.FINGERPRINT.ID.SECRET`.
#[derive(Clone, PartialEq)]
pub struct JoinToken {
    pub authority: String,
    pub bootstrap: String,
}

impl FromStr for JoinToken {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is = |part: &str, length| part.len() == length && part.bytes().all(|it| it.is_ascii_alphanumeric());
        match text.trim_start_matches('\u{feff}').trim().split('.').collect::<Vec<_>>()[..] {
            [PREFIX, authority, id, secret] if is(authority, 64) && is(id, 6) && is(secret, 16) => {
                Ok(Self { authority: authority.into(), bootstrap: format!("{id}.{secret}") })
            }
            _ => Err("the token is not one that `kelson join-token` prints, or was cut short"),
        }
    }
}

impl fmt::Display for JoinToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}.{}.{}", self.authority, self.bootstrap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_token_is_read() {
        let token = JoinToken { authority: "0".repeat(64), bootstrap: "abcdef.0123456789abcdef".into() };
        let text = token.to_string();
        for whole in [text.clone(), format!("\u{feff}{text}\r\n")] {
            assert!(whole.parse() == Ok(token.clone()));
        }
        for broken in ["", &token.bootstrap, &text[..text.len() - 1], &text.replacen('0', "", 1)] {
            assert!(broken.parse::<JoinToken>().is_err(), "{broken}");
        }
    }
}

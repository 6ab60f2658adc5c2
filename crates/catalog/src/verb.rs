//! What a request does, in the words of authorization.

use std::fmt;

use serde::{Serialize, Serializer};

/// For a path outside the resources, the verb is the HTTP method in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    Impersonate,
    Bind,
    Escalate,
    Approve,
    Sign,
    Head,
    Post,
    Put,
    /// A method that means nothing on a resource, such as OPTIONS. Its word is empty.
    #[default]
    Unspecified,
    /// Reviews, policies and other HTTP methods can carry any word.
    Other(OtherVerb),
}

/// Made only by [`Verb::from`], so it never spells one of the named verbs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OtherVerb(Box<str>);

impl Verb {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::Impersonate => "impersonate",
            Self::Bind => "bind",
            Self::Escalate => "escalate",
            Self::Approve => "approve",
            Self::Sign => "sign",
            Self::Head => "head",
            Self::Post => "post",
            Self::Put => "put",
            Self::Unspecified => "",
            Self::Other(OtherVerb(word)) => word,
        }
    }
}

impl From<&str> for Verb {
    fn from(word: &str) -> Self {
        match word {
            "get" => Self::Get,
            "list" => Self::List,
            "watch" => Self::Watch,
            "create" => Self::Create,
            "update" => Self::Update,
            "patch" => Self::Patch,
            "delete" => Self::Delete,
            "deletecollection" => Self::DeleteCollection,
            "impersonate" => Self::Impersonate,
            "bind" => Self::Bind,
            "escalate" => Self::Escalate,
            "approve" => Self::Approve,
            "sign" => Self::Sign,
            "head" => Self::Head,
            "post" => Self::Post,
            "put" => Self::Put,
            "" => Self::Unspecified,
            other => Self::Other(OtherVerb(other.into())),
        }
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Verb {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_comes_back_as_it_was_given() {
        let named = "get list watch create update patch delete deletecollection impersonate bind escalate approve sign \
                     head post put ";
        for (words, is_other) in [(named, false), ("GET * use options", true)] {
            for word in words.split(' ') {
                let verb = Verb::from(word);
                assert_eq!((verb.as_str(), matches!(verb, Verb::Other(_))), (word, is_other));
            }
        }
    }
}

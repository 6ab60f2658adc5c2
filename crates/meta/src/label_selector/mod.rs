//! Label selectors, such as `app=web,tier in (a,b),!canary`.

mod parse;

use std::collections::BTreeMap;
use std::fmt;

use crate::names;
use crate::selector::SelectorError;

/// How a requirement tests its label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LabelOperator {
    Equals,
    NotEquals,
    In,
    NotIn,
    Exists,
    DoesNotExist,
    GreaterThan,
    LessThan,
}

impl LabelOperator {
    /// Reads the `operator` of a `matchExpressions` entry. Only node selectors may use `Gt` and `Lt`.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "In" => Some(Self::In),
            "NotIn" => Some(Self::NotIn),
            "Exists" => Some(Self::Exists),
            "DoesNotExist" => Some(Self::DoesNotExist),
            "Gt" => Some(Self::GreaterThan),
            "Lt" => Some(Self::LessThan),
            _ => None,
        }
    }
}

/// A test of one label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LabelRequirement {
    key: String,
    operator: LabelOperator,
    /// Sorted, so that a long list costs little to search.
    values: Vec<String>,
}

impl LabelRequirement {
    /// Checks the key, the values, and that their number suits the operator.
    pub fn new(key: &str, operator: LabelOperator, mut values: Vec<String>) -> Result<Self, SelectorError> {
        use LabelOperator::*;
        names::qualified_name(key).map_err(|why| SelectorError(format!("invalid label key {key:?}: {why}")))?;
        for value in &values {
            names::label_value(value).map_err(|why| SelectorError(format!("invalid label value {value:?}: {why}")))?;
        }
        let (suits, needed) = match operator {
            Equals | NotEquals => (values.len() == 1, "exactly one value"),
            In | NotIn => (!values.is_empty(), "at least one value"),
            Exists | DoesNotExist => (values.is_empty(), "no values"),
            GreaterThan | LessThan => (matches!(&values[..], [bound] if bound.parse::<i64>().is_ok()), "one integer"),
        };
        if !suits {
            return Err(SelectorError(format!("the requirement on {key:?} takes {needed}")));
        }
        values.sort_unstable();
        values.dedup();
        Ok(Self { key: key.to_owned(), operator, values })
    }

    /// Reads a `matchExpressions` entry of a label selector.
    pub fn from_expression(key: &str, operator: &str, values: Vec<String>) -> Result<Self, SelectorError> {
        match LabelOperator::from_name(operator) {
            None | Some(LabelOperator::GreaterThan | LabelOperator::LessThan) => {
                Err(SelectorError(format!("{operator:?} is not a valid label selector operator")))
            }
            Some(operator) => Self::new(key, operator, values),
        }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn operator(&self) -> LabelOperator {
        self.operator
    }

    pub fn values(&self) -> &[String] {
        &self.values
    }

    /// Tests the label's value, or its absence.
    pub fn matches(&self, label: Option<&str>) -> bool {
        let listed =
            || label.is_some_and(|label| self.values.binary_search_by(|value| value.as_str().cmp(label)).is_ok());
        let order = || Some(label?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator {
            LabelOperator::Equals | LabelOperator::In => listed(),
            LabelOperator::NotEquals | LabelOperator::NotIn => !listed(),
            LabelOperator::Exists => label.is_some(),
            LabelOperator::DoesNotExist => label.is_none(),
            LabelOperator::GreaterThan => order().is_some_and(|order| order.is_gt()),
            LabelOperator::LessThan => order().is_some_and(|order| order.is_lt()),
        }
    }
}

impl fmt::Display for LabelRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match self.operator {
            LabelOperator::Equals => write!(f, "{key}={values}"),
            LabelOperator::NotEquals => write!(f, "{key}!={values}"),
            LabelOperator::In => write!(f, "{key} in ({values})"),
            LabelOperator::NotIn => write!(f, "{key} notin ({values})"),
            LabelOperator::Exists => f.write_str(key),
            LabelOperator::DoesNotExist => write!(f, "!{key}"),
            LabelOperator::GreaterThan => write!(f, "{key}>{values}"),
            LabelOperator::LessThan => write!(f, "{key}<{values}"),
        }
    }
}

/// Requirements that must all hold, ordered by key. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LabelSelector(Vec<LabelRequirement>);

impl LabelSelector {
    /// Reads the `labelSelector` parameter.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let requirements = parse::requirements(text);
        requirements.map(Self::from_iter).map_err(|why| SelectorError(format!("unable to parse requirement: {why}")))
    }

    /// Selects objects that have all of `labels`, as a Service's selector does.
    pub fn from_labels(labels: &BTreeMap<String, String>) -> Self {
        let equal = |(key, value): (&String, &String)| LabelRequirement {
            key: key.clone(),
            operator: LabelOperator::Equals,
            values: vec![value.clone()],
        };
        Self(labels.iter().map(equal).collect())
    }

    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|requirement| requirement.matches(label(&requirement.key)))
    }

    pub fn matches_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        self.matches(|key| labels.get(key).map(String::as_str))
    }

    /// The one value that the label `key` must have, if the selector pins it.
    pub fn required_value(&self, key: &str) -> Option<&str> {
        self.0.iter().find_map(|requirement| match (requirement.operator, &requirement.values[..]) {
            (LabelOperator::Equals | LabelOperator::In, [value]) if requirement.key == key => Some(value.as_str()),
            _ => None,
        })
    }

    pub fn requirements(&self) -> &[LabelRequirement] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<LabelRequirement> for LabelSelector {
    fn from_iter<I: IntoIterator<Item = LabelRequirement>>(requirements: I) -> Self {
        let mut requirements: Vec<_> = requirements.into_iter().collect();
        requirements.sort_by(|a, b| a.key.cmp(&b.key));
        Self(requirements)
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::selector::MAX_REQUIREMENTS;

    #[test]
    fn selectors_match_and_print() {
        let labels = [("app", "web"), ("n", "5"), ("empty", ""), ("in", "notin")];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let cases = [
            (" ", "", true),
            ("n , app == web", "app=web,n", true),
            ("app!=web", "app!=web", false),
            ("other!=a,! gone", "!gone,other!=a", true),
            ("app in(web, db)", "app in (db,web)", true),
            ("app notin (web)", "app notin (web)", false),
            ("empty=,empty in (),empty in (a,)", "empty=,empty in (),empty in (,a)", true),
            ("other=", "other=", false),
            ("n>4,n<6", "n>4,n<6", true),
            ("app>1", "app>1", false),
            ("in in (notin)", "in in (notin)", true),
        ];
        for (text, printed, expected) in cases {
            let selector = LabelSelector::parse(text).unwrap();
            assert_eq!((selector.to_string().as_str(), selector.matches_labels(&labels)), (printed, expected));
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        let endless = format!("{}a", "a,".repeat(MAX_REQUIREMENTS));
        let cases =
            ["a,", ",", "=a", "a=b=c", "a b", "!a=b", "a in b", "a in (b", "a in (b c)", "a>b", "a=-", "é", &endless];
        for text in cases {
            assert!(LabelSelector::parse(text).is_err(), "{text}");
        }
    }
}

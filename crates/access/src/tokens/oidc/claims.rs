//! From the claims of a token to a user. No error repeats a claim's value.

use std::time::Duration;

use jiff::Timestamp;
use kelson_cel::identity::{Query, Texts};
use kelson_config::authentication::{Issuer, Mapping, Rule};
use kelson_object::User;
use kelson_pki::jwt::ALGORITHMS;
use serde_json::{Map, Value, json};

/// Seconds by which an issuer's clock may be ahead.
const LEEWAY: f64 = 300.0;
const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

pub(super) fn check_algorithm(issuer: &Issuer, algorithm: &str) -> Result<(), String> {
    let is_listed = issuer.algorithms.is_empty() || issuer.algorithms.iter().any(|it| it == algorithm);
    let is_accepted = is_listed && ALGORITHMS.contains(&algorithm);
    if is_accepted { Ok(()) } else { Err("the token's signing algorithm is not accepted".into()) }
}

pub(super) fn check_audience(issuer: &Issuer, claims: &Map<String, Value>) -> Result<(), String> {
    let audiences = claims.get("aud").and_then(one_or_many).unwrap_or_default();
    let is_ours = audiences.iter().any(|audience| issuer.audiences.contains(audience));
    if is_ours { Ok(()) } else { Err("the token is for another audience".into()) }
}

pub(super) fn time_left(claims: &Map<String, Value>, now: Timestamp) -> Result<Duration, String> {
    let seconds_until = |name: &str| {
        let Some(time) = claims.get(name).filter(|time| !time.is_null()) else { return Ok(None) };
        let seconds = time.as_f64().or_else(|| time.as_str()?.parse().ok().filter(|it: &f64| it.is_finite()));
        let seconds = seconds.ok_or_else(|| format!("the token's claim {name} is not a time"))?;
        Ok::<_, String>(Some(seconds - now.as_duration().as_secs_f64()))
    };
    seconds_until("iat")?;
    if seconds_until("nbf")?.is_some_and(|seconds| seconds > LEEWAY) {
        return Err("the token is not valid yet".into());
    }
    let left =
        seconds_until("exp")?.filter(|seconds| *seconds > 0.0).ok_or("the token has expired, or has no expiry")?;
    Ok(Duration::try_from_secs_f64(left).unwrap_or(Duration::MAX))
}

pub(super) fn user_of(issuer: &Issuer, mut claims: Value) -> Result<User, String> {
    use_doubles(&mut claims);
    let mut user = User { name: text(&issuer.username, &claims, "username")?, ..User::default() };
    if user.name.is_empty() {
        return Err("the token gives an empty user name".into());
    }
    let is_by_address = matches!(&issuer.username, Mapping::Claim { name, .. } if name == "email");
    if is_by_address && claims.get("email_verified").is_some_and(|it| *it != true) {
        return Err("the token's email address is not verified".into());
    }
    user.uid = issuer.uid.as_ref().map(|uid| text(uid, &claims, "uid")).transpose()?.unwrap_or_default();
    user.groups = match &issuer.groups {
        None => Vec::new(),
        Some(Mapping::Expression(query)) => texts(query, &claims, "groups")?,
        Some(Mapping::Claim { name, prefix }) => {
            let groups = one_or_many(&claims[name])
                .ok_or_else(|| format!("the token's claim {name} is not a list of strings"))?;
            groups.into_iter().map(|group| format!("{prefix}{group}")).collect()
        }
    };
    let id = claims["jti"].as_str().filter(|id| !id.is_empty());
    user.extra.extend(id.map(|id| (CREDENTIAL_ID.into(), vec![format!("JTI={id}")])));
    for (key, query) in &issuer.extra {
        let values = texts(query, &claims, key)?;
        user.extra.extend((!values.is_empty()).then(|| (key.clone(), values)));
    }
    if let Some((name, _)) = issuer.required_claims.iter().find(|(name, value)| claims[name] != *value) {
        return Err(format!("the token's claim {name} does not have the required value"));
    }
    obey(&issuer.claim_rules, &claims, "claimValidationRules")?;
    let seen = json!({"username": user.name, "uid": user.uid, "groups": user.groups, "extra": user.extra});
    obey(&issuer.user_rules, &seen, "userValidationRules").map(|()| user)
}

/// In Kubernetes, an expression sees every number in a token as a double.
fn use_doubles(value: &mut Value) {
    match value {
        Value::Number(number) => *value = number.as_f64().into(),
        Value::Array(items) => items.iter_mut().for_each(use_doubles),
        Value::Object(members) => members.values_mut().for_each(use_doubles),
        _ => {}
    }
}

fn one_or_many(claim: &Value) -> Option<Vec<String>> {
    match claim {
        Value::Null => Some(Vec::new()),
        Value::Array(items) => items.iter().map(|item| item.as_str().map(String::from)).collect(),
        one => Some(vec![one.as_str()?.to_owned()]),
    }
}

fn text(mapping: &Mapping, claims: &Value, field: &str) -> Result<String, String> {
    match mapping {
        Mapping::Claim { name, prefix } => match claims[name].as_str() {
            Some(text) => Ok(format!("{prefix}{text}")),
            None => Err(format!("the token's claim {name} is missing, or is not a string")),
        },
        Mapping::Expression(query) => match query.texts(claims) {
            Ok(Texts::One(text)) => Ok(text),
            Ok(_) => Err(format!("the expression for {field} did not give a string")),
            Err(why) => Err(format!("the expression for {field} failed: {why}")),
        },
    }
}

/// Empty strings count as none.
fn texts(query: &Query, claims: &Value, field: &str) -> Result<Vec<String>, String> {
    let mut texts = match query.texts(claims).map_err(|why| format!("the expression for {field} failed: {why}"))? {
        Texts::Null => Vec::new(),
        Texts::One(text) => vec![text],
        Texts::Many(texts) => texts,
    };
    texts.retain(|text| !text.is_empty());
    Ok(texts)
}

fn obey(rules: &[Rule], subject: &Value, field: &str) -> Result<(), String> {
    rules.iter().try_for_each(|Rule { test, message }| match test.holds(subject) {
        Ok(true) => Ok(()),
        Ok(false) if message.is_empty() => Err(format!("the token breaks one of the {field}")),
        Ok(false) => Err(format!("the token breaks one of the {field}: {message}")),
        Err(why) => Err(format!("one of the {field} failed: {why}")),
    })
}

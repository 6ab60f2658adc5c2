//! The review APIs, through which clients and other servers ask what this one would decide.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_catalog::{Answer, Api, Attributes, Call, Decision, Endpoint, Result, Verb};
use kelson_kinds::Object;
use kelson_meta::{ApiError, FieldSelector, LabelRequirement, LabelSelector};
use kelson_object::User;
use kelson_types::authentication::v1::{SelfSubjectReview, TokenReview, TokenReviewStatus, UserInfo};
use kelson_types::authorization::v1::{
    FieldSelectorAttributes, LabelSelectorAttributes, LocalSubjectAccessReview, NonResourceAttributes, NonResourceRule,
    ResourceAttributes, ResourceRule, SelfSubjectAccessReview, SelfSubjectRulesReview, SubjectAccessReview,
    SubjectAccessReviewSpec, SubjectAccessReviewStatus, SubjectRulesReviewStatus,
};
use kelson_types::rbac::v1::PolicyRule;
use serde_json::{Value, json};

use crate::authorizers::Authorizers;
use crate::kubelet_client;
use crate::tokens::BearerTokens;

const RESOURCES: &[&str] = &[
    "localsubjectaccessreviews",
    "selfsubjectaccessreviews",
    "selfsubjectreviews",
    "selfsubjectrulesreviews",
    "subjectaccessreviews",
    "tokenreviews",
];

pub struct Reviews {
    pub authorizer: Arc<Authorizers>,
    pub tokens: Arc<BearerTokens>,
}

impl Reviews {
    pub fn serves(plural: &str) -> bool {
        RESOURCES.contains(&plural)
    }
}

#[async_trait]
impl Endpoint for Reviews {
    async fn create(&self, api: &dyn Api, call: &Call, mut object: Box<dyn Object>) -> Result<Answer> {
        if let Some(review) = object.downcast_mut::<SubjectAccessReview>() {
            review.status = review_subject(&self.authorizer, &review.spec).await;
        } else if let Some(review) = object.downcast_mut::<LocalSubjectAccessReview>() {
            review.status = review_subject(&self.authorizer, &review.spec).await;
        } else if let Some(SelfSubjectAccessReview { spec, status, .. }) = object.downcast_mut() {
            let (resource, path) = (spec.resource_attributes.as_deref(), spec.non_resource_attributes.as_deref());
            *status = review_access(&self.authorizer, call.user.clone(), resource, path).await;
        } else if let Some(review) = object.downcast_mut::<TokenReview>() {
            review.status = review_token(&self.tokens, &review.spec.token, &review.spec.audiences).await?;
        } else if let Some(review) = object.downcast_mut::<SelfSubjectReview>() {
            *review = SelfSubjectReview::default();
            review.metadata.creation_timestamp = api.now().into();
            review.status.user_info = user_info(&call.user);
        } else if let Some(review) = object.downcast_mut::<SelfSubjectRulesReview>() {
            let status = review_rules(&self.authorizer, &call.user, &review.spec.namespace)?;
            *review = SelfSubjectRulesReview { status, ..Default::default() };
        }
        let mut tree = object.tree();
        // This answer never passes through storage, which is what makes an empty list null elsewhere.
        for list in ["/status/resourceRules", "/status/nonResourceRules"] {
            if let Some(rules @ Value::Null) = tree.pointer_mut(list) {
                *rules = json!([]);
            }
        }
        Ok(Answer::Created(call.form().detach(&tree)))
    }
}

async fn review_subject(authorizer: &Authorizers, spec: &SubjectAccessReviewSpec) -> SubjectAccessReviewStatus {
    let SubjectAccessReviewSpec {
        user: name, uid, groups, extra, resource_attributes, non_resource_attributes, ..
    } = spec.clone();
    let user = Arc::new(User { name, uid, groups, extra });
    review_access(authorizer, user, resource_attributes.as_deref(), non_resource_attributes.as_deref()).await
}

async fn review_access(
    authorizer: &Authorizers,
    user: Arc<User>,
    resource: Option<&ResourceAttributes>,
    path: Option<&NonResourceAttributes>,
) -> SubjectAccessReviewStatus {
    let (mut attributes, mut ignored) = (Attributes { user, ..Attributes::default() }, Vec::new());
    if let Some(asked) = resource.cloned() {
        let ResourceAttributes { namespace, verb, group, version, resource, subresource, name, .. } = asked;
        let verb = Verb::from(verb.as_str());
        let version = if version.is_empty() { "*".into() } else { version };
        attributes = Attributes { namespace, verb, group, version, resource, subresource, name, ..attributes };
        match asked.field_selector.as_deref().map(field_selector) {
            Some(Some(selector)) => attributes.field_selector = selector,
            Some(None) => ignored.push("spec.resourceAttributes.fieldSelector ignored due to parse error".into()),
            None => {}
        }
        match asked.label_selector.as_deref().map(label_selector) {
            Some(Some(selector)) => attributes.label_selector = selector,
            Some(None) => ignored.push("spec.resourceAttributes.labelSelector ignored due to parse error".into()),
            None => {}
        }
    } else if let Some(NonResourceAttributes { path, verb }) = path.cloned() {
        attributes = Attributes { path, verb: verb.as_str().into(), ..attributes };
    }
    let decision = match kubelet_client::is_own_call(&attributes) {
        true => Decision::Allow("the API server may call kubelets".into()),
        false => authorizer.decide(&attributes).await,
    };
    let (allowed, denied, reason) = match decision {
        Decision::Failed { denies, reason, error } => {
            ignored.insert(0, error);
            (false, denies, reason)
        }
        Decision::Allow(reason) => (true, false, reason),
        Decision::NoOpinion(reason) => (false, false, reason),
        Decision::Deny(reason) => (false, true, reason),
    };
    SubjectAccessReviewStatus {
        allowed,
        denied,
        reason,
        evaluation_error: ignored.join("; "),
        conditional_decision: None,
    }
}

/// The selector as text. Leaving out a requirement that text cannot state only widens the question.
fn field_selector(selector: &FieldSelectorAttributes) -> Option<String> {
    if selector.requirements.is_empty() {
        return FieldSelector::parse(&selector.raw_selector).is_ok().then(|| selector.raw_selector.clone());
    }
    let is_plain = |text: &str| !text.contains([',', '=', '!', '\\']);
    let escaped = |value: &str| value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    let terms = selector.requirements.iter().filter_map(|term| match (term.operator.as_str(), &*term.values) {
        ("In", [value]) if is_plain(&term.key) => Some(format!("{}={}", term.key, escaped(value))),
        ("NotIn", [value]) if is_plain(&term.key) => Some(format!("{}!={}", term.key, escaped(value))),
        _ => None,
    });
    Some(terms.collect::<Vec<_>>().join(","))
}

fn label_selector(selector: &LabelSelectorAttributes) -> Option<String> {
    if selector.requirements.is_empty() {
        return LabelSelector::parse(&selector.raw_selector).is_ok().then(|| selector.raw_selector.clone());
    }
    let terms = selector.requirements.iter();
    let terms = terms.filter_map(|it| LabelRequirement::from_expression(&it.key, &it.operator, it.values.clone()).ok());
    Some(terms.map(|term| term.to_string()).collect::<Vec<_>>().join(","))
}

async fn review_token(tokens: &BearerTokens, token: &str, audiences: &[String]) -> Result<TokenReviewStatus> {
    if token.is_empty() {
        return Err(ApiError::bad_request("spec.token is required: it is the token to review"));
    }
    Ok(match tokens.review(token, audiences).await {
        Ok((user, audiences)) => {
            TokenReviewStatus { authenticated: true, user: user_info(&user), audiences, error: String::new() }
        }
        Err(why) => TokenReviewStatus { error: why.into_owned(), ..TokenReviewStatus::default() },
    })
}

fn review_rules(authorizer: &Authorizers, user: &User, namespace: &str) -> Result<SubjectRulesReviewStatus> {
    if namespace.is_empty() {
        return Err(ApiError::bad_request("spec.namespace is required: rules are listed for one namespace"));
    }
    let listing = authorizer.rules(user, namespace);
    let mut status = SubjectRulesReviewStatus {
        incomplete: listing.is_incomplete,
        evaluation_error: listing.problems.join("; "),
        ..SubjectRulesReviewStatus::default()
    };
    for PolicyRule { verbs, api_groups, resources, resource_names, non_resource_urls } in listing.rules {
        if non_resource_urls.is_empty() {
            status.resource_rules.push(ResourceRule { verbs, api_groups, resources, resource_names });
        } else {
            status.non_resource_rules.push(NonResourceRule { verbs, non_resource_urls });
        }
    }
    Ok(status)
}

fn user_info(user: &User) -> UserInfo {
    let User { name: username, uid, groups, extra } = user.clone();
    UserInfo { username, uid, groups, extra }
}

//! Packs endpoints into slices with few writes, for the EndpointSlice and the mirroring controller.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, stream};
use kelson_types::{discovery::v1::EndpointSlice, meta::v1::ObjectMeta};

use super::{
    model::{Endpoint, MANAGED_BY_LABEL, Port, SERVICE_NAME_LABEL, Slice},
    trigger_time::TRIGGER_TIME,
};
use crate::{
    objects::{Labels, Meta, OwnerReference},
    runtime::{Cache, Key, Patch, Resource, Result, WorkQueue},
    typed::Partial,
};

const CONCURRENT_WRITES: usize = 8;

/// What all endpoints of one slice have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub address_type: String,
    pub ports: Vec<Port>,
}

/// An endpoint's address and target, which stay the same while it is the same endpoint.
type Identity = (String, String);

fn identity(endpoint: &Endpoint) -> Identity {
    (endpoint.addresses.first().cloned().unwrap_or_default(), endpoint.target_name().to_owned())
}

/// The endpoints that the slices should hold.
#[derive(Default)]
pub struct Contents(BTreeMap<Shape, BTreeMap<Identity, Endpoint>>);

impl Contents {
    /// A repeat is ignored.
    pub fn add(&mut self, shape: Shape, endpoint: Endpoint) {
        self.0.entry(shape).or_default().entry(identity(&endpoint)).or_insert(endpoint);
    }

    pub fn count(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }

    pub fn of_family(&mut self, family: &str) -> impl Iterator<Item = &mut Endpoint> {
        self.0.iter_mut().filter(move |(shape, _)| shape.address_type == family).flat_map(|(_, it)| it.values_mut())
    }
}

/// How the slices of one Service should look, apart from their contents.
pub struct Template {
    pub service: Key,
    pub labels: Labels,
    /// If absent, annotations are left to others.
    pub annotations: Option<Labels>,
    /// Goes on the slices that are written, and is no reason to write one.
    pub trigger_time: Option<String>,
    /// Absent once the owner is being deleted: the garbage collector then decides, and no slice is added.
    pub owner: Option<OwnerReference>,
    pub capacity: usize,
    /// The address types that keep an empty slice when they have no endpoints.
    pub placeholders: Vec<String>,
}

impl Template {
    pub fn new(manager: &str, resource: &Resource, owner: &Meta, mut labels: Labels, capacity: usize) -> Self {
        labels.extend(marks(manager, &owner.name));
        let reference = (!owner.is_deleting()).then(|| owner.as_controller(resource));
        Self {
            service: owner.key(),
            labels,
            annotations: None,
            trigger_time: None,
            owner: reference,
            capacity,
            placeholders: Vec::new(),
        }
    }

    fn fits(&self, meta: &Meta) -> bool {
        *meta.labels == self.labels
            && self.annotations.as_ref().is_none_or(|annotations| *meta.annotations == *annotations)
            && self.owner.as_ref().is_none_or(|owner| meta.controller() == Some(owner))
    }

    /// As a merge patch onto `present`.
    fn metadata(&self, present: &Meta) -> Partial<ObjectMeta> {
        let mut metadata = fields!(meta::v1::ObjectMeta { labels: Partial::replacing(&*present.labels, &self.labels) });
        if let Some(annotations) = &self.annotations {
            set!(metadata, annotations: Partial::replacing(&*present.annotations, annotations));
        } else if present.annotation(TRIGGER_TIME) != self.trigger_time.as_deref() {
            set!(metadata, annotations[TRIGGER_TIME]: self.trigger_time);
        }
        if let Some(owner) = self.owner.as_ref().filter(|owner| present.controller() != Some(owner)) {
            set!(metadata, owner_references: [owner]);
        }
        metadata
    }
}

fn marks(manager: &str, service: &str) -> Labels {
    [(MANAGED_BY_LABEL.into(), manager.into()), (SERVICE_NAME_LABEL.into(), service.into())].into()
}

/// The slices that `manager` keeps for a Service. No others are ever touched.
pub fn managed(slices: &Cache<Slice>, manager: &str, service: &Key) -> Vec<Arc<Slice>> {
    let mut managed = slices.labelled(service.namespace(), &marks(manager, service.name()));
    managed.retain(|slice| !slice.metadata.is_deleting());
    managed
}

/// Queues a Service when a slice that `manager` keeps for it changes.
pub fn follow(slices: &Cache<Slice>, manager: &'static str, queue: WorkQueue) {
    slices.on_change(move |change| {
        let managed = change.versions().filter(|slice| slice.metadata.label(MANAGED_BY_LABEL) == Some(manager));
        for service in managed.filter_map(|slice| slice.metadata.label(SERVICE_NAME_LABEL)) {
            queue.add(Key::new(change.key.namespace(), service));
        }
    });
}

#[derive(Debug)]
pub enum Step {
    Create(Shape, Vec<Endpoint>),
    Update(Arc<Slice>, Vec<Port>, Vec<Endpoint>),
    Delete(Arc<Slice>),
}

/// A slice as it will be. Its endpoints stay borrowed until one changes.
struct Draft<'a> {
    present: Option<&'a Arc<Slice>>,
    shape: Shape,
    endpoints: Cow<'a, [Endpoint]>,
}

/// The writes that make `present` hold `contents`. With `only`, `contents` speaks for just the targets of these
/// names, and all other endpoints are taken to be right.
pub fn plan(
    template: &Template,
    mut contents: Contents,
    only: Option<&HashSet<String>>,
    present: &[Arc<Slice>],
) -> Vec<Step> {
    let mut drafts: Vec<_> =
        present.iter().map(|slice| revise(slice, &mut contents, only, template.capacity)).collect();
    // Slices that are rewritten anyway take newcomers first.
    drafts.sort_by_key(|draft| matches!(draft.endpoints, Cow::Borrowed(_)));
    let mut unplaced = Vec::new();
    for (shape, newcomers) in contents.0 {
        let mut newcomers = newcomers.into_values();
        for draft in drafts.iter_mut().filter(|draft| draft.shape == shape) {
            let room = template.capacity.saturating_sub(draft.endpoints.len());
            if room > 0 && newcomers.len() > 0 {
                draft.endpoints.to_mut().extend(newcomers.by_ref().take(room));
            }
        }
        while newcomers.len() > 0 {
            unplaced.push((shape.clone(), newcomers.by_ref().take(template.capacity).collect()));
        }
    }
    let (mut spare, mut drafts): (Vec<_>, Vec<_>) = drafts.into_iter().partition(|draft| draft.endpoints.is_empty());
    for address_type in &template.placeholders {
        let mut shapes = drafts.iter().map(|draft| &draft.shape).chain(unplaced.iter().map(|(shape, _)| shape));
        if !shapes.any(|shape| shape.address_type == *address_type) {
            unplaced.push((Shape { address_type: address_type.clone(), ports: Vec::new() }, Vec::new()));
        }
    }
    for (shape, endpoints) in unplaced {
        // An emptied slice can take other ports, but never another address type.
        let reusable = spare.iter().position(|draft| draft.shape.address_type == shape.address_type);
        let present = reusable.and_then(|index| spare.swap_remove(index).present);
        drafts.push(Draft { present, shape, endpoints: Cow::Owned(endpoints) });
    }
    let deletions = spare.into_iter().filter_map(|draft| draft.present).cloned().map(Step::Delete);
    drafts.into_iter().filter_map(|draft| draft.into_step(template)).chain(deletions).collect()
}

/// Updates or drops the endpoints that a slice has, and takes those that it keeps out of `contents`.
fn revise<'a>(
    slice: &'a Arc<Slice>,
    contents: &mut Contents,
    only: Option<&HashSet<String>>,
    capacity: usize,
) -> Draft<'a> {
    let shape = Shape { address_type: slice.address_type.clone(), ports: slice.ports.clone() };
    let in_question = |endpoint: &Endpoint| only.is_none_or(|names| names.contains(endpoint.target_name()));
    let mut endpoints = Cow::Borrowed(slice.endpoints.as_slice());
    if slice.endpoints.iter().any(in_question) {
        let mut wanted = contents.0.get_mut(&shape);
        let revised = slice.endpoints.iter().filter_map(|endpoint| {
            if in_question(endpoint) { wanted.as_mut()?.remove(&identity(endpoint)) } else { Some(endpoint.clone()) }
        });
        let revised: Vec<_> = revised.take(capacity).collect();
        if revised != slice.endpoints {
            endpoints = Cow::Owned(revised);
        }
    }
    Draft { present: Some(slice), shape, endpoints }
}

impl Draft<'_> {
    fn into_step(self, template: &Template) -> Option<Step> {
        let Some(slice) = self.present else {
            return template.owner.is_some().then(|| Step::Create(self.shape, self.endpoints.into_owned()));
        };
        let same_endpoints = matches!(self.endpoints, Cow::Borrowed(_)) || *self.endpoints == *slice.endpoints;
        let settled = same_endpoints && self.shape.ports == slice.ports && template.fits(&slice.metadata);
        (!settled).then(|| Step::Update(slice.clone(), self.shape.ports, self.endpoints.into_owned()))
    }
}

impl Step {
    /// The slice that it changes.
    pub fn subject(&self) -> Option<&Arc<Slice>> {
        match self {
            Self::Create(..) => None,
            Self::Update(slice, ..) | Self::Delete(slice) => Some(slice),
        }
    }

    async fn apply(self, slices: &Cache<Slice>, template: &Template) -> Result<Option<Arc<Slice>>> {
        match self {
            Self::Create(shape, endpoints) => {
                let mut body = body(template.metadata(&Meta::default()), &shape.ports);
                let prefix = format!("{}-", template.service.name());
                set!(body, metadata.generate_name: prefix, address_type: shape.address_type, endpoints: endpoints);
                slices.create(template.service.namespace(), body).await.map(Some)
            }
            Self::Update(slice, ports, endpoints) => {
                let patch = Patch::merge(body(template.metadata(&slice.metadata), &ports));
                slices.patch(&slice, patch.with_list(|slice| slice.endpoints, &endpoints)?).await.map(Some)
            }
            Self::Delete(slice) => slices.delete(&slice).await.map(|()| None),
        }
    }
}

fn body(metadata: Partial<ObjectMeta>, ports: &[Port]) -> Partial<EndpointSlice> {
    fields!(discovery::v1::EndpointSlice { metadata: metadata, ports: (!ports.is_empty()).then_some(ports) })
}

/// Carries out a plan, and returns the slices that it wrote. Every write is awaited even if one fails.
pub async fn apply(slices: &Cache<Slice>, template: &Template, steps: Vec<Step>) -> Result<Vec<Arc<Slice>>> {
    let writes = stream::iter(steps).map(|step| step.apply(slices, template));
    let outcomes: Vec<_> = writes.buffered(CONCURRENT_WRITES).collect().await;
    outcomes.into_iter().filter_map(Result::transpose).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{objects::ObjectReference, runtime::Kind};

    /// `80:ab` is port 80 with the ready pods a and b. A capital is a pod that is not ready.
    fn parse(text: &str) -> (Shape, Vec<Endpoint>) {
        let (port, pods) = text.split_once(':').unwrap();
        let ports = port.parse().map(|port| Port { port, ..Port::default() }).into_iter().collect();
        let endpoint = |pod: char| {
            let target = ObjectReference { name: pod.to_lowercase().to_string().into(), ..ObjectReference::default() };
            let mut endpoint = Endpoint { target_ref: Some(target.into()), ..Endpoint::default() };
            endpoint.conditions.ready = Some(pod.is_lowercase());
            endpoint
        };
        (Shape { address_type: "IPv4".into(), ports }, pods.chars().map(endpoint).collect())
    }

    fn show(ports: &[Port], endpoints: &[Endpoint]) -> String {
        let pod = |it: &Endpoint| match it.conditions.ready {
            Some(true) => it.target_name().to_owned(),
            _ => it.target_name().to_uppercase(),
        };
        let port = ports.first().map(|port| port.port.to_string()).unwrap_or_default();
        format!("{port}:{}", endpoints.iter().map(pod).collect::<String>())
    }

    #[test]
    fn plans_write_as_few_slices_as_they_can() {
        let cases = [
            // (rule, slices, wanted, only these pods, steps)
            ("settled slices are left alone", "80:abc 80:d", "80:abcd", "", ""),
            ("new slices are filled", "", "80:abcd", "", "create 80:abc, create 80:d"),
            ("one change rewrites one slice", "80:abc 80:de", "80:abcDe", "", "1 = 80:De"),
            ("a newcomer takes a free place", "80:abc 80:d", "80:abcde", "", "1 = 80:de"),
            ("best in a slice that changes anyway", "80:a 80:bc", "80:abd", "", "1 = 80:bd"),
            ("a repeat is dropped", "80:ab 80:bc", "80:abc", "", "1 = 80:c"),
            ("an overfull slice is split", "80:abcd", "80:abcd", "", "0 = 80:abc, create 80:d"),
            ("an emptied slice goes", "80:a 80:b", "80:a", "", "delete 1"),
            ("the last one stays, without ports", "80:a", "", "", "0 = :"),
            ("and is then left alone", ":", "", "", ""),
            ("until it is needed", ":", "80:a", "", "0 = 80:a"),
            ("new ports are set in place", "80:ab", "81:ab", "", "0 = 81:ab"),
            ("other ports need another slice", "80:a", "80:a 81:b", "", "create 81:b"),
            ("a partial plan keeps the other pods", "80:abc 80:de", "80:Bf", "bdf", "0 = 80:aBc, 1 = 80:ef"),
        ];
        let owner = Meta { name: "web".into(), ..Meta::default() };
        let template = Template {
            placeholders: vec!["IPv4".into()],
            ..Template::new("us", Slice::RESOURCE, &owner, Labels::new(), 3)
        };
        for (rule, slices, wanted, only, expected) in cases {
            let slice = |(index, (shape, endpoints)): (usize, (Shape, _))| {
                let (labels, owner_references) =
                    (template.labels.clone().into(), Vec::from_iter(template.owner.clone()).into());
                let metadata = Meta { name: index.to_string(), labels, owner_references, ..Meta::default() };
                Arc::new(Slice { metadata, address_type: shape.address_type, ports: shape.ports, endpoints })
            };
            let slices: Vec<_> = slices.split_whitespace().map(parse).enumerate().map(slice).collect();
            let mut contents = Contents::default();
            for (shape, endpoints) in wanted.split_whitespace().map(parse) {
                endpoints.into_iter().for_each(|endpoint| contents.add(shape.clone(), endpoint));
            }
            let only = (!only.is_empty()).then(|| only.chars().map(String::from).collect());
            let describe = |step: &Step| match step {
                Step::Create(shape, endpoints) => format!("create {}", show(&shape.ports, endpoints)),
                Step::Update(slice, ports, endpoints) => {
                    format!("{} = {}", slice.metadata.name, show(ports, endpoints))
                }
                Step::Delete(slice) => format!("delete {}", slice.metadata.name),
            };
            let steps: Vec<_> = plan(&template, contents, only.as_ref(), &slices).iter().map(describe).collect();
            assert_eq!(steps.join(", "), expected, "{rule}");
        }
    }
}

//! Seeded random commits, against a map.

use std::collections::BTreeMap;

use kelson_store::{Collection, Key, ListOptions, Revision, Store, Write};

use crate::support::{body, value};

type Model = BTreeMap<String, (Revision, String)>;

pub async fn random_commits_match_a_model(store: &Store) {
    for seed in 0..3 {
        run(store, &store.collection(format!("seed{seed}").as_str()), fastrand::Rng::with_seed(seed)).await;
    }
}

async fn run(store: &Store, things: &Collection, mut random: fastrand::Rng) {
    let start = store.revision();
    let (mut model, mut past) = (Model::new(), vec![(start, Model::new())]);
    for step in 0..120 {
        let (path, text) = (format!("{}/{}", random.u8(0..2), random.u8(0..4)), step.to_string());
        let (key, current) = (Key::from_path(&path), model.get(&path).map(|(revision, _)| *revision));
        // Now and then a writer acts on an old version.
        let believed =
            if random.u8(0..4) == 0 { random.choice(&past).unwrap().1.get(&path).map(|it| it.0) } else { current };
        let deletes = believed.is_some() && random.u8(0..3) == 0;
        let write = match believed {
            None => Write::create(things, key, body(&text)),
            Some(revision) if deletes => Write::delete(things, key, revision),
            Some(revision) => Write::update(things, key, revision, body(&text)),
        };
        let outcome = store.commit(vec![write]).await;
        assert_eq!(outcome.is_ok(), believed == current, "step {step}: {outcome:?}");
        if let Ok(changes) = outcome {
            let revision = changes[0].revision;
            assert!(revision > past.last().unwrap().0);
            if deletes {
                model.remove(&path)
            } else {
                model.insert(path, (revision, text))
            };
            past.push((revision, model.clone()));
        }
        let (then, expected) = random.choice(&past).unwrap();
        assert_eq!((&listed(things, None), &listed(things, Some(*then))), (&model, expected), "step {step}");
        assert_eq!(paged(things, *then, &mut random), *expected, "step {step}");
    }
    for (position, (from, state)) in past.iter().enumerate() {
        let changes = things.watch(*from, None).unwrap().try_next().unwrap();
        assert!(changes.iter().map(|it| it.revision).eq(past[position + 1..].iter().map(|it| it.0)));
        let mut replayed = state.clone();
        for change in changes {
            let before = replayed.remove(change.object.key().as_str());
            assert_eq!(before.map(|it| it.0), change.previous.as_ref().map(|it| it.revision()));
            replayed.extend(change.stored().map(|it| (it.key().to_string(), (it.revision(), value(it)))));
        }
        assert_eq!(replayed, model);
    }
}

fn listed(things: &Collection, at: Option<Revision>) -> Model {
    let page = things.cached().list(&ListOptions { at, ..ListOptions::default() }, &|_| true).unwrap();
    page.items.iter().map(|it| (it.key().to_string(), (it.revision(), value(it)))).collect()
}

/// One namespace after the other, in short pages, each of which must know how many objects are left.
fn paged(things: &Collection, at: Revision, random: &mut fastrand::Rng) -> Model {
    let mut model = Model::new();
    for namespace in ["0", "1"] {
        let (mut after, mut left) = (None::<String>, None);
        while left != Some(0) {
            let (limit, namespace) = (Some(random.usize(1..3)), Some(namespace));
            let options = ListOptions { at: Some(at), namespace, after: after.as_deref(), limit, index_value: None };
            let page = things.cached().list(&options, &|_| true).unwrap();
            assert!(left.is_none_or(|left| left == page.items.len() + page.remaining));
            (after, left) = (page.items.last().map(|it| it.key().to_string()), Some(page.remaining));
            model.extend(page.items.iter().map(|it| (it.key().to_string(), (it.revision(), value(it)))));
        }
    }
    model
}

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::ownership::{Scene, containers};

fn names() -> impl Strategy<Value = Vec<&'static str>> {
    prop::sample::subsequence(vec!["a", "b", "c", "d", "e"], 1..=5).prop_shuffle()
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_list_holds_what_its_appliers_last_sent(applies in prop::collection::vec((0..3usize, names()), 1..8)) {
        let mut scene = Scene::default();
        let mut intents = vec![Vec::new(); 3];
        for (manager, names) in applies {
            let body = containers(&names.join(" "));
            scene.try_apply(&manager.to_string(), body.clone(), false).unwrap();
            let once = scene.live.clone().unwrap();
            scene.try_apply(&manager.to_string(), body, false).unwrap();
            prop_assert_eq!(Some(&once), scene.live.as_ref(), "a second apply changes nothing");

            let items = once["spec"]["containers"].as_array().unwrap();
            let mut present: Vec<&str> = items.iter().map(|item| item["name"].as_str().unwrap()).collect();
            let applied: Vec<&str> = present.iter().copied().filter(|name| names.contains(name)).collect();
            prop_assert_eq!(&applied, &names, "the applied order holds");

            intents[manager] = names;
            present.sort_unstable();
            let wanted: BTreeSet<&str> = intents.iter().flatten().copied().collect();
            prop_assert_eq!(present, Vec::from_iter(wanted));
        }
    }
}

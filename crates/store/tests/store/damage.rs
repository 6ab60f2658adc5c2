//! Injured files. A start has every answered write or is refused, and a salvage owns up to whatever it loses.

use std::{collections::BTreeMap, path::Path};

use fastrand::Rng;
use kelson_clock::Clock;
use kelson_store::{Loss, OpenError, Revision, Salvaged, Store, restore};
use tempfile::tempdir;

use crate::support::{Files, contents, noise, open, remove, set};

const PAGE: usize = 4096;
const FRAME: usize = 24 + PAGE;

struct Written {
    files: Files,
    contents: BTreeMap<String, String>,
    revision: Revision,
}

async fn churn(store: &Store, random: &mut Rng, writes: usize) {
    let things = store.collection("things");
    for _ in 0..writes {
        let (name, length) = (random.u8(..60).to_string(), [50, 700, 9000][random.usize(..3)]);
        match random.u8(..4) == 0 && contents(store).contains_key(&name) {
            true => remove(store, &things, &name).await,
            false => set(store, &things, &name, &noise(random.u64(..), length)).await,
        };
    }
}

/// One store, as a kill leaves it before and after its log has gone round, and as a stop leaves it.
async fn written_stores() -> Vec<Written> {
    let (folder, random) = (tempdir().unwrap(), &mut Rng::with_seed(1));
    let path = folder.path().join("db");
    let written = |store: &Store| Written {
        files: Files::of(folder.path()),
        contents: contents(store),
        revision: store.revision(),
    };
    let mut all = Vec::new();
    for writes in [40, 270, 20] {
        let store = open(&path).unwrap();
        churn(&store, random, writes).await;
        all.push(written(&store));
        store.close();
        all.extend((writes == 20).then(|| written(&store)));
    }
    all
}

fn injure(files: &mut Files, random: &mut Rng) -> String {
    let names = ["db", "db", "db-wal", "db-wal", "db-mark"].into_iter().filter(|name| files.0.contains_key(*name));
    let Some(name) = random.choice(names.collect::<Vec<_>>()) else { return String::new() };
    let bytes = files.0.get_mut(name).unwrap();
    let length = bytes.len();
    let anywhere = random.usize(..length.max(1));
    // The heads of files and of pages decide the most.
    let at = [anywhere, anywhere, random.usize(..110), anywhere / PAGE * PAGE + random.usize(..24)][random.usize(..4)];
    let (page, kind) = ((at / PAGE * PAGE).min(length)..(at / PAGE * PAGE + PAGE).min(length), random.u8(..10));
    match kind {
        0..5 => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << random.u8(..8)),
        5 | 6 => bytes[page].fill(0),
        7 => bytes.copy_within(page, random.usize(..(length / PAGE).max(1)) * PAGE),
        8 => bytes.truncate(at),
        _ => drop(files.0.remove(name)),
    }
    format!("injury {kind} at {at} in {name}; ")
}

fn salvage(path: &Path) -> Result<Salvaged, OpenError> {
    kelson_store::salvage(path, &Clock::real())
}

#[tokio::test]
async fn no_injury_has_a_third_outcome() {
    let rounds = std::env::var("KELSON_INJURIES").map_or(240, |rounds| rounds.parse().unwrap());
    let (stores, mut outcomes) = (written_stores().await, [0; 3]);
    for seed in 0..rounds {
        let (random, written) = (&mut Rng::with_seed(seed), &stores[seed as usize % stores.len()]);
        let mut files = written.files.clone();
        let injuries: String = (0..random.usize(1..3)).map(|_| injure(&mut files, random)).collect();
        let case = format!("seed {seed}: {injuries}");
        if !files.0.keys().any(|name| ["db", "db-wal", "db-mark"].contains(&name.as_str())) {
            continue;
        }
        let (folder, path) = files.unpack();

        let other = folder.path().join("other/db");
        if restore(&path, &other, false, &Clock::real()).is_ok() {
            assert!(contents(&open(&other).unwrap()) == written.contents, "{case}");
        }
        std::fs::remove_dir_all(other.parent().unwrap()).unwrap();

        let store = match open(&path) {
            Ok(store) => {
                assert!(store.revision() == written.revision && contents(&store) == written.contents, "{case}");
                outcomes[0] += 1;
                store
            }
            Err(refusal) => {
                assert!(refusal.to_string().contains(path.to_str().unwrap()), "{case}{refusal}");
                let after = Files::of(folder.path());
                assert!(files.0.iter().all(|(name, bytes)| after.0.get(name) == Some(bytes)), "{case}{refusal}");
                let Salvaged { losses, objects, .. } = salvage(&path).unwrap_or_else(|error| panic!("{case}{error}"));
                let store = open(&path).unwrap_or_else(|error| panic!("{case}{error}"));
                assert!(!losses.is_empty() || contents(&store) == written.contents, "{case}");
                assert!(store.revision() > written.revision && contents(&store).len() as u64 == objects, "{case}");
                outcomes[1 + usize::from(!losses.is_empty())] += 1;
                store
            }
        };
        // Damage that a start lets pass must not come out later.
        churn(&store, random, 3).await;
        let expected = contents(&store);
        store.close();
        assert!(contents(&open(&path).unwrap_or_else(|error| panic!("{case}{error}"))) == expected, "{case}");
    }
    assert!(outcomes.iter().all(|count| *count > 10), "started, salvaged whole, and with losses: {outcomes:?}");
}

#[tokio::test]
async fn a_write_that_a_power_cut_tore_is_no_damage() {
    let (folder, random) = (tempdir().unwrap(), &mut Rng::with_seed(2));
    let store = open(&folder.path().join("db")).unwrap();
    churn(&store, random, 10).await;
    let (before, answered) = (Files::of(folder.path()), contents(&store));
    set(&store, &store.collection("things"), "last", &noise(0, 9000)).await;
    let after = Files::of(folder.path());
    let (start, end) = (before.0["db-wal"].len(), after.0["db-wal"].len());

    for round in 0..20 {
        let (mut files, mut log) = (before.clone(), after.0["db-wal"].clone());
        let at = random.usize(start..end);
        // A disk may write the sectors of one transaction in any order.
        if round % 2 == 0 {
            log.truncate(at)
        } else {
            log[at..(at + 512).min(end)].fill(0xff)
        }
        files.0.insert("db-wal".into(), log);
        assert!(contents(&open(&files.unpack().1).unwrap()) == answered, "round {round}");
    }
    // The mark is written after the log is synced, and may be torn in its turn.
    for torn_at in [0, 10, 33, 520] {
        let mut files = after.clone();
        files.0.get_mut("db-mark").unwrap()[torn_at..].copy_from_slice(&before.0["db-mark"][torn_at..]);
        assert!(contents(&open(&files.unpack().1).unwrap()) == contents(&store), "torn at {torn_at}");
    }
}

#[tokio::test]
async fn a_salvage_keeps_what_is_readable_and_says_what_is_not() {
    let folder = tempdir().unwrap();
    let store = open(&folder.path().join("db")).unwrap();
    let things = store.collection("things");
    for name in 0..40 {
        set(&store, &things, &name.to_string(), &format!("value-{name}-{}", noise(name, 900))).await;
    }
    remove(&store, &things, "0").await;
    let killed = Files::of(folder.path());
    store.close();
    let closed = Files::of(folder.path());
    assert!(matches!(salvage(&folder.path().join("db")), Err(OpenError::NothingToSalvage { .. })));

    type Injury = fn(&mut Vec<u8>);
    let spoil_seven: Injury = |bytes| {
        let at = memchr::memmem::rfind(bytes, b"value-7-").unwrap();
        bytes[at] ^= 1;
    };
    let last_writes = Loss::Writes { after: Revision(41), last: Revision(42) };
    let cases: [(_, _, _, Injury, _, _); 6] = [
        ("the log goes on past a bad frame", &killed, "db-wal", |log| log[32 + FRAME + 900] ^= 1, 39, vec![]),
        ("the log's header is not needed", &killed, "db-wal", |log| log[..32].fill(0), 39, vec![]),
        ("a cut log loses its end", &killed, "db-wal", |log| log.truncate(log.len() - 9), 40, vec![last_writes]),
        ("without the mark nothing is certain", &killed, "db-mark", |mark| mark.fill(0), 39, vec![Loss::Unknown]),
        ("leaves outlive their root", &closed, "db", |pages| pages[PAGE..2 * PAGE].fill(0), 39, vec![]),
        (
            "a bad row is named",
            &closed,
            "db",
            spoil_seven,
            38,
            vec![Loss::Objects(1), Loss::Unreadable("things/7".into())],
        ),
    ];
    for (rule, files, name, injure, objects, losses) in cases {
        let mut files = files.clone();
        injure(files.0.get_mut(name).unwrap());
        let (folder, path) = files.unpack();
        let salvaged = salvage(&path).unwrap();
        assert_eq!((salvaged.objects, salvaged.losses), (objects, losses), "{rule}");
        assert!(Files::of(folder.path()).0[&name.replace("db", "db.replaced")] == files.0[name], "{rule}");
    }
}

//! Several stores on one etcd.

use std::{borrow::Cow, sync::Arc, time::Duration};

use kelson_clock::real::{self, timeout};
use kelson_store::{
    Cipher, Error, EtcdSettings, ImportError, Key, Opened, Options, Plain, Revision, Store, ValueProblem, Write,
};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::support::{Etcd, body, set, value};

const GIVE_UP: Duration = Duration::from_secs(120);

async fn connect(settings: EtcdSettings) -> Store {
    Store::connect(settings, Options::default()).await.unwrap()
}

/// Settings that lead through a relay to the address in the switch, if any. A change cuts every connection.
async fn through_switch(etcd: &Etcd) -> (EtcdSettings, watch::Sender<Option<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let servers = vec![format!("http://{}", listener.local_addr().unwrap()).parse().unwrap()];
    let (switch, target) = watch::channel(Some(etcd.address().to_owned()));
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut target = target.clone();
            let Some(address) = target.borrow_and_update().clone() else { continue };
            let Ok(mut server) = TcpStream::connect(address).await else { continue };
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = target.changed() => {}
                    _ = copy_bidirectional(&mut client, &mut server) => {}
                }
            });
        }
    });
    (EtcdSettings { servers, ..etcd.settings("/test") }, switch)
}

/// Takes one revision for each word: `a=1` sets an object, and `.` one outside the prefix. `compact` takes a few.
async fn play(etcd: &Etcd, history: &str) -> Revision {
    let (store, stranger) = (connect(etcd.settings("/test")).await, connect(etcd.settings("/other")).await);
    for word in history.split_whitespace() {
        match word.split_once('=') {
            Some((name, text)) => drop(set(&store, &store.collection("things"), name, text).await),
            None if word == "." => drop(set(&stranger, &stranger.collection("things"), "foreign", "").await),
            None => compact(etcd).await,
        }
    }
    store.confirm_current().await.unwrap()
}

async fn compact(etcd: &Etcd) {
    let compaction_interval = Some(Duration::from_millis(10));
    let compactor = connect(EtcdSettings { compaction_interval, ..etcd.settings("/test") }).await;
    // Each round of compaction takes a revision, and the third begins after the second has compacted.
    compactor.wait_for(Revision(compactor.revision().0 + 3)).await;
}

#[tokio::test]
async fn a_store_follows_only_an_etcd_that_continues_its_history() {
    let Some(original) = Etcd::start() else { return };
    play(&original, "a=1 b=2 . c=3").await;
    let cases = [
        // (what etcd has after the connection comes back, the values that the store then has)
        ("a=1 b=2 . c=3 d=4", Some("1234")),
        ("a=1 b=2 . c=3 b=4 compact", Some("143")),
        ("a=1 . . . . d=4 compact", Some("14")),
        ("", None),
        ("a=1 b=2", None),
        ("a=1 b=9 . c=3", None),
        ("a=1 b=9 . c=3 b=2 d=4", None),
        ("a=1 . . c=3 d=4", None),
        ("a=1 b=2 d=4 c=3 .", None),
        ("a=1 . b=2 c=3 .", None),
        ("a=1 b=9 . c=3 d=4 compact", None),
    ];
    for (history, expected) in cases {
        let (other, (settings, switch)) = (Etcd::start().unwrap(), through_switch(&original).await);
        let (store, end) = (connect(settings).await, play(&other, history).await);
        let things = store.collection("things");
        switch.send_replace(Some(other.address().to_owned()));
        let Some(expected) = expected else {
            let why = timeout(GIVE_UP, store.invalidated()).await.expect(history);
            assert!(why.contains("restored"), "{history}: {why}");
            // It is final, even with the first etcd back.
            switch.send_replace(Some(original.address().to_owned()));
            let write = store.commit(vec![Write::create(&things, Key::from_path("never"), body(""))]).await;
            assert!(matches!(write, Err(Error::Unavailable(_))), "{history}: {write:?}");
            assert!(store.confirm_current().await.is_err(), "{history}");
            continue;
        };
        timeout(GIVE_UP, store.wait_for(end)).await.expect(history);
        assert_eq!(things.cached().all(None).iter().map(|it| value(it)).collect::<String>(), expected, "{history}");
    }
}

/// Fails on one object, which stops an import there.
struct Refusing(&'static str);

impl Cipher for Refusing {
    fn seal<'a>(&self, _: &str, path: &str, plain: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
        if path.ends_with(self.0) { Err("on purpose".into()) } else { Ok(plain.into()) }
    }

    fn open<'a>(&self, prefix: &str, path: &str, stored: &'a [u8]) -> Result<Opened<'a>, String> {
        Plain.open(prefix, path, stored)
    }

    fn fingerprint(&self) -> u32 {
        0
    }
}

#[tokio::test]
async fn an_unfinished_import_is_never_served_and_only_its_own_writes_are_discarded() {
    let Some(etcd) = Etcd::start() else { return };
    let source = Store::in_memory(Options::default());
    let things = [source.collection("things")];
    for number in 100..300 {
        set(&source, &things[0], &number.to_string(), "").await;
    }
    let import = |prefix, failing| kelson_store::import(&things, etcd.settings(prefix), Arc::new(Refusing(failing)));
    for prefix in ["/one", "/two"] {
        assert!(matches!(import(prefix, "250").await, Err(ImportError::Stopped(_))));
        let refusal = Store::connect(etcd.settings(prefix), Options::default()).await.err().unwrap();
        assert!(refusal.to_string().contains("move-to-etcd has not finished"), "{refusal}");
    }

    assert_eq!(import("/one", "none").await.unwrap(), 200);
    assert_eq!(connect(etcd.settings("/one")).await.collection("things").cached().len(), 200);
    assert!(matches!(import("/one", "none").await, Err(ImportError::Occupied { .. })));

    let stranger = connect(etcd.settings("/two/nested")).await;
    set(&stranger, &stranger.collection("things"), "theirs", "").await;
    assert!(matches!(import("/two", "none").await, Err(ImportError::Used { .. })));
    assert_eq!(connect(etcd.settings("/two/nested")).await.collection("things").cached().len(), 1);
}

#[tokio::test]
async fn each_store_sees_the_others_writes_and_spares_what_it_cannot_represent() {
    let Some(etcd) = Etcd::start() else { return };
    let (one, other) = (connect(etcd.settings("/test")).await, connect(etcd.settings("test/")).await);
    let stranger = connect(etcd.settings("/test2")).await;
    for name in ["whole", "partial", "unreadable"] {
        set(&one, &one.collection("things"), name, name).await;
    }
    let foreign = set(&stranger, &stranger.collection("things"), "foreign", "").await;
    assert_eq!(other.confirm_current().await.unwrap(), foreign.revision);
    let things = other.collection("things");
    let [partial, unreadable, whole] = &things.cached().all(None)[..] else { panic!("three objects were written") };
    assert!(matches!(
        (partial.problem(), unreadable.problem()),
        (Some(ValueProblem::Partial), Some(ValueProblem::Unreadable(_)))
    ));
    for (object, may_be_rewritten) in [(whole, true), (partial, false), (unreadable, false)] {
        let write = Write::update(&things, object.key().clone(), object.revision(), body("new"));
        assert_eq!(other.commit(vec![write]).await.is_ok(), may_be_rewritten, "{object:?}");
    }
}

#[tokio::test]
async fn a_store_that_was_cut_off_resumes_with_no_gap_or_else_expires_its_watches() {
    let Some(etcd) = Etcd::start() else { return };
    let (settings, switch) = through_switch(&etcd).await;
    let (store, writer) = (connect(settings).await, connect(etcd.settings("/test")).await);
    let (things, written) = (store.collection("things"), writer.collection("things"));
    let mut watch = things.watch(store.revision(), None).unwrap();
    let cut = async || {
        switch.send_replace(None);
        while store.problem().is_none() {
            real::sleep(Duration::from_millis(5)).await;
        }
    };

    cut().await;
    let refused = store.commit(vec![Write::create(&things, Key::from_path("never"), body(""))]).await;
    assert!(matches!(refused, Err(Error::Unavailable(_))), "{refused:?}");
    set(&writer, &written, "a", "1").await;
    let last = set(&writer, &written, "a", "2").await;
    switch.send_replace(Some(etcd.address().to_owned()));
    store.wait_for(last.revision).await;
    assert_eq!(watch.next().await.unwrap().iter().map(|it| value(&it.object)).collect::<Vec<_>>(), ["1", "2"]);

    cut().await;
    writer.commit(vec![Write::delete(&written, last.object.key().clone(), last.revision)]).await.unwrap();
    set(&writer, &written, "b", "3").await;
    compact(&etcd).await;
    switch.send_replace(Some(etcd.address().to_owned()));
    assert!(matches!(watch.next().await, Err(Error::Expired { .. })));
    assert_eq!(things.cached().all(None).iter().map(|it| value(it)).collect::<Vec<_>>(), ["3"]);
}

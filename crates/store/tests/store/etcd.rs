//! Several stores on one etcd.

use std::time::Duration;

use kelson_store::{Error, EtcdSettings, Flaw, Key, Options, Store, Write};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::support::{Etcd, body, set, value};

async fn connect(settings: EtcdSettings) -> Store {
    Store::connect(settings, Options::default()).await.unwrap()
}

/// Settings that lead through a relay, which passes bytes only while the switch is on.
async fn through_switch(etcd: &Etcd) -> (EtcdSettings, watch::Sender<bool>) {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), etcd.address().to_owned());
    let servers = vec![format!("http://{}", listener.local_addr().unwrap()).parse().unwrap()];
    let (switch, is_on) = watch::channel(true);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let (mut is_on, Ok(mut server)) = (is_on.clone(), TcpStream::connect(&target).await) else { continue };
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = is_on.wait_for(|is_on| !is_on) => {}
                    _ = copy_bidirectional(&mut client, &mut server) => {}
                }
            });
        }
    });
    (EtcdSettings { servers, ..etcd.settings("/test") }, switch)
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
    let [partial, unreadable, whole] = &things.all(None)[..] else { panic!("three objects were written") };
    assert!(matches!((partial.flaw(), unreadable.flaw()), (Some(Flaw::Partial), Some(Flaw::Unreadable(_)))));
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
        switch.send_replace(false);
        while store.problem().is_none() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };

    cut().await;
    let refused = store.commit(vec![Write::create(&things, Key::from_path("never"), body(""))]).await;
    assert!(matches!(refused, Err(Error::Unavailable(_))), "{refused:?}");
    set(&writer, &written, "a", "1").await;
    let last = set(&writer, &written, "a", "2").await;
    switch.send_replace(true);
    store.wait_for(last.revision).await;
    assert_eq!(watch.next().await.unwrap().iter().map(|it| value(&it.object)).collect::<Vec<_>>(), ["1", "2"]);

    cut().await;
    writer.commit(vec![Write::delete(&written, last.object.key().clone(), last.revision)]).await.unwrap();
    let last = set(&writer, &written, "b", "3").await;
    let compaction_interval = Some(Duration::from_millis(10));
    let _compactor = connect(EtcdSettings { compaction_interval, ..etcd.settings("/test") }).await;
    // Each round of compaction takes a revision, and the third begins after the second has compacted.
    writer.wait_for(kelson_store::Revision(last.revision.0 + 3)).await;
    switch.send_replace(true);
    assert!(matches!(watch.next().await, Err(Error::Expired { .. })));
    assert_eq!(things.all(None).iter().map(|it| value(it)).collect::<Vec<_>>(), ["3"]);
}

//! What every store must do. The scenarios in `tests/scenarios` run on both stores too.

use std::error::Error;
use std::io;
use std::time::{Duration, Instant};

use super::etcd::Etcd;
use super::local::{Directory, Local};
use super::memory::Memory;
use super::{Key, Store, Write};
use crate::error::StoreFault;
use crate::input::Credentials;

fn soon() -> Instant {
    Instant::now() + Duration::from_secs(60)
}

fn minion(n: u64) -> Key {
    Key::Minion(format!("m{n}").parse().unwrap())
}

fn get(store: &dyn Store, key: Key) -> Option<Vec<u8>> {
    store.read(soon()).unwrap().get(&[key]).unwrap().remove(0)
}

/// Commits `writes` on top of the revision that the head holds, as the ledger does.
fn commit(store: &dyn Store, writes: &[Write]) -> u64 {
    let attempt = || {
        let mut transaction = store.write(soon()).unwrap();
        let head = transaction.get(&[Key::Head]).unwrap().remove(0).unwrap();
        let revision = u64::from_be_bytes(head.try_into().unwrap()) + 1;
        let own = [
            (Key::Head, Some(revision.to_be_bytes().to_vec())),
            (Key::Commit(revision), Some(fastrand::u128(..).to_be_bytes().to_vec())),
        ];
        transaction.commit(revision, &[writes, &own].concat()).unwrap().then_some(revision)
    };
    (0..1000).find_map(|_| attempt()).unwrap()
}

fn conforms(store: &dyn Store) {
    let is_absent = || {
        store
            .read(soon())
            .and_then(|mut view| view.get(&[Key::Head]))
            .is_err_and(|error| error.is(StoreFault::Absent))
    };
    assert!(is_absent(), "no table is an error");

    let mut abandoned = store.create(soon()).unwrap().unwrap();
    abandoned.load(&[(minion(0), Some(vec![0])), (Key::Catalog, Some(vec![0]))]).unwrap();
    assert!(is_absent(), "a half-loaded table does not exist");
    drop(abandoned);

    let mut loader = store.create(soon()).unwrap().unwrap();
    loader.load(&[(Key::Catalog, Some(vec![1]))]).unwrap();
    loader.finish(0_u64.to_be_bytes().to_vec()).unwrap();
    assert_eq!((get(store, Key::Catalog), get(store, minion(0))), (Some(vec![1]), None));
    assert!(store.create(soon()).unwrap().is_none(), "a table is created once");

    let mut snapshot = store.read(soon()).unwrap();
    snapshot.get(&[Key::Head]).unwrap();
    let many: Vec<Write> =
        (0..1000).map(|n| (minion(n), Some(n.to_string().into_bytes()))).collect();
    assert_eq!(commit(store, &many), 1);
    assert_eq!(snapshot.get(&[minion(5)]).unwrap(), [None], "a snapshot sees no later commit");
    let (keys, values): (Vec<_>, Vec<_>) = many.into_iter().unzip();
    assert_eq!(store.read(soon()).unwrap().get(&keys).unwrap(), values);

    commit(store, &[(minion(5), None)]);
    assert_eq!(get(store, minion(5)), None);

    let mut revisions: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> = (0..8).map(|_| scope.spawn(|| commit(store, &[]))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    revisions.sort_unstable();
    assert_eq!(revisions, Vec::from_iter(3..11), "each revision has one author");
}

#[test]
fn memory() {
    conforms(&Memory::default());
}

#[test]
fn local() {
    let directory = tempfile::tempdir().unwrap();
    conforms(&Local(Directory::new(directory.path().join("store"))));
}

#[test]
#[ignore = "needs etcd at IDALLOC_TEST_ETCD"]
fn etcd() {
    let endpoint = std::env::var("IDALLOC_TEST_ETCD").expect("IDALLOC_TEST_ETCD is HOST:PORT");
    let url = format!("etcd://{endpoint}/conformance-{}", fastrand::u64(..));
    conforms(&Etcd::new(url.parse().unwrap(), &Credentials::default()).unwrap());
}

#[test]
#[ignore = "needs etcd at IDALLOC_TEST_ETCD"]
fn etcd_from_async_code() {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async { etcd() });
}

#[test]
fn a_local_error_keeps_the_io_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = Local(Directory::new(file.path().to_owned())).read(soon()).err().unwrap();
    let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::NotADirectory));
}

#[test]
fn an_etcd_error_keeps_the_status_and_not_the_password() {
    // This server accepts connections and never answers.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("etcd://{}/ids", server.local_addr().unwrap()).parse().unwrap();
    let login = serde_json::from_str(r#"{"user": "salt", "password": "opensesame"}"#).unwrap();
    let deadline = Instant::now() + Duration::from_millis(100);
    let error = Etcd::new(url, &login).unwrap().write(deadline).err().unwrap();
    assert!(error.source().unwrap().is::<tonic::Status>());
    assert!(!format!("{error:?}").contains("opensesame"));
}

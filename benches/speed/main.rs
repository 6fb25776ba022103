//! Times whole processes beside their peers, and prints ratios. `docs/reference/performance.md` has the
//! method and the tools it needs.
//!
//!     cargo bench [-- calls | burst | service | history | reconcile | etcd | writers | growth | heal | limits]

mod calls;
mod etcd;
mod growth;
mod heal;
mod history;
mod limits;
mod reconcile;
mod service;
mod stores;
mod timing;

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: [(_, fn()); 10] = [
        ("calls", calls::single),
        ("burst", calls::bursts),
        ("service", service::run),
        ("history", history::run),
        ("reconcile", reconcile::run),
        ("etcd", etcd::run),
        ("writers", etcd::many_writers),
        ("growth", growth::run),
        ("heal", heal::run),
        ("limits", limits::run),
    ];
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            // Under `target`, because /tmp may be in memory, where syncs are free.
            let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            std::env::set_current_dir(scratch.path()).unwrap();
            println!("\n== {name}");
            run();
        }
    }
}

//! Gives a minion its ID through the library, and prints its peers.
//!
//!     cargo run --example provision -- /tmp/ids zk-a 10.0.0.1

use std::process::ExitCode;

use idalloc::{Address, Allocator, Claim, GroupName};

fn provision(store: &str, minion: &str, address: &str) -> idalloc::Result<()> {
    let group: GroupName = "zk".parse()?;
    let claim = Claim::new(minion.parse()?).address(address.parse()?);
    // Once a table is in use, prefer `Allocator::open`: a mistyped path is then an error.
    let allocator = Allocator::init(store)?;

    let call = allocator.call().actor("provision").reason("first boot".parse()?);
    let done = call.assign(&group, claim)?;
    for warning in &done.warnings {
        eprintln!("warning: {warning}");
    }
    println!("myid: {}", done.value);
    for peer in allocator.list(&group)? {
        println!(
            "{} {} {}",
            peer.id,
            peer.minion,
            peer.address.as_ref().map_or("-", Address::as_str)
        );
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [store, minion, address] = arguments.as_slice() else {
        eprintln!("usage: provision STORE MINION ADDRESS");
        return ExitCode::from(2);
    };
    if let Err(error) = provision(store, minion, address) {
        eprintln!("{error}\n{}", error.hint().unwrap_or_default());
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

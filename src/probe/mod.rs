//! Asking ZooKeeper servers what they run, all at once and within a deadline.

mod reading;
mod survey;

use std::collections::BTreeMap;
use std::io;

pub use reading::Reading;
pub use survey::Survey;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::error::{Result, error};
use crate::runtime::Runtime;
use crate::table::{Address, Duration, Group, Kind};

const MAX_ANSWER_BYTES: u64 = 1 << 20;

/// What a member said, or why nothing is known and what would help.
type Answer = Result<Reading, String>;

/// Asks every holder of `group` on its client port.
pub fn probe(group: &Group, limit: Duration) -> Result<Survey> {
    let kind = group.must_exist()?.settings.kind();
    if !matches!(kind, Kind::Zookeeper | Kind::Plain) {
        return Err(error!(Refused, "idalloc cannot ask servers of kind {kind}").with_hint(
            "check them with their own tools; `idalloc roster settle --force` takes your word",
        ));
    }
    let port = group.settings.ports(Kind::Zookeeper).0["client"].get();
    let answers = Runtime::new()?.run(async {
        let mut members = JoinSet::new();
        for (&id, holder) in &group.holders {
            let address = holder.address.clone();
            members.spawn(async move { (id, ask(address, port, limit).await) });
        }
        BTreeMap::from_iter(members.join_all().await)
    });
    Ok(Survey::new(group, answers))
}

async fn ask(address: Option<Address>, port: u16, limit: Duration) -> Answer {
    let address =
        address.ok_or("it has no address; give it one with `idalloc assign --address`")?;
    let both = async {
        io::Result::Ok((say("conf", &address, port).await?, say("mntr", &address, port).await?))
    };
    let silent = |why: String| {
        format!("no answer from {}:{port}: {why}; is ZooKeeper running there?", address.bracketed())
    };
    let answered = tokio::time::timeout(limit.to_std(), both)
        .await
        .map_err(|_| silent(format!("waited {limit}")))?;
    let (conf, mntr) = answered.map_err(|error| silent(error.to_string()))?;
    tracing::debug!(%address, conf, "probed");
    Reading::parse(&conf, &mntr)
}

/// Sends one of ZooKeeper's four-letter words.
async fn say(word: &str, address: &Address, port: u16) -> io::Result<String> {
    let mut stream = TcpStream::connect((address.as_str(), port)).await?;
    stream.write_all(word.as_bytes()).await?;
    let mut answer = Vec::new();
    stream.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).await?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}

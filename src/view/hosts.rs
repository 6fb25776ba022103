//! Lines for `/etc/hosts`, which give every ID a name that outlives its machines.

use crate::driver::Members;
use crate::error::{Result, error};
use crate::table::{Address, GroupName, Id, Minion};

pub fn lines(members: &Members) -> Result<String> {
    let mut lines = Vec::new();
    for member in members.iter() {
        let minion = &members.group.holders[&member.id].minion;
        if member.address.ip().is_none() {
            return Err(error!(
                Refused,
                "the address of {minion} is a name, and a hosts file needs an IP address"
            )
            .with_hint(
                "take addresses from a grain such as ip4_interfaces:eth0:0, with --address-from",
            ));
        }
        let mut line = format!("{}\t{}", member.address, members.stable_name(member.id));
        if can_be_alias(minion, &members.group.name) {
            line += &format!(" {minion}");
        }
        lines.push(line);
    }
    Ok(lines.join("\n"))
}

/// An alias must be a host name, and must not hide the name of an ID.
fn can_be_alias(minion: &Minion, group: &GroupName) -> bool {
    let Ok(name) = minion.as_str().parse::<Address>() else { return false };
    let (prefix, number) = name.as_str().rsplit_once('-').unwrap_or_default();
    let names_an_id = prefix.eq_ignore_ascii_case(group.as_str()) && number.parse::<Id>().is_ok();
    name.ip().is_none() && !name.is_localhost() && !names_an_id
}

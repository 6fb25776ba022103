//! The table in the forms that other programs read.

use serde_json::Value;

use super::{lookup, notes};
use crate::allocator::Allocator;
use crate::driver::{self, ListFormat, ListOptions, Members, Scope};
use crate::error::Result;
use crate::table::{Group, GroupName, GroupScope, Minion, Revision};
use crate::view::{ansible, hosts, prometheus};

/// The member lists that every kind has.
const COMMON_FORMATS: &[ListFormat] = &[
    ListFormat {
        name: "connect",
        scope: Scope::Voters,
        write: |all, _| Ok(driver::of(all.group.settings.kind()).connect(all)),
    },
    ListFormat { name: "hosts", scope: Scope::Everyone, write: |all, _| hosts::lines(all) },
];

pub struct MemberList {
    pub group: GroupName,
    pub format: &'static ListFormat,
    /// In a quorum group, give the list as this member runs it.
    pub seen_by: Option<Minion>,
    pub options: ListOptions,
}

pub fn list_formats() -> impl Iterator<Item = &'static ListFormat> {
    driver::all().flat_map(|driver| driver.list_formats()).chain(COMMON_FORMATS)
}

pub fn member_list(allocator: &Allocator, request: &MemberList) -> Result<(String, Revision)> {
    let (group, cluster, revision) = allocator.read(|reader| {
        let group = reader.group(&request.group)?.must_exist()?.clone();
        let cluster = reader.cluster_of(&group)?;
        Ok((group, cluster, reader.tip()?.revision))
    })?;
    let scope = match &request.seen_by {
        Some(minion) => Scope::SeenBy(group.must_find(minion)?.0),
        None => request.format.scope,
    };
    let members = Members::of(&group, scope)?.in_cluster(&cluster);
    Ok(((request.format.write)(&members, request.options)?, revision))
}

pub fn metrics(allocator: &Allocator, group: Option<&GroupName>) -> Result<(String, Revision)> {
    let (groups, revision) = read(allocator, group)?;
    Ok((
        prometheus::metrics(
            &groups,
            &notes::read(allocator, &groups),
            revision,
            crate::clock::now(),
        ),
        revision,
    ))
}

pub fn metrics_among(allocator: &Allocator, scope: &GroupScope) -> Result<String> {
    let (groups, revision) = lookup::groups_among(allocator, scope)?;
    Ok(prometheus::metrics(
        &groups,
        &notes::read(allocator, &groups),
        revision,
        crate::clock::now(),
    ))
}

/// Also returns a warning for each minion that is left out.
pub fn ansible(allocator: &Allocator, group: Option<&GroupName>) -> Result<(Value, Vec<String>)> {
    Ok(ansible::inventory(&read(allocator, group)?.0))
}

/// The named group, or else all, and the revision that they are from.
fn read(allocator: &Allocator, name: Option<&GroupName>) -> Result<(Vec<Group>, Revision)> {
    allocator.read(|reader| {
        let groups = match name {
            Some(name) => vec![reader.group(name)?.must_exist()?.clone()],
            None => reader.all_groups()?,
        };
        Ok((groups, reader.tip()?.revision))
    })
}

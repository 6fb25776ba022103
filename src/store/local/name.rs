//! Names of a store that were hardly meant as a directory.
//!
//! A table in a directory named `~` or `etcd1:2379` is a second table, and it starts again at ID 1.

use std::net::IpAddr;
use std::path::Path;

use crate::error::{Error, error, excerpt};

/// The error for `name` if it looks like a mistake. A leading `./` or `/./` says that it is none.
pub fn mistake_in(name: &Path) -> Option<Error> {
    let name = name.to_string_lossy();
    if name.starts_with("./") || name.starts_with("/./") {
        return None;
    }
    let (mistake, advice) = if is_address(&name) {
        ("looks like a network address", "for etcd, write etcd://HOST:PORT[,HOST:PORT...]/PREFIX")
    } else if name.starts_with('~') {
        ("starts with a `~` that nothing has expanded", "write the full path")
    } else if has_variable(&name) {
        ("has a variable that nothing has expanded", "write the full path")
    } else {
        return None;
    };
    let dot = if name.starts_with('/') { "/." } else { "./" };
    // Before an `@` there may be a password, which must not be repeated.
    let (shown, literal) = if name.contains('@') {
        ("the name of the store".to_owned(), format!("put {dot} in front"))
    } else {
        let literal = format!("{dot}{name}");
        (format!("the store {}", excerpt(&name)), format!("write {}", shell_words::quote(&literal)))
    };
    Some(error!(Invalid, "{shown} {mistake}").with_hint(format!(
        "check --store, IDALLOC_STORE and the configuration file: {advice}; if you do mean a directory of that name, {literal}"
    )))
}

fn is_address(name: &str) -> bool {
    // Two slashes are what is left of a URL without its scheme.
    let name = name.strip_prefix("//").unwrap_or(name);
    if name.starts_with('/') {
        return false;
    }
    let first = name.split('/').next().unwrap_or(name);
    first.ends_with(':')
        || first.split(',').any(is_ip_address)
        || name.split(['/', ',', '@', ' ']).any(is_host_and_port)
}

fn is_ip_address(text: &str) -> bool {
    text.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

fn is_host_and_port(text: &str) -> bool {
    let Some((host, port)) = text.rsplit_once(':') else { return false };
    let is_port = !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    is_port && (!host.contains(':') || is_ip_address(host))
}

/// `$NAME`, `${NAME}` or `$(COMMAND)` of a shell, or `{{ name }}` of a template.
fn has_variable(name: &str) -> bool {
    let starts_variable = |c: char| c.is_ascii_alphanumeric() || "_{(".contains(c);
    name.contains("{{") || name.split('$').skip(1).any(|rest| rest.starts_with(starts_variable))
}

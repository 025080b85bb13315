//! The names and ids of users.
//!
//! The C library finds users of LDAP, or of systemd's `DynamicUser=`, by loading plug-ins, which a
//! static binary cannot do safely. So we read `/etc/passwd`, and ask the system's `id` for the rest.

use crate::error::{Error, ErrorKind, Result};
use std::fs;
use std::io::read_to_string;
use std::process::{Command, Stdio};

/// The id of the user with this name, or else the number itself, which needs no account.
pub(in crate::sys) fn id_of(user: &str) -> Result<u32> {
    let local = accounts(&read_passwd()).find(|(name, _)| *name == user).map(|(_, id)| id);
    let id = local.or_else(|| user.parse().ok()).or_else(|| ask_id("-u", user)?.parse().ok());
    id.ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("there is no user {user:?}; give a name or a uid"))
    })
}

pub(in crate::sys) fn name_of(id: u32) -> Option<String> {
    match accounts(&read_passwd()).find(|(_, its_id)| *its_id == id) {
        Some((name, _)) => Some(name.to_owned()),
        None => ask_id("-un", &id.to_string()),
    }
}

/// A container may have no such file, and a full name in it may be in any encoding.
fn read_passwd() -> String {
    String::from_utf8_lossy(&fs::read("/etc/passwd").unwrap_or_default()).into_owned()
}

/// The name and id of each account in the text of `/etc/passwd`.
fn accounts(passwd: &str) -> impl Iterator<Item = (&str, u32)> {
    // A line that starts with a sign refers to NIS.
    let entries = passwd.lines().filter(|line| !line.starts_with(['#', '+', '-']));
    entries.filter_map(|entry| {
        let mut fields = entry.split(':');
        let (name, _password, id) = (fields.next()?, fields.next()?, fields.next()?);
        Some((name, id.parse().ok()?))
    })
}

/// What `id` prints about a user, which is nothing if there is no such user.
fn ask_id(option: &str, user: &str) -> Option<String> {
    let mut id = Command::new("id");
    id.args([option, "--", user]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = id.spawn().ok()?;
    let printed = child.stdout.take().map(read_to_string);
    // The wait fails in a host program that ignores SIGCHLD, but the answer is as good.
    let _ = child.wait();
    Some(printed?.ok()?.lines().next()?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_entries_are_accounts() {
        let passwd =
            "#old:x:7:7::/:\nroot:x:0:0::/root:/bin/sh\n\n+ann::9:9:::\nbad:x:\nbo:x:1000:1";
        assert_eq!(accounts(passwd).collect::<Vec<_>>(), [("root", 0), ("bo", 1000)]);
    }

    #[test]
    fn id_answers_for_a_user_and_for_nothing_else() {
        assert_eq!(ask_id("-u", "root").as_deref(), Some("0"));
        assert_eq!(ask_id("-un", "0").as_deref(), Some("root"));
        for user in ["no-such-user", "", "--help", "ro\0ot"] {
            assert!(id_of(user).is_err(), "{user:?}");
        }
        assert_eq!(name_of(4_000_000_123), None);
    }
}

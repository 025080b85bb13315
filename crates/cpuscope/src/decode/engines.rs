//! What Docker and Podman show of their containers: answers, and the arguments of processes.

use std::collections::HashMap;

/// The name of each container by its id, from the whole HTTP answer to `GET /containers/json`.
pub(crate) fn docker_names(answer: &[u8]) -> Result<HashMap<String, String>, String> {
    let answer = String::from_utf8_lossy(answer);
    let (head, body) = answer.split_once("\r\n\r\n").ok_or("its answer is not HTTP")?;
    match head.split(' ').nth(1).and_then(|status| status.parse::<u16>().ok()) {
        Some(200) => {}
        Some(status) => return Err(format!("it answered with status {status}")),
        None => return Err("its answer is not HTTP".to_owned()),
    }
    let containers: Vec<serde_json::Value> =
        serde_json::from_str(body).map_err(|_| "its answer is not a list of containers")?;
    let id_and_name = |container: &serde_json::Value| {
        let names = container["Names"].as_array()?.iter();
        let mut names = names.filter_map(|name| name.as_str()?.strip_prefix('/'));
        // A container that `app` has a link to is also listed as `/app/ALIAS`.
        let name = names.find(|name| !name.contains('/'))?;
        Some((container["Id"].as_str()?.to_owned(), name.to_owned()))
    };
    Ok(containers.iter().filter_map(id_and_name).collect())
}

/// The id and name of a container, if these are the arguments of its monitor, `conmon`.
pub(crate) fn monitored_container(arguments: &[String]) -> Option<(&str, &str)> {
    if program(arguments)? != "conmon" {
        return None;
    }
    Some((value_of(arguments, "-c")?, value_of(arguments, "-n")?))
}

/// Whether these are the arguments of an engine's client that stays to attend a container.
pub(crate) fn attends_a_container(arguments: &[String]) -> bool {
    let is_client = matches!(program(arguments), Some("docker" | "docker-compose" | "podman"));
    is_client && arguments.iter().any(|word| matches!(word.as_str(), "run" | "start" | "up"))
}

/// The name that such a client or a monitor has been given for its container.
pub(crate) fn attended_name(arguments: &[String]) -> Option<&str> {
    match monitored_container(arguments) {
        Some((_, name)) => Some(name),
        None => value_of(arguments, "--name"),
    }
}

fn program(arguments: &[String]) -> Option<&str> {
    arguments.first()?.rsplit('/').next()
}

/// The value in the first `OPTION VALUE` or `OPTION=VALUE`.
fn value_of<'a>(arguments: &'a [String], option: &str) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(option)? {
        "" => arguments.get(at + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn docker_gives_names_or_a_reason() {
        let list = r#"[{"Id":"a","Names":["/app/db","/db"]},{"Id":"b","Names":null},7]"#;
        let names = docker_names(format!("HTTP/1.0 200 OK\r\nA: b\r\n\r\n{list}").as_bytes());
        assert_eq!(names, Ok(HashMap::from([("a".to_owned(), "db".to_owned())])));
        for (answer, reason) in [
            ("", "not HTTP"),
            ("HTTP/1.0 403 Forbidden\r\n\r\n[]", "status 403"),
            ("HTTP/1.0 200 OK\r\n\r\n[{\"Id\"", "not a list"),
        ] {
            assert!(docker_names(answer.as_bytes()).unwrap_err().contains(reason), "{answer}");
        }
    }

    #[test]
    fn arguments_tell_of_a_container() {
        for (command, attends, name) in [
            ("/usr/bin/conmon --api-version 1 -c ab -u ab -n db --exit-dir /x", false, Some("db")),
            ("/usr/bin/docker run --rm --name=web image --name other", true, Some("web")),
            ("podman run --name web image", true, Some("web")),
            ("docker compose up", true, None),
            ("docker events", false, None),
            ("sort -c ab -n run", false, None),
        ] {
            let arguments: Vec<String> = command.split(' ').map(String::from).collect();
            let found = (attends_a_container(&arguments), attended_name(&arguments));
            assert_eq!(found, (attends, name), "{command}");
        }
    }
}

//! Names a repository after the address that a master clones it from.

use botwatch_mail::{is_repo, one_line};

const GITHUB: [&str; 3] = ["github.com", "www.github.com", "ssh.github.com"];

/// `owner/name` on GitHub, and else `host/path`, which never looks like that. It is in lower case and
/// the same for every protocol. It is shown on pages, so it has no user name, password or query.
pub fn name(address: &str) -> Option<String> {
    let address = one_line(address).to_lowercase().replace('\\', "/");
    let (has_scheme, rest) = match address.split_once("://") {
        Some((_, rest)) => (true, rest),
        None => (false, address.as_str()),
    };
    // A password may hold any character, even a slash.
    let rest = rest.rsplit('@').next()?.split(['?', '#']).next()?;
    let (host, path) = match rest.split_once([':', '/']) {
        _ if has_scheme => {
            let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
            (without_port(host), path)
        }
        // Git reads `host:path` as an SSH address, unless the host is a drive's letter.
        Some((host, path)) if host.len() > 1 && rest[host.len()..].starts_with(':') => (host, path),
        Some((host, path)) if host.trim_matches('.').contains('.') => (host, path),
        _ => ("", rest),
    };
    let path = path
        .trim_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/');
    if path.is_empty() {
        return (!host.is_empty()).then(|| host.to_owned());
    }
    if GITHUB.contains(&host) && is_repo(path) {
        return Some(path.to_owned());
    }
    let host = if host.is_empty() { "localhost" } else { host };
    let name = format!("{host}/{path}");
    // A host without a dot could pass for an owner on GitHub.
    Some(if is_repo(&name) {
        format!("{host}:{path}")
    } else {
        name
    })
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .map_or(host, |(host, _)| host)
}

#[cfg(test)]
mod tests {
    #[test]
    fn addresses_become_names() {
        let cases = [
            ("https://github.com/Acme/Tool.git", "acme/tool"),
            ("git@github.com:acme/tool.git", "acme/tool"),
            ("ssh://git@ssh.github.com:443/acme/tool/", "acme/tool"),
            ("github.com/acme/tool", "acme/tool"),
            ("https://notgithub.com/acme/tool", "notgithub.com/acme/tool"),
            (
                "https://m.example/github.com/a/b",
                "m.example/github.com/a/b",
            ),
            (
                "https://me:p/a@ss@Git.example:8443/g/tool.git?token=x",
                "git.example/g/tool",
            ),
            ("git@git.example:g/tool.git", "git.example/g/tool"),
            ("git://server/tool", "server:tool"),
            ("/srv/git/tool/.git", "localhost/srv/git/tool"),
            ("file:///srv/git/tool", "localhost/srv/git/tool"),
            ("acme/tool", "localhost/acme/tool"),
            ("tool", "localhost:tool"),
            (r"C:\git\tool", "localhost/c:/git/tool"),
        ];
        for (address, name) in cases {
            assert_eq!(super::name(address).as_deref(), Some(name), "{address}");
        }
        assert_eq!(super::name(" "), None);
    }
}

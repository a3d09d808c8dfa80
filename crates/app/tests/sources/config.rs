use botwatch::config::Config;

use crate::import::utf16;
use crate::support::Sandbox;

const EXAMPLE: &str = include_str!("../../../../botwatch.example.toml");

fn load(sandbox: &Sandbox, bytes: impl AsRef<[u8]>) -> Result<Config, String> {
    Config::load(Some(&sandbox.write("my cönfig/botwatch.toml", bytes)))
        .map_err(|error| format!("{error:#}"))
}

#[test]
fn the_example_names_no_source_until_it_is_uncommented_and_reads_the_same_however_saved() {
    let sandbox = Sandbox::private();
    assert_eq!(
        format!("{:?}", load(&sandbox, EXAMPLE).unwrap()),
        format!("{:?}", load(&sandbox, "").unwrap())
    );

    let is_setting = |line: &&str| !line.is_empty() && !line.starts_with(' ');
    let settings: Vec<_> = EXAMPLE
        .lines()
        .filter_map(|line| line.strip_prefix('#'))
        .filter(is_setting)
        .collect();
    let text = settings.join("\n");
    let config = load(&sandbox, &text).unwrap();
    assert_eq!(config.maildir[0].path, sandbox.path("my cönfig/Maildir"));
    assert_eq!(
        [
            config.buildbot.len(),
            config.archive.len(),
            config.github.len(),
            config.imap.len()
        ],
        [1, 2, 1, 1]
    );

    for form in [
        text.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        utf16(&text),
    ] {
        assert_eq!(
            format!("{:?}", load(&sandbox, form).unwrap()),
            format!("{config:?}")
        );
    }
}

#[test]
fn a_mistake_names_its_key_and_its_line() {
    let sandbox = Sandbox::private();
    let cases = [
        ("\nlisten_on = 1", "line 2: unknown key `listen_on`"),
        (
            "[[buildbot]]\nurl = 'http://a'\nrepos = 'a/b'",
            "line 3: unknown key `repos`",
        ),
        ("[[buildbots]]", "line 1: unknown key `buildbots`"),
        ("[[archive]]\n", "line 1: missing key `url`"),
        (
            "[[archive]]\nurl = 'ftp://a'",
            "line 2: `url`: expected a URL",
        ),
        (
            "since = '01/02/2026'",
            "line 1: `since`: expected a date as YYYY-MM-DD",
        ),
        (
            "requests_per_second = 0",
            "line 1: `requests_per_second`: expected a number",
        ),
        (
            "[[rule]]\nkind = 'ignore'\npattern = 'a'\n[[rule]]\nkind = 'infra'\npattern = 'b('",
            "line 6: `pattern`: regex parse error",
        ),
        (
            "[[rule]]\npattern = 'a'\nkind = 'test'",
            "line 2: `pattern`: a rule of kind `test` needs a group",
        ),
        (
            "[[rule]]\npattern = 'a'\nkind = 'link'\ncommand = 'b {test}'",
            "line 4: `command`: ",
        ),
        (
            "[[rule]]\nkind = 'flaky'",
            "line 2: `kind`: unknown variant",
        ),
        ("[profile]\nname = 'gcc'", "line 2: `name`: unknown variant"),
        ("[profile]\nproject = []", "line 2: unknown key `project`"),
        ("repo = 'llvm'", "line 1: `repo`: expected OWNER/NAME"),
        (
            "[[imap]]\npassword = 'hunter2'",
            "line 2: `password`: a secret is not written here",
        ),
        (
            "database_url = postgres://me:hunter2@db",
            "line 1: `database_url`: ",
        ),
    ];
    for (text, expected) in cases {
        let error = load(&sandbox, text).unwrap_err();
        assert!(
            error.contains(expected) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

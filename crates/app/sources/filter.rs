//! Recognises the page that a bot filter shows in place of what was asked for.

use std::sync::LazyLock;

use regex::bytes::Regex;

#[derive(Debug, thiserror::Error)]
#[error("a bot filter in front of the server asks for a browser")]
pub struct BotFilter;

pub fn check(page: &[u8]) -> Result<(), BotFilter> {
    // What Anubis, Cloudflare, go-away, DDoS-Guard and AWS's firewall put in their challenges.
    static CHALLENGE: LazyLock<Regex> = LazyLock::new(|| {
        let signs = r"not a (ro)?bot|\.within\.website|anubis_challenge|_cf_chl_|<title>Just a moment|/go-away/|ddos-guard|awsWaf|captcha|checking your browser|you are (a )?human";
        Regex::new(&format!("(?i-u){signs}")).expect("a valid pattern")
    });
    match CHALLENGE.is_match(page) {
        true => Err(BotFilter),
        false => Ok(()),
    }
}

//! Every route, and URLs for it drawn from the whole history.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::database::Database;

/// Pages that are also under `/api/v1`. A name in braces is a column of [`SAMPLES`].
const VIEWS: &[&str] = &[
    "/builders",
    "/builders?tag={tag}&sort=alarms",
    "/builders/{builder}",
    "/builders/{builder}?show=all",
    "/builders/{builder}?before={oldest}.0",
    "/builders/{builder}?kind=link&verdict=infra",
    "/builders/{builder}?worker={worker}&to={day}",
    "/builders/{builder}/builds/{build}",
    "/builders/{builder}/builds/{build}?at={day}",
    "/builders/{builder}/builds/{build}/compare",
    "/builders/{builder}/builds/{build}/logs/{log}",
    "/pr/{blamed}",
    "/pr/{pr}",
    "/pr/{blamed}?at={day}",
    "/llvm/llvm-project/pull/{pr}",
    "/commit/{sha}",
    "/incidents",
    "/incidents?verdict=real&before={second}.0",
    "/incidents?before={oldest}.0",
    "/incidents/{builder}/{build}/{failure}",
    "/failures/{builder}/{build}/{failure}",
    "/test?name={test}",
    "/flakes",
    "/accuracy",
    "/workers",
    "/authors/{author}",
    "/workers/{worker}",
    "/workers/{worker}/feed.xml",
    "/reports",
    "/reports?before={second}.0",
    "/messages/{message}",
    "/search?q={test}",
    "/search?q={word}",
    "/search?q={author}",
    "/search?q=assertion",
    "POST /search",
    "/status",
];

const OTHERS: &[&str] = &[
    "/",
    "/api/v1/tree",
    "/api/v1/openapi.json",
    "POST /api/v1/explain",
    "/builders/{builder}/builds/{build}/logs/{log}/raw",
    "/messages/{message}/raw",
    "/messages/{report}/reproducer",
    "/feeds",
    "/feeds.opml",
    "/feed.xml",
    "/feed.xml?tag={tag}",
    "/test/feed.xml?name={test}",
    "/builders/{builder}/feed.xml",
    "/builders/{builder}/feed.xml?verdict=real",
    "/pr/{blamed}/feed.xml",
    "/authors/{author}/feed.xml",
    "/llvm/llvm-project/pull/{pr}/feed.xml",
    "/builders/{builder}/badge.svg",
    "/pr/{pr}/badge.svg",
    "/llvm/llvm-project/pull/{blamed}/badge.svg",
    "/static/base.css",
    "/robots.txt",
    "/healthz",
    "/metrics",
];

/// What visitors and feed readers mostly ask for.
const EVERYDAY: [&str; 10] = [
    "/",
    "/builders",
    "/builders/{builder}",
    "/builders/{builder}/builds/{build}",
    "/builders/{builder}/feed.xml",
    "/builders/{builder}/badge.svg",
    "/pr/{blamed}",
    "/pr/{pr}",
    "/incidents/{builder}/{build}/{failure}",
    "/search?q={test}",
];

/// A sample is one row of each: a failed test, a change, a notification and a report.
const SAMPLES: [&str; 4] = [
    "SELECT slug AS builder, tags[1] AS tag, worker, number::text AS build, log_ordinal::text AS log,
         test, split_part(test, '-', -2) AS word,
         trim('-' FROM right(lower(regexp_replace(detail #>> '{test,name}', '[^[:alnum:]]+', '-', 'g')), 72)) AS failure,
         (sort_at::date + 1)::text AS day, extract(epoch FROM sort_at)::bigint::text AS second,
         (SELECT extract(epoch FROM min(landed_at))::bigint + 86400 FROM commits)::text AS oldest
     FROM (SELECT min(id) AS id FROM failures WHERE test IS NOT NULL AND log_ordinal IS NOT NULL GROUP BY build_id) AS one
     JOIN failures USING (id) JOIN builds ON builds.id = build_id JOIN builders ON builders.id = builds.builder_id
     ORDER BY md5(slug || number)",
    "SELECT pr::text, sha, author FROM commits WHERE pr IS NOT NULL ORDER BY sha",
    "SELECT pr::text AS blamed, lpad(to_hex(key), 16, '0') AS message, body AS text
     FROM texts WHERE role = 'notification' ORDER BY key",
    "SELECT lpad(to_hex(key), 16, '0') AS report FROM texts WHERE role = 'report' ORDER BY key",
];

type Sample = HashMap<String, String>;

fn samples(database: &Database) -> Result<Vec<Sample>> {
    let mut samples = vec![Sample::new(); 5000];
    for query in SAMPLES {
        let rows = database.sql(&format!(
            "SELECT to_json(drawn) FROM ({query} LIMIT {}) AS drawn",
            samples.len()
        ))?;
        ensure!(
            !rows.is_empty(),
            "the history is too short to have rows for: {query}"
        );
        for (sample, row) in samples.iter_mut().zip(rows.lines().cycle()) {
            sample.extend(serde_json::from_str::<Sample>(row)?);
        }
    }
    Ok(samples)
}

pub struct Route {
    pub pattern: String,
    pub requests: Vec<Request>,
}

impl Route {
    pub fn is_everyday(&self) -> bool {
        EVERYDAY.contains(&&*self.pattern)
    }
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    /// A form or a log to post.
    pub body: Option<String>,
}

/// `count` requests for each route.
pub fn requests(database: &Database, count: usize) -> Result<Vec<Route>> {
    let samples = samples(database)?;
    let pages = OTHERS
        .iter()
        .chain(VIEWS)
        .map(|&pattern| pattern.to_owned());
    let patterns = pages.chain(
        VIEWS
            .iter()
            .map(|pattern| pattern.replacen('/', "/api/v1/", 1)),
    );
    // One route's samples are not the next one's, whose rows it would have brought into cache.
    let mut samples = samples.iter().cycle();
    let routes = patterns.map(|pattern| Route {
        requests: samples
            .by_ref()
            .take(count)
            .map(|sample| request(&pattern, sample))
            .collect(),
        pattern,
    });
    Ok(routes.collect())
}

fn request(pattern: &str, sample: &Sample) -> Request {
    let encoded = |value: &str| utf8_percent_encode(value, NON_ALPHANUMERIC).to_string();
    if let Some(path) = pattern.strip_prefix("POST ") {
        let body = match path.ends_with("explain") {
            true => sample["text"].clone(),
            false => format!("text={}", encoded(&sample["text"])),
        };
        return Request {
            path: path.into(),
            body: Some(body),
        };
    }
    let parts = pattern.split(['{', '}']).enumerate();
    let path = parts.map(|(index, part)| {
        if index % 2 == 0 {
            part.into()
        } else {
            encoded(&sample[part])
        }
    });
    Request {
        path: path.collect(),
        body: None,
    }
}

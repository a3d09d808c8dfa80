//! Facts about the database as a whole.

use serde::Serialize;
use sqlx::PgExecutor;

#[derive(Clone, Copy)]
pub enum Setting {
    /// The fingerprint of the parser's rules and the lab's profile that the stored failures were made with.
    ParseRules,
    /// The version of the engine's rules that the stored verdicts were made with.
    VerdictRules,
    /// Set where the data is made up.
    Demo,
}

impl Setting {
    fn name(self) -> &'static str {
        match self {
            Self::ParseRules => "parse_rules",
            Self::VerdictRules => "verdict_rules",
            Self::Demo => "demo",
        }
    }
}

pub async fn get(db: impl PgExecutor<'_>, setting: Setting) -> sqlx::Result<Option<i64>> {
    sqlx::query_scalar!("SELECT value FROM settings WHERE name = $1", setting.name())
        .fetch_optional(db)
        .await
}

pub async fn set(db: impl PgExecutor<'_>, setting: Setting, value: i64) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2",
        setting.name(),
        value,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Records this release's rules in a database that is new, and so holds nothing made by others.
pub(super) async fn set_defaults(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO settings VALUES ($1, $2), ($3, $4) ON CONFLICT DO NOTHING",
        Setting::ParseRules.name(),
        i64::from(botwatch_parse::RULES_VERSION),
        Setting::VerdictRules.name(),
        i64::from(botwatch_verdict::RULES_VERSION),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Exact counts of the distinct things read.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Totals {
    pub messages: i64,
    pub builds: i64,
    pub failed_builds: i64,
    pub failures: i64,
}

pub async fn totals(db: impl PgExecutor<'_>) -> sqlx::Result<Totals> {
    sqlx::query_as!(Totals, "SELECT * FROM totals")
        .fetch_one(db)
        .await
}

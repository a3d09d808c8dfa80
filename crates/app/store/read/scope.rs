//! The builders and branches that a reader watches.

use botwatch_domain::{BuilderId, side_branch};
use sqlx::PgConnection;

/// `None` stands for all.
#[derive(Default)]
pub struct Scope {
    pub builders: Option<Vec<BuilderId>>,
    /// The main one is empty.
    pub branches: Option<Vec<String>>,
}

impl Scope {
    /// The builders that have any of `tags`, on any of `branches`. An empty list leaves nothing out.
    pub async fn new(
        db: &mut PgConnection,
        tags: &[String],
        branches: &[String],
    ) -> sqlx::Result<Self> {
        let tagged = sqlx::query_scalar!("SELECT id FROM builders WHERE tags && $1", tags);
        let name = |branch: &String| side_branch(Some(branch)).unwrap_or_default().to_owned();
        Ok(Self {
            builders: if tags.is_empty() {
                None
            } else {
                Some(tagged.fetch_all(db).await?)
            },
            branches: (!branches.is_empty()).then(|| branches.iter().map(name).collect()),
        })
    }

    pub fn is_all(&self) -> bool {
        self.builders.is_none() && self.branches.is_none()
    }
}

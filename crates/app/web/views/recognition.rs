//! Whether a failure has been seen before, and where.

use serde::Serialize;
use utoipa::ToSchema;

use super::listed::ListedFailureView;
use crate::report::recognise::{Familiarity, Recognition};
use crate::web::links::Links;

#[derive(Serialize, ToSchema)]
#[schema(as = Recognition)]
pub struct RecognitionView {
    pub familiarity: Familiarity,
    /// The latest times that it was seen.
    pub seen: Vec<ListedFailureView>,
    pub more_seen: bool,
    /// If it was not: the latest failures that are like it.
    pub near: Vec<ListedFailureView>,
    pub more_near: bool,
}

impl RecognitionView {
    pub fn new(recognition: &Recognition, links: &Links) -> Self {
        Self {
            familiarity: recognition.familiarity,
            seen: links.each(&recognition.seen.rows, ListedFailureView::new),
            more_seen: recognition.seen.more,
            near: links.each(&recognition.near.rows, ListedFailureView::new),
            more_near: recognition.near.more,
        }
    }

    pub fn is_seen(&self) -> bool {
        self.familiarity == Familiarity::Seen
    }

    pub fn shows_too_little(&self) -> bool {
        self.familiarity == Familiarity::TooLittle
    }

    /// The page with every sighting. Only a cause that a build has shown has one.
    pub fn history_url(&self) -> Option<&str> {
        let built = self.seen.iter().find(|it| it.builder.is_some())?;
        Some(&built.history_url)
    }
}

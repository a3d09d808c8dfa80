//! Lists of which only the start is given.

/// The first rows of a list, and whether it goes on.
pub struct Cut<T> {
    pub rows: Vec<T>,
    pub more: bool,
}

impl<T> Cut<T> {
    /// Read more than `limit` rows, to learn whether there are more.
    pub(super) fn new(mut rows: Vec<T>, limit: usize) -> Self {
        let more = rows.len() > limit;
        rows.truncate(limit);
        Self { rows, more }
    }

    /// One page of a whole list. The first page is 1.
    pub(super) fn page(all: impl IntoIterator<Item = T>, page: usize, limit: usize) -> Self {
        let rows = all.into_iter().skip(page.saturating_sub(1) * limit);
        Self::new(rows.take(limit + 1).collect(), limit)
    }
}

impl<T> Default for Cut<T> {
    fn default() -> Self {
        Self::new(Vec::new(), 0)
    }
}

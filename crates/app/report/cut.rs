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
}

impl<T> Default for Cut<T> {
    fn default() -> Self {
        Self::new(Vec::new(), 0)
    }
}

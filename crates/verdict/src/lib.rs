//! Decides whether a change caused a build failure, with evidence.

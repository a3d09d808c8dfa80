//! Reads commit-list mail: pull requests, comments and commits.

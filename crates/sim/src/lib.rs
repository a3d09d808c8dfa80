//! A made-up Buildbot lab whose failures have known causes.

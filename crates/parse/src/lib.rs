//! Finds failing tests, build errors and crashes in LLVM build logs.

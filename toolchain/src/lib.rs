//! Finds compilers, caches the plugin and wraps builds.

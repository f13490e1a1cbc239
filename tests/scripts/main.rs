//! The scripts that the README tells users to run.

mod install_packages;

//! Runs compiles and ThinLTO backends on the workers of distcc.
//!
//! distcc sends a worker one preprocessed file, and brings one object back. Our passes need more: the
//! profile, their settings, and in a backend other modules. So the file that it sends is a whole
//! [`Task`], and the compiler that it starts is the worker's own pgokit.

mod distcc;
mod task;
pub mod worker;

pub use distcc::Distcc;
pub use task::Task;

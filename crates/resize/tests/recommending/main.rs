//! The autoscaler's recommending and remembering, on a virtual clock.

mod capping;
mod matching;
mod publishing;
mod remembering;
mod world;

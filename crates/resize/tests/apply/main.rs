//! How advice reaches pods, on a virtual clock.

mod evicting;
mod in_place;
mod new_pods;
mod room;
mod world;

//! A scan as a guest in its backend: interrupts, leaks, and the settings that a server may have.

mod budget;
mod interrupts;
mod process_limits;
mod resources;
mod settings;

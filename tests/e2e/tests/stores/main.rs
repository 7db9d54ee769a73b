//! Every kind of store: one suite that each must pass, and what is particular to some.

mod clouds;
mod file_sets;
mod folders;
mod rights;
mod sftp;
mod site;
mod suite;
mod web;

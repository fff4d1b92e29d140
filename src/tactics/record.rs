//! Writes down the queries that the normal forms refute, for a second opinion. `scripts/replay.py` reads them.

use std::path::PathBuf;
use std::sync::{LazyLock, Once};

use crate::smt::{Dag, Term, logic, script};

/// Names the folder that gets one SMT-LIB file for each distinct query.
const VARIABLE: &str = "UNCAST_RECORD_QUERIES";

pub(super) fn record(dag: &Dag, assertions: &[Term]) {
    static FOLDER: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::var_os(VARIABLE).filter(|name| !name.is_empty()).map(PathBuf::from));
    static WARNING: Once = Once::new();
    let Some(folder) = &*FOLDER else { return };
    let query = script(dag, assertions);
    let text = format!("(set-logic {})\n{query}(check-sat)\n", logic(&query));
    let path = folder.join(format!("{}.smt2", blake3::hash(text.as_bytes())));
    if let Err(error) = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(path, text)) {
        WARNING.call_once(|| eprintln!("warning: cannot record queries in {}: {error}", folder.display()));
    }
}

//! The outcomes of searches, in an SQLite file that several processes share. Not trusted: a rewrite from it
//! is proved again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use serde::{Deserialize, Serialize};

use super::judge::Judge;
use super::{Effort, Optimizer, Origin, Outcome};
use crate::fragment::{Fragment, Rewrite};

/// "unca", in the header's field for that purpose.
const APPLICATION_ID: i32 = 0x756e_6361;
const FORMAT_VERSION: i32 = 1;
/// About a million entries. Past this the oldest quarter goes.
const MAX_BYTES: i64 = 128 << 20;
/// A writer holds the lock for some milliseconds. Waiting longer would cost more than searching.
const PATIENCE: Duration = Duration::from_secs(2);

pub type Key = [u8; 16];

#[derive(Serialize, Deserialize)]
pub struct Entry(Option<(Rewrite, Origin)>, usize, usize, #[serde(default)] bool, #[serde(default)] u64);

impl Entry {
    fn new(outcome: &Outcome) -> Entry {
        Entry(
            outcome.improvement.as_ref().map(|found| (found.proved.rewrite().clone(), found.origin)),
            outcome.refuted,
            outcome.unknown,
            outcome.refused,
            outcome.work,
        )
    }

    /// `None` unless the rewrite, if there is one, is a gain and is proved as it stands.
    pub fn confirm(self, optimizer: &Optimizer, fragment: &Fragment) -> Option<Outcome> {
        let Entry(found, refuted, unknown, refused, work) = self;
        let improvement = match found {
            None => None,
            Some((rewrite, _)) if fragment.region.is_some() => {
                Some(optimizer.prove_region(fragment, &rewrite).improvement?)
            }
            Some((rewrite, origin)) => {
                let mut judge = Judge::new(fragment, optimizer).repeating();
                if !judge.consider(rewrite.clone(), origin) {
                    return None;
                }
                Some(judge.outcome.improvement.filter(|found| *found.proved.rewrite() == rewrite)?)
            }
        };
        Some(Outcome { improvement, refuted, unknown, refused, work })
    }
}

pub struct Cache {
    path: PathBuf,
    /// `None` once it has failed.
    connection: Option<Connection>,
    is_writable: bool,
    /// Of everything but the fragment that an outcome depends on.
    settings: blake3::Hasher,
    max_bytes: i64,
    /// Entries are written `batch` at a time, and a killed run loses no more than those.
    unwritten: Vec<(Key, Entry)>,
    batch: usize,
    warning: Option<String>,
}

type Failure = Box<dyn std::error::Error>;

fn connect(path: &Path) -> Result<Connection, Failure> {
    /// No database is smaller than one page of the least size.
    const LEAST_BYTES: u64 = 512;
    // SQLite takes a file of one byte for an empty database, and overwrites it.
    if std::fs::metadata(path).is_ok_and(|file| !file.is_file() || (1..LEAST_BYTES).contains(&file.len())) {
        return Err("the file is not a database".into());
    }
    // An absolute path is never taken for a URI or for `:memory:`.
    let mut connection = Connection::open(std::path::absolute(path)?)?;
    connection.busy_timeout(PATIENCE)?;
    // The journal survives a killed process. After a power cut, a damaged cache is only a warning.
    connection.pragma_update(None, "synchronous", "OFF")?;
    let header = |connection: &Connection| {
        let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        connection.query_row(query, [], |row| <(i32, i32, i32)>::try_from(row))
    };
    if header(&connection)? == (0, 0, 0) {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(&format!(
            "CREATE TABLE IF NOT EXISTS outcomes (key BLOB NOT NULL UNIQUE, entry TEXT NOT NULL);
             PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        ))?;
        transaction.commit()?;
    }
    match header(&connection)? {
        (APPLICATION_ID, FORMAT_VERSION, _) => Ok(connection),
        (APPLICATION_ID, version, _) => {
            Err(format!("it has format version {version}, and this uncast knows {FORMAT_VERSION}").into())
        }
        _ => Err("it is the database of another program".into()),
    }
}

impl Cache {
    /// A cache that cannot be used holds nothing.
    pub fn open(path: &Path, optimizer: &Optimizer) -> Cache {
        let mut settings = blake3::Hasher::new();
        settings.update(format!("{}\n{}\n", env!("CARGO_PKG_VERSION"), optimizer.settings()).as_bytes());
        optimizer.rules().0.iter().for_each(|rule| _ = settings.update(rule.text.as_bytes()).update(b"\n"));
        optimizer.idioms().idioms.iter().for_each(|idiom| _ = settings.update(idiom.text.as_bytes()).update(b"\n"));
        settings.update(optimizer.idioms().added.as_bytes());
        let mut cache = Cache {
            path: path.into(),
            connection: None,
            is_writable: true,
            settings,
            max_bytes: MAX_BYTES,
            unwritten: Vec::new(),
            // Either is a fraction of a second of searching, beside which a transaction costs little.
            batch: if optimizer.effort == Effort::Fast { 1024 } else { 8 },
            warning: None,
        };
        cache.connection = connect(path).inspect_err(|error| cache.warn("use", error)).ok();
        cache
    }

    fn warn(&mut self, verb: &str, error: &dyn std::fmt::Display) {
        self.warning.get_or_insert_with(|| format!("cannot {verb} the cache {}: {error}", self.path.display()));
    }

    /// What went wrong since the last call.
    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    pub fn key(&self, fragment: &Fragment) -> Key {
        let (mut hasher, mut key) = (self.settings.clone(), Key::default());
        hasher.update(&serde_json::to_vec(fragment).expect("a fragment is plain data")).finalize_xof().fill(&mut key);
        key
    }

    pub fn load(&mut self, keys: &[Key]) -> Vec<Option<Entry>> {
        let read = |connection: &mut Connection| -> rusqlite::Result<Vec<Option<Entry>>> {
            let transaction = connection.transaction()?;
            let mut query = transaction.prepare_cached("SELECT entry FROM outcomes WHERE key = ?")?;
            let text = |key: &Key| query.query_row([key], |row| row.get::<_, String>(0)).optional();
            keys.iter().map(text).map(|text| Ok(text?.and_then(|text| serde_json::from_str(&text).ok()))).collect()
        };
        match self.connection.as_mut().map(read) {
            Some(Ok(entries)) => return entries,
            Some(Err(error)) => self.warn("read", &error),
            None => {}
        }
        self.connection = None;
        keys.iter().map(|_| None).collect()
    }

    /// The entry reaches the file with the rest of its batch, or at the next [`Cache::flush`].
    pub fn store(&mut self, key: Key, outcome: &Outcome) {
        self.unwritten.push((key, Entry::new(outcome)));
        if self.unwritten.len() >= self.batch {
            self.flush();
        }
    }

    /// Writes the waiting entries, all of them or none.
    pub fn flush(&mut self) {
        let entries = std::mem::take(&mut self.unwritten);
        let write = |connection: &mut Connection| -> Result<(), Failure> {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let size = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
            if transaction.query_row(size, [], |row| row.get::<_, i64>(0))? > self.max_bytes {
                transaction.execute(
                    "DELETE FROM outcomes WHERE rowid <= (SELECT (3 * min(rowid) + max(rowid)) / 4 FROM outcomes)",
                    [],
                )?;
            }
            for (key, entry) in &entries {
                let entry = serde_json::to_string(entry)?;
                transaction.prepare_cached("INSERT OR REPLACE INTO outcomes VALUES (?, ?)")?.execute((key, entry))?;
            }
            Ok(transaction.commit()?)
        };
        if let Some(Err(error)) =
            self.connection.as_mut().filter(|_| self.is_writable && !entries.is_empty()).map(write)
        {
            self.warn("write", &error);
            self.is_writable = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_forgets_its_oldest_entries() {
        let (folder, outcome) = (tempfile::tempdir().unwrap(), Outcome::default());
        let path = folder.path().join("cache");
        let mut cache = Cache { max_bytes: 100_000, ..Cache::open(&path, &Optimizer::new(Effort::Fast)) };
        let keys: Vec<Key> = (0..20_000u128).map(u128::to_le_bytes).collect();
        for keys in keys.chunks(100) {
            keys.iter().for_each(|&key| cache.store(key, &outcome));
            cache.flush();
        }
        let found = cache.load(&[keys[0], keys[19_999]]);
        assert!(cache.warning.is_none() && found[0].is_none() && found[1].is_some());
        assert!(std::fs::metadata(&path).unwrap().len() < 200_000);
    }

    #[test]
    fn a_run_at_full_effort_that_never_ends_leaves_its_early_entries() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Cache::open(&folder.path().join("cache"), &Optimizer::new(Effort::Full));
        let (mut running, keys) = (open(), (0..20u128).map(u128::to_le_bytes).collect::<Vec<Key>>());
        keys.iter().for_each(|&key| running.store(key, &Outcome::default()));
        assert_eq!(open().load(&keys).iter().flatten().count(), 16);
    }

    #[test]
    fn a_false_entry_is_not_confirmed() {
        let optimizer = Optimizer::new(Effort::Fast);
        let [zeros, signs] =
            ["(zext 64 (zext 32 x:8))", "(sext 64 (sext 32 x:8))"].map(|text| text.parse::<Fragment>().unwrap());
        let entry = || Entry::new(&optimizer.search(&zeros));
        assert!(entry().confirm(&optimizer, &zeros).unwrap().improvement.is_some());
        assert!(entry().confirm(&optimizer, &signs).is_none());
    }
}

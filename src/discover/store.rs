//! Keeps the result of each step of a run in a file, so that a run which was killed resumes where it was.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn open(output: &Path) -> Result<Store> {
        let folder = output.join("work");
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Store { folder })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn cache_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.sqlite"))
    }

    /// Keeps a module that was compiled for this run, and returns its file.
    pub fn keep(&self, bitcode: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(format!("module-{}.bc", &blake3::hash(bitcode).to_hex()[..32]));
        self.save(&path, bitcode).map(|()| path)
    }

    fn save(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let save = || -> Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(bytes)?;
            Ok(file.persist(path).map(drop)?)
        };
        save().with_context(|| format!("cannot write {}", path.display()))
    }

    /// What `step` gave for `key` before, or else what it gives now. `key` holds all that it depends on.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &self,
        step: &str,
        key: &impl Serialize,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let hash = blake3::hash(&serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), key))?);
        let path = self.folder.join(format!("{step}-{}.json", &hash.to_hex()[..32]));
        if let Some(known) = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(known);
        }
        let result = compute()?;
        self.save(&path, &serde_json::to_vec(&result)?)?;
        Ok(result)
    }
}

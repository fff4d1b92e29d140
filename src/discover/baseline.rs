//! The findings of an earlier run.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::findings::{FORMAT_VERSION, Findings};
use super::generalize::Coverage;
use super::minimize::Win;

#[derive(Deserialize)]
struct Known {
    id: String,
    rule: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Baseline {
    format_version: u32,
    findings: Vec<Known>,
    #[serde(default)]
    examples: Vec<Known>,
}

impl Baseline {
    pub fn read(folder: &Path) -> Result<Baseline> {
        let path = folder.join("findings.json");
        let read = || {
            let known: Baseline = serde_json::from_str(std::fs::read_to_string(&path)?.trim_start_matches('\u{feff}'))?;
            let version = known.format_version;
            ensure!(version <= FORMAT_VERSION, "it is from a newer uncast, in format version {version}");
            Ok(known)
        };
        read().with_context(|| format!("cannot read the baseline {}", path.display()))
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.findings.iter().chain(&self.examples).map(|known| &*known.id)
    }

    /// Leaves what is new. Another run may spell a rule in another way, so a finding is also known if an earlier rule
    /// covers its example.
    pub fn remove_from(&self, all: &mut Findings) {
        let rules: Vec<Coverage> = self.findings.iter().filter_map(|it| Coverage::of(it.rule.as_ref()?)).collect();
        let is_new = |id: &str, win: &Option<Win>| {
            self.ids().all(|known| known != id) && !win.iter().any(|win| rules.iter().any(|rule| rule.covers(win)))
        };
        all.findings.retain(|it| is_new(&it.id, &it.example.win));
        all.examples.retain(|it| is_new(&it.id, &it.example.win));
    }
}

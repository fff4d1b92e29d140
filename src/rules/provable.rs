//! What rules and idioms have in common for `uncast prove`.

use std::path::{Path, PathBuf};

use super::idiom_proof::IdiomClaim;
use super::{Certificate, Failure, Rule, RuleError, Rules, prove_rule, replay};

pub trait Provable: Sync {
    /// Its kind and its name, for messages.
    fn title(&self) -> String;
    /// Where a file about it lies, within a folder of such files.
    fn file(&self, extension: &str) -> PathBuf;
    /// An error that points at it.
    fn error(&self, message: String, note: Option<String>) -> RuleError;
    /// `None` for an idiom.
    fn as_rule(&self) -> Option<&Rule>;
    fn prove(&self, patient: bool) -> Result<Certificate, Failure>;
    /// Whether the certificate is about this very text, and its query is the one that the text gives.
    fn is_certified_by(&self, certificate: &Certificate) -> bool;
    /// Solves the queries of its current certificate again.
    fn replay(&self, certificate: &Certificate) -> Result<(), Failure>;
    /// Those queries as a script for any solver, which must answer `unsat` to every `check-sat`.
    fn script(&self, certificate: &Certificate) -> String;

    /// Its current certificate in this folder.
    fn stored(&self, proofs: &Path) -> Option<Certificate> {
        let text = std::fs::read_to_string(proofs.join(self.file("cert"))).ok()?;
        Certificate::parse(&text).filter(|certificate| self.is_certified_by(certificate))
    }
}

impl Rules {
    /// The rules, and then the idioms.
    pub(crate) fn provables(&self) -> Vec<Box<dyn Provable + '_>> {
        let mut all: Vec<Box<dyn Provable + '_>> = Vec::new();
        for rule in &self.0 {
            all.push(Box::new(rule.clone()));
        }
        for idiom in &self.1.idioms {
            all.push(Box::new(IdiomClaim { idiom, definitions: &self.1.definitions }));
        }
        all
    }
}

impl Provable for Rule {
    fn title(&self) -> String {
        format!("rule `{}`", self.name)
    }

    fn file(&self, extension: &str) -> PathBuf {
        format!("{}.{extension}", self.name).into()
    }

    fn error(&self, message: String, note: Option<String>) -> RuleError {
        Rule::error(self, message, note)
    }

    fn as_rule(&self) -> Option<&Rule> {
        Some(self)
    }

    fn prove(&self, patient: bool) -> Result<Certificate, Failure> {
        prove_rule(self, patient)
    }

    fn is_certified_by(&self, certificate: &Certificate) -> bool {
        certificate.is_current(self)
    }

    fn replay(&self, certificate: &Certificate) -> Result<(), Failure> {
        replay(self, certificate)
    }

    fn script(&self, certificate: &Certificate) -> String {
        certificate.script(self)
    }
}

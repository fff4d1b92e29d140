//! `uncast prove`

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use indicatif::ParallelProgressIterator;
use rayon::prelude::*;

use super::settings::{Threads, progress_bar};
use super::{Status, files};
use crate::Rules;
use crate::rules::{Certificate, Failure, Method, PROVED_WIDTH, Provable, Rule};

/// How long the second solver may take over one rule. It only has to refute nothing.
const CVC5_MILLISECONDS: u32 = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Solver {
    Z3,
    Cvc5,
}

/// Prove rules for all widths up to 128 and idioms for all integers, and write their certificates
#[derive(clap::Args)]
pub struct Prove {
    /// The rules to prove [default: the shipped rules]
    #[arg(value_name = "RULE_FILE")]
    files: Vec<PathBuf>,
    /// The folder of the certificates. Rules with a current one are not proved again
    #[arg(long, value_name = "DIR", default_value = "proofs")]
    proofs: PathBuf,
    /// Write nothing; replay every certificate
    #[arg(long)]
    check: bool,
    /// Write each certificate as a plain SMT-LIB script into this folder
    #[arg(long, value_name = "DIR", conflicts_with_all = ["check", "solver"])]
    emit_smt: Option<PathBuf>,
    /// Replay the certificates with this solver
    #[arg(long, value_enum)]
    solver: Option<Solver>,
    /// Give the solver minutes instead of seconds, also on rules so far proved for small widths only
    #[arg(long)]
    patient: bool,
    #[command(flatten)]
    threads: Threads,
}

enum Standing {
    Proved(Certificate),
    /// The second solver neither confirmed nor refuted it.
    Unconfirmed(Certificate),
    Failed(Failure),
    NoCertificate,
}

impl Prove {
    pub fn run(self) -> Result<Status> {
        let mut rules = if self.files.is_empty() { Rules::shipped() } else { Rules::default() };
        for path in &self.files {
            rules.add(&path.to_string_lossy(), &files::read_text(path)?)?;
        }
        let (rules, mut names) = (rules.provables(), std::collections::HashSet::new());
        if let Some(rule) = rules.iter().find(|rule| !names.insert(rule.file("cert"))) {
            bail!(
                rule.error(format!("another file has {} too, and they would share a certificate", rule.title()), None)
            );
        }
        self.emit_smt.as_deref().map_or(Ok(()), files::make_folder)?;
        let bar = progress_bar("rules", rules.len());
        let settle = || {
            rules
                .par_iter()
                .with_max_len(1)
                .map(|rule| self.settle(&**rule))
                .progress_with(bar)
                .collect::<Result<Vec<_>>>()
        };
        let standings = self.threads.pool()?.install(settle)?;
        self.summarize(&rules, &standings)
    }

    fn settle(&self, rule: &dyn Provable) -> Result<Standing> {
        let stored = rule.stored(&self.proofs);
        if self.check || self.solver.is_some() {
            let Some(certificate) = stored else { return Ok(Standing::NoCertificate) };
            return match self.solver {
                Some(Solver::Cvc5) => cvc5(rule, certificate),
                _ => Ok(rule.replay(&certificate).map_or_else(Standing::Failed, |()| Standing::Proved(certificate))),
            };
        }
        let is_final = |certificate: &Certificate| rule.as_rule().is_none_or(|rule| certificate.is_complete(rule));
        let certificate = match stored.filter(|certificate| !self.patient || is_final(certificate)) {
            Some(certificate) => certificate,
            None => match rule.prove(self.patient) {
                Ok(certificate) => {
                    write_into(&self.proofs, &rule.file("cert"), &certificate.to_string())?;
                    certificate
                }
                Err(failure) => return Ok(Standing::Failed(failure)),
            },
        };
        if let Some(folder) = &self.emit_smt {
            write_into(folder, &rule.file("smt2"), &rule.script(&certificate))?;
        }
        Ok(Standing::Proved(certificate))
    }

    fn summarize(&self, rules: &[Box<dyn Provable + '_>], standings: &[Standing]) -> Result<Status> {
        let (mut status, mut is_bad_input, mut text) = (Status::Done, false, String::new());
        let (mut whole, mut unconfirmed, mut in_all_formats, mut proved_idioms) = (0, 0, 0, 0);
        let about_floats = rules.iter().filter(|rule| rule.as_rule().is_some_and(Rule::has_floats)).count();
        let idioms = rules.iter().filter(|rule| rule.as_rule().is_none()).count();
        for (rule, standing) in rules.iter().zip(standings) {
            let error = match standing {
                Standing::Proved(certificate) | Standing::Unconfirmed(certificate) => {
                    unconfirmed += usize::from(matches!(standing, Standing::Unconfirmed(_)));
                    let Some(rule) = rule.as_rule() else {
                        proved_idioms += 1;
                        continue;
                    };
                    // The shipped rules serve only the optimizer, which proves each change with its poison.
                    if !self.files.is_empty()
                        && let Some(instance) = rule.poison_counterexample()
                    {
                        text += &format!("{}: holds for values, but not under poison: {instance}\n", rule.name);
                    }
                    match (certificate.is_complete(rule), rule.has_floats()) {
                        (true, false) => whole += 1,
                        (true, true) if certificate.method == Method::Lemmas => {
                            text += &format!("{}: follows from the prover's lemma on rounding twice\n", rule.name)
                        }
                        (true, true) => in_all_formats += 1,
                        (false, false) => {
                            text += &format!("{}: proved for widths up to {}\n", rule.name, certificate.cap)
                        }
                        (false, true) => {
                            text += &format!("{}: proved for {}\n", rule.name, certificate.covered.join(", "))
                        }
                    }
                    continue;
                }
                Standing::Failed(failure) => {
                    is_bad_input |= *failure == Failure::NeverApplies;
                    status = status.max(if matches!(failure, Failure::Refuted(_)) {
                        Status::Refuted
                    } else {
                        Status::Unknown
                    });
                    failure.error(&**rule)
                }
                Standing::NoCertificate => {
                    status = status.max(Status::Unknown);
                    let note = format!("`uncast prove` writes one into {}", self.proofs.display());
                    rule.error(format!("{} has no current certificate", rule.title()), Some(note))
                }
            };
            files::say(format_args!("error: {error}\n"));
        }
        if self.solver == Some(Solver::Cvc5) {
            text += &format!("cvc5 ran out of time on {unconfirmed} rules\n");
        }
        if about_floats > 0 {
            let others = about_floats - in_all_formats;
            text += &format!("{in_all_formats} rules about floats are proved for all formats, and {others} are not\n");
        }
        if idioms > 0 {
            let others = idioms - proved_idioms;
            text += &format!("{proved_idioms} idioms are proved for all integers, and {others} are not\n");
        }
        if idioms == 0 || idioms < rules.len() {
            let others = rules.len() - idioms - about_floats - whole;
            text += &format!("{whole} rules are proved for all widths up to {PROVED_WIDTH}, and {others} are not\n");
        }
        files::print(text)?;
        if is_bad_input && status != Status::Refuted {
            bail!("some rule can never apply");
        }
        Ok(status)
    }
}

/// Makes the folders that the file needs.
fn write_into(folder: &Path, file: &Path, text: &str) -> Result<()> {
    let path = folder.join(file);
    files::make_folder(path.parent().unwrap_or(folder))?;
    files::write(&path, text.as_bytes())
}

fn cvc5(rule: &dyn Provable, certificate: Certificate) -> Result<Standing> {
    let (script, file) = (rule.script(&certificate), tempfile::Builder::new().suffix(".smt2").tempfile()?);
    std::fs::write(&file, &script)?;
    let mut command = Command::new("cvc5");
    // Without this option cvc5 takes no `half`.
    command.args(rule.as_rule().is_some_and(Rule::has_floats).then_some("--fp-exp"));
    command.arg(format!("--tlimit={CVC5_MILLISECONDS}")).arg(file.path()).stdin(Stdio::null());
    let output = command.output().context("cannot run cvc5; on Debian, install the package cvc5")?;
    let answers = String::from_utf8_lossy(&output.stdout);
    if let Some(error) = answers.lines().find(|line| line.starts_with("(error")) {
        bail!("cvc5 cannot read the certificate of {}: {error}", rule.title());
    }
    Ok(if answers.lines().any(|line| line == "sat") {
        Standing::Failed(Failure::Refuted("cvc5 finds the certificate's query satisfiable".into()))
    } else if answers.lines().filter(|&line| line == "unsat").count() == script.matches("(check-sat)").count() {
        Standing::Proved(certificate)
    } else {
        Standing::Unconfirmed(certificate)
    })
}

//! `uncast enumerate`

use std::path::PathBuf;

use anyhow::Result;

use super::progress::Progress;
use super::settings::Threads;
use super::{Status, files};
use crate::discover::Tools;
use crate::enumerate::{enumerate, lacking};
use crate::{Op, Rules};

/// Derive rules from a grammar, with no corpus
#[derive(clap::Args)]
pub struct Enumerate {
    /// Where to write the rules
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// The operators, with commas between them
    #[arg(long, value_name = "OPS", value_delimiter = ',', value_parser = operator, default_value = "zext,sext,trunc,and,or,xor,eq,ne,ult,ule,slt,sle")]
    ops: Vec<Op>,
    /// The most operators on one side of a rule. Each one more takes a hundred times as long
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=3))]
    size: u8,
    /// Keep what the shipped rules derive, too
    #[arg(long)]
    from_scratch: bool,
    /// The compiler to ask which of the rules it lacks
    #[arg(long, value_name = "PATH", default_value = concat!("opt-", env!("UNCAST_LLVM_VERSION")))]
    opt: PathBuf,
    #[command(flatten)]
    threads: Threads,
}

fn operator(name: &str) -> Result<Op, String> {
    let is_usable = |op: &Op| !matches!(op, Op::Freeze | Op::Bswap);
    let names =
        || Op::on_integers().iter().filter(|op| is_usable(op)).map(|op| op.name()).collect::<Vec<_>>().join(", ");
    Op::spelled(name.trim()).map(|(op, _)| op).filter(is_usable).ok_or_else(|| format!("expected one of {}", names()))
}

impl Enumerate {
    pub fn run(mut self) -> Result<Status> {
        self.ops.sort();
        self.ops.dedup();
        let known = if self.from_scratch { Rules::default() } else { Rules::shipped() };
        let progress = Progress::start();
        let bar = |unit: String, count| progress.bar(&unit, count);
        let rules = self.threads.pool()?.install(|| enumerate(&self.ops, self.size.into(), &known.0, &bar));
        let mut text = String::from("; Derived by `uncast enumerate`, and proved for all widths up to 128.\n\n");
        // The rules are worth having without their marks.
        let marks = Tools::new(&self.opt).and_then(|tools| lacking(&rules, &tools));
        let marks = marks.inspect_err(|cause| files::say(format_args!("warning: no rule is marked: {cause:#}"))).ok();
        for (at, rule) in rules.iter().enumerate() {
            let mark = if marks.as_ref().is_some_and(|marks| marks[at]) { " ; LLVM lacks this" } else { "" };
            text += &format!("(derived-{} {}){mark}\n", rule.id(), rule.text);
        }
        files::write(&self.output, text.as_bytes())?;
        let lacked = marks.map(|marks| format!(", of which LLVM lacks {}", marks.iter().filter(|&&it| it).count()));
        files::say(format_args!("{} rules{}", rules.len(), lacked.unwrap_or_default()));
        Ok(Status::Done)
    }
}

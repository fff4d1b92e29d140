//! `uncast verify`

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{Status, files};
use crate::llvm::Function;
use crate::verify::{STACK_BYTES, Verdict, verify};

/// Check that @tgt refines @src, and each @tgt_NAME its @src_NAME
#[derive(clap::Args)]
pub struct Verify {
    /// LLVM IR as text or bitcode; `-` for standard input
    file: PathBuf,
}

impl Verify {
    pub fn run(self) -> Result<Status> {
        let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| self.check_all())?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn check_all(self) -> Result<Status> {
        let module = files::read_module(&self.file)?;
        let (functions, file) = (module.functions(), self.file.display());
        let mut pairs = Vec::new();
        for &function in &functions {
            let name = function.0.name();
            let Some((own, other)) =
                [("src", "tgt"), ("tgt", "src")].into_iter().find(|(own, _)| name.starts_with(own))
            else {
                continue;
            };
            let wanted = name.replacen(own, other, 1);
            let Some(&partner) = functions.iter().find(|partner| partner.0.name() == wanted) else {
                bail!("{file} defines @{name} but no @{wanted}");
            };
            if function.signature() != partner.signature() {
                bail!("{file}: @{name} and @{wanted} have different signatures");
            }
            pairs.extend((own == "src").then_some((function, partner)));
        }
        if pairs.is_empty() {
            bail!("{file} defines no @src and @tgt");
        }
        pairs.into_iter().try_fold(Status::Done, |worst, (source, target)| Ok(worst.max(check(source, target)?)))
    }
}

fn check(source: Function, target: Function) -> Result<Status> {
    let (src, tgt) = (source.0.reference(), target.0.reference());
    let (status, text) = match verify(source, target) {
        Verdict::Valid { is_vacuous } => {
            if is_vacuous {
                files::say(format_args!(
                    "warning: {src} has undefined behaviour on every input, so anything refines it; \
                     check that its `assume`s can hold"
                ));
            }
            (Status::Done, format!("valid: {tgt} refines {src}\n"))
        }
        Verdict::Unknown(reason) => (Status::Unknown, format!("unknown: whether {tgt} refines {src}: {reason}\n")),
        Verdict::Invalid(details) => (Status::Refuted, format!("invalid: {tgt} does not refine {src}: {details}")),
    };
    files::print(text).map(|()| status)
}

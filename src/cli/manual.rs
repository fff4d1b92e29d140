//! `uncast manual`, which `make install` runs.

use std::path::PathBuf;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Command, Status, files};

/// Write the man pages and the shell completions
#[derive(clap::Args)]
pub struct Manual {
    /// A folder such as /usr/local/share
    #[arg(value_name = "DIR")]
    share: PathBuf,
}

impl Manual {
    pub fn run(self) -> Result<Status> {
        let pages = self.share.join("man/man1");
        files::make_folder(&pages)?;
        clap_mangen::generate_to(Command::command(), pages)?;
        for (shell, folder, name) in [
            (Shell::Bash, "bash-completion/completions", "uncast"),
            (Shell::Fish, "fish/vendor_completions.d", "uncast.fish"),
            (Shell::Zsh, "zsh/site-functions", "_uncast"),
        ] {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "uncast", &mut script);
            files::make_folder(&self.share.join(folder))?;
            files::write(&self.share.join(folder).join(name), &script)?;
        }
        Ok(Status::Done)
    }
}

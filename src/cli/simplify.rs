#[derive(clap::Args)]
pub struct Simplify {}
impl Simplify { pub fn run(self) -> anyhow::Result<super::Status> { todo!() } }

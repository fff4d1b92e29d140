//! Runs each `console` block of the manual: a line after `$ ` is a command, and the lines below it must be
//! in its output, in order. `…` stands for any text. Each command must succeed, so one that is meant to fail ends
//! in `|| echo "exit status $?"`.

use std::path::Path;

use crate::support::{ROOT, Scratch};

#[test]
fn the_manual_shows_what_the_commands_do() {
    let pages = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut count = 0;
    for page in pages.chain([Path::new(ROOT).join("README.md")]) {
        let (scratch, text) = (Scratch::new(), std::fs::read_to_string(&page).unwrap());
        let blocks = text.split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap());
        for step in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let finished = scratch.run(&format!("exec 2>&1; {command}"));
            let mut rest = &*finished.out;
            assert_eq!(finished.status, Some(0), "{}: {command}\n{rest}", page.display());
            for part in shown.split(['\n', '…']).map(str::trim) {
                rest = rest
                    .split_once(part)
                    .unwrap_or_else(|| panic!("{}: {command}\nlacks `{part}`:\n{}", page.display(), finished.out))
                    .1;
            }
            count += 1;
        }
    }
    assert!(count > 15);
}

#[test]
fn man_pages_and_completions_are_written() {
    let scratch = Scratch::new();
    scratch.ends(
        "uncast manual share; source share/bash-completion/completions/uncast; complete -p uncast",
        0,
        "_uncast",
    );
    assert!(scratch.read("share/man/man1/uncast-opt.1").contains("\\-\\-effort"));
}

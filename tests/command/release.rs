//! What scripts and files that were made for uncast 0.1.0 rely on. `tests/formats` holds what that release wrote.

use serde_json::Value;

use crate::support::Scratch;

#[test]
fn every_flag_is_still_there() {
    let scratch = Scratch::new();
    for line in scratch.read("tests/formats/flags-1.txt").lines() {
        let mut words = line.split(' ');
        let help = scratch.ok(&format!("uncast {} --help", words.next().unwrap())).out;
        let options = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let offered: Vec<&str> = options.flat_map(|line| line.split([' ', ',']).take(3)).collect();
        assert_eq!(words.filter(|flag| !offered.contains(flag)).collect::<Vec<_>>(), [""; 0], "{line}");
    }
}

/// Every field of `old` must be in `new`, with the same kind of value.
fn assert_has_fields(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Null => {}
        Value::Array(items) if !items.is_empty() => assert_has_fields(&items[0], &new[0], path),
        Value::Object(fields) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                assert_has_fields(value, new.get(name).unwrap_or_else(|| panic!("{path} is gone")), &path);
            }
        }
        _ => assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{path}"),
    }
}

#[test]
fn a_report_keeps_its_fields() {
    let scratch = Scratch::new();
    scratch.ok("uncast opt examples/brightness.ll --report report.json");
    let [old, new] = ["tests/formats/report-1.json", "report.json"].map(|file| scratch.json(file));
    assert_has_fields(&old, &new, "report");
    for field in ["format_version", "casts", "instructions"] {
        assert_eq!(old[field], new[field]);
    }
}

#[test]
fn old_shards_give_the_old_finding_with_its_fields() {
    let scratch = Scratch::new();
    let old = scratch.json("tests/formats/findings-1/findings.json");
    for kind in ["harvest", "wins"] {
        scratch.ok(&format!("uncast discover tests/formats/shard-1.{kind} -o {kind}"));
        let new = scratch.json(&format!("{kind}/findings.json"));
        assert_has_fields(&old, &new, "findings");
        for field in ["id", "rule", "status", "sites", "programs"] {
            assert_eq!(old["findings"][0][field], new["findings"][0][field], "{field}, from the {kind}");
        }
    }
}

#[test]
fn certificates_and_shards_survive_an_editor() {
    let scratch = Scratch::new();
    let edit = |from: &str, to: &str| _ = scratch.write(to, scratch.read(from).replace('\n', " \r\n") + "\r\n  \r\n");
    scratch.ok("cp -r tests/formats/proofs-1 proofs");
    edit("proofs/sign.cert", "proofs/sign.cert");
    scratch.ends("uncast prove tests/formats/rules-1.rules --check", 0, "and 0 are not");
    edit("tests/formats/shard-1.harvest", "SHARD.HARVEST");
    scratch.ok("uncast discover SHARD.HARVEST -o out --harvest-shard 1/1");
    assert_eq!(scratch.read("out/shards/1-of-1.harvest").lines().count(), 3);
}

/// `cargo install --git` refuses a repository in which more than one package has a program.
#[test]
fn no_example_has_a_manifest() {
    assert_eq!(Scratch::new().ok("find -L examples tests -name Cargo.toml").out, "");
}

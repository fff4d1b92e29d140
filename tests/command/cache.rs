//! The cache and the number of threads never change the output.

use crate::support::Scratch;

const RUN: &str = "uncast opt tests/ir/casts.ll --effort full";

#[test]
fn output_is_the_same_for_any_threads_and_cache() {
    let scratch = Scratch::new();
    let plain = scratch.ok(&format!("{RUN} -j1"));
    for flags in ["-j4", "--cache cache -j3", "--cache cache -j1"] {
        let run = scratch.ok(&format!("{RUN} {flags}"));
        assert_eq!((run.out, run.err), (plain.out.clone(), plain.err.clone()));
    }
}

#[test]
fn entries_are_used_only_with_the_settings_that_made_them() {
    let scratch = Scratch::new();
    let run = "uncast opt tests/ir/casts.ll --only-function mask --no-closer-look --cache cache";
    scratch.ends(&format!("{run} --without-rule zext-trunc"), 0, " 0 proved");
    scratch.ends(run, 0, " 1 proved");
    rusqlite::Connection::open(scratch.path("cache"))
        .unwrap()
        .execute("UPDATE outcomes SET entry = '[null,0,0]'", [])
        .unwrap();
    scratch.ends(run, 0, " 0 proved");
}

/// A key hashes the version and the rules, so the old entries are kept and not used.
#[test]
fn a_cache_of_format_version_1_opens_and_loses_nothing() {
    let scratch = Scratch::new();
    let rows = || {
        let cache = rusqlite::Connection::open(scratch.path("old")).unwrap();
        let mut query = cache.prepare("SELECT entry FROM outcomes ORDER BY rowid").unwrap();
        query.query_map([], |row| row.get(0)).unwrap().collect::<Result<Vec<String>, _>>().unwrap()
    };
    scratch.ok("cp tests/formats/cache-1.sqlite old");
    let (before, plain) = (rows(), scratch.ok("uncast opt examples/brightness.ll"));
    let cached = scratch.ok("uncast opt examples/brightness.ll --cache old");
    assert_eq!((cached.out, cached.err), (plain.out, plain.err));
    assert!(!before.is_empty() && rows().starts_with(&before) && rows().len() > before.len());
}

#[test]
fn a_tampered_rewrite_is_searched_again() {
    let scratch = Scratch::new();
    let expected = scratch.ok(&format!("{RUN} --cache cache")).out;
    let tamper = "UPDATE outcomes SET entry = replace(entry, '\"zext\"', '\"sext\"') WHERE entry LIKE '%zext%'";
    assert!(rusqlite::Connection::open(scratch.path("cache")).unwrap().execute(tamper, []).unwrap() > 0);
    assert_eq!(scratch.ok(&format!("{RUN} --cache cache")).out, expected);
}

#[test]
fn processes_share_a_cache() {
    let scratch = Scratch::new();
    let script =
        format!("for n in 1 2 3 4; do {RUN} -q --cache cache -o $n.ll & done; wait; cmp 1.ll 2.ll; cmp 3.ll 4.ll");
    assert_eq!(scratch.ok(&script).err, "");
}

#[test]
fn a_killed_writer_loses_no_earlier_entry() {
    let scratch = Scratch::new();
    let count = || {
        rusqlite::Connection::open(scratch.path("cache")).unwrap().query_row(
            "SELECT count(*) FROM outcomes",
            [],
            |row| row.get::<_, i64>(0),
        )
    };
    scratch.ok(&format!("{RUN} --cache cache"));
    let before = count().unwrap();
    let writer = "import os, sqlite3\nc = sqlite3.connect('cache')\nc.execute('PRAGMA cache_size = 1')\nc.execute('DELETE FROM outcomes')\n\
                  c.execute('INSERT INTO outcomes VALUES (0, zeroblob(900000))')\nos.kill(os.getpid(), 9)";
    scratch.write("writer.py", writer).ok("python3 writer.py || test -s cache-journal");
    assert_eq!(scratch.ok(&format!("{RUN} -q --cache cache")).err, "");
    assert_eq!(count().unwrap(), before);
}

#[test]
fn a_cache_that_cannot_be_used_costs_a_warning() {
    let scratch = Scratch::new();
    let expected = scratch.ok(RUN).out;
    let database = |name: &str, setup: &str| {
        rusqlite::Connection::open(scratch.path(name)).inspect(|it| it.execute_batch(setup).unwrap()).unwrap()
    };
    scratch
        .write("damaged", "precious ".repeat(200))
        .write("one-byte", "7")
        .ok("for name in locked read-only newer; do uncast opt examples/pair.ll --cache $name; done");
    let _others = [
        database("locked", "BEGIN EXCLUSIVE"),
        database("newer", "PRAGMA user_version = 99"),
        database("foreign", "CREATE TABLE notes (text)"),
    ];
    // A header with an unknown write version makes SQLite treat the file as read-only, for root too.
    scratch.ok("printf '\\003' | dd of=read-only bs=1 seek=18 conv=notrunc");
    for (name, cause) in [
        ("damaged", "not a database"),
        ("one-byte", "not a database"),
        ("examples", "not a database"),
        ("locked", "locked"),
        ("read-only", "readonly"),
        ("newer", "format version 99"),
        ("foreign", "another program"),
        ("no/folder", "unable to open"),
    ] {
        let run = scratch.ends(&format!("{RUN} --cache {name}"), 0, cause);
        assert!(run.out == expected && run.err.starts_with("warning: cannot"));
    }
    assert_eq!([scratch.read("damaged"), scratch.read("one-byte")], ["precious ".repeat(200), "7".into()]);
}

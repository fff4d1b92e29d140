// Builds tables and indexes, and prints the rows of queries of many kinds.
#include <stdio.h>

#include "sqlite3.h"

static const char *script =
    "CREATE TABLE item(id INTEGER PRIMARY KEY, kind INT, weight REAL, name TEXT, data BLOB);"
    "WITH RECURSIVE n(i, r) AS (SELECT 1, 17 UNION ALL SELECT i + 1, r * 48271 % 2147483647 FROM n WHERE i < 40000)"
    " INSERT INTO item SELECT i, r % 97 - 48, r / 1000.0, printf('%x-%c%d', r, char(97 + r % 26), i),"
    " zeroblob(r % 300) FROM n;"
    "CREATE INDEX by_kind ON item(kind, name DESC); CREATE UNIQUE INDEX by_name ON item(name COLLATE NOCASE); ANALYZE;"
    "SELECT kind, count(*), sum(id), avg(weight), max(name), total(length(data)) FROM item GROUP BY kind;"
    "UPDATE item SET kind = kind << (id % 50), name = upper(name) WHERE id % 3 = 0; DELETE FROM item WHERE id % 7 = 0;"
    "SELECT a.id, b.id FROM item a JOIN item b ON b.kind = a.kind AND b.id = a.id + 11 WHERE a.name LIKE '%A_1%';"
    "SELECT id, rank() OVER w, lag(kind) OVER w, sum(kind) OVER w FROM item WHERE id < 200"
    " WINDOW w AS (PARTITION BY id % 5 ORDER BY weight);"
    "SELECT date(id * 86400 * 3, 'unixepoch'), strftime('%j %W %s', id * 99991, 'unixepoch'), hex(name), quote(weight),"
    " CAST(name AS INTEGER), round(weight, 1), unicode(char(id)), instr(name, '-') FROM item WHERE id % 401 = 1;"
    "SELECT json_group_array(json_object('k', kind, 'n', name)) ->> '$[3].n', json(jsonb('[1,-2e3,\"\\u00e9\"]'))"
    " FROM item WHERE kind BETWEEN -3 AND 5 OR name GLOB '1*7';"
    "SELECT kind FROM item WHERE id < 500 EXCEPT SELECT kind FROM item WHERE id > 39900 ORDER BY 1 DESC;"
    "ALTER TABLE item RENAME COLUMN weight TO mass; VACUUM; PRAGMA integrity_check; PRAGMA page_count;";

static int print_row(void *unused, int count, char **values, char **names) {
  for (int at = 0; at < count; at++)
    printf("%s%c", values[at] ? values[at] : "null", at + 1 < count ? '|' : '\n');
  return 0;
}

int main(void) {
  sqlite3 *database;
  if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, script, print_row, 0, 0)) {
    fprintf(stderr, "%s\n", sqlite3_errmsg(database));
    return 1;
  }
}

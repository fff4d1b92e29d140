import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UNCAST = ROOT / "target/debug/uncast"
CORPUS = ROOT / "tests/corpus"

# Stands in for uncast. The first search shard kills the Ray worker that started it, and the first
# harvest shard ends as uncast does on SIGINT.
KILLER = """#!/bin/sh
case "$*" in *--search-shard*) if mkdir "{marker}" 2>/dev/null; then kill -9 $PPID; exit 0; fi ;; esac
case "$*" in *--harvest-shard*) if mkdir "{marker}-too" 2>/dev/null; then exit 130; fi ;; esac
exec "{uncast}" "$@"
"""


def test_a_run_with_a_killed_worker_and_an_interrupted_shard_gives_the_findings_of_a_plain_one(tmp_path):
    killer, marker = tmp_path / "killer", tmp_path / "killed"
    killer.write_text(KILLER.format(marker=marker, uncast=UNCAST))
    killer.chmod(0o755)
    subprocess.run([UNCAST, "discover", CORPUS, "-o", tmp_path / "plain"], check=True)
    driver = [sys.executable, ROOT / "scripts/uncast_ray.py", CORPUS, "--shards", "3", "--uncast", killer]
    subprocess.run([*driver, "-o", tmp_path / "ray"], check=True)
    expected = (tmp_path / "plain/findings.json").read_text()
    assert marker.exists()
    assert Path(f"{marker}-too").exists()
    assert '"status": "missed"' in expected
    assert (tmp_path / "ray/findings.json").read_text() == expected


def test_a_shard_that_fails_in_silence_stops_the_run(tmp_path):
    silent = tmp_path / "silent"
    silent.write_text('#!/bin/sh\ncase "$*" in *-shard*) exit 7 ;; esac\n')
    silent.chmod(0o755)
    driver = [sys.executable, ROOT / "scripts/uncast_ray.py", CORPUS, "--shards", "1", "--uncast", silent]
    done = subprocess.run([*driver, "-o", tmp_path / "ray"], capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "a shard ended with status 7" in done.stderr

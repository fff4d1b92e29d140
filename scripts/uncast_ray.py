"""Run `uncast discover` in shards on Ray: on this machine alone, or on a cluster.

On a cluster, every node must see the inputs, the output folder and the `uncast` command at the same paths.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

# A shard whose worker or process dies is run again so often. Its files appear whole or not at all.
RETRIES = 3
# uncast ends with this status, and no message, on SIGINT.
INTERRUPTED = 130


class KilledError(Exception):
    """The shard's process was interrupted or died of a signal, so another try may succeed."""


def run_shard(command: list[str], folder: str) -> str | None:
    """Return the error message, if uncast refused."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode < 0 or done.returncode == INTERRUPTED:
        raise KilledError(f"status {done.returncode}")
    if done.returncode == 0:
        return None
    return done.stderr.strip() or f"error: a shard ended with status {done.returncode}"


def start(address: str | None) -> None:
    """Ray reads these settings when it is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        # Despite its name, this makes Ray bind to loopback instead of searching for the machine's address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray
    from ray._private.node import Node

    # Even with the dashboard and usage reports off, Ray's API server asks cloud metadata services where it
    # runs. No setting stops that, and nothing here needs the server.
    with mock.patch.object(Node, "start_api_server"):
        if address is None:
            ray.init(address="local", include_dashboard=False, _node_ip_address="127.0.0.1")
        else:
            ray.init(address=address)


def run_step(command: list[str], step: str, extension: str, inputs: list[str], shards: int, output: Path) -> list[str]:
    """Run every shard of one step, and return the files that they wrote."""
    import ray

    task = ray.remote(run_shard).options(max_retries=RETRIES, retry_exceptions=[KilledError])
    parts = range(1, shards + 1)
    commands = ([*command, "-j1", f"--{step}-shard={part}/{shards}", "--", *inputs] for part in parts)
    pending = [task.remote(own, os.getcwd()) for own in commands]
    while pending:
        finished, pending = ray.wait(pending)
        try:
            error = ray.get(finished[0])
        except ray.exceptions.RayError as failure:
            error = f"error: a shard was stopped {RETRIES + 1} times: {failure}"
        if error is not None:
            print(error, file=sys.stderr)
            raise SystemExit(2)
        print(f"{step}: {shards - len(pending)} of {shards} shards", file=sys.stderr)
    return [str(output / "shards" / f"{part}-of-{shards}.{extension}") for part in parts]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", metavar="INPUT")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--address", help="of a Ray cluster (default: start Ray here, on 127.0.0.1)")
    parser.add_argument("--shards", type=int, help="(default: four for each core that Ray has)")
    parser.add_argument("--uncast", default="uncast", metavar="PATH")
    for name in ("opt", "clang", "baseline", "llvm-tests", "rules", "without-rule"):
        parser.add_argument(f"--{name}", action="append", default=[], help="as for `uncast discover`")
    parser.add_argument("--check-patches", action="store_true", help="as for `uncast discover`")
    options = parser.parse_args()
    if options.shards is not None and options.shards < 1:
        parser.error("--shards must be at least 1")
    return options


def main() -> int:
    options = arguments()

    def passed_on(*names: str) -> list[str]:
        return [f"--{name}={value}" for name in names for value in getattr(options, name.replace("-", "_"))]

    command = [options.uncast, "discover", f"--output={options.output}", *passed_on("clang", "rules", "without-rule")]
    try:
        subprocess.run([options.uncast, "--version"], stdout=subprocess.DEVNULL, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"error: cannot run {options.uncast}: {error}", file=sys.stderr)
        return 2
    start(options.address)
    import ray

    try:
        shards = options.shards or 4 * max(1, int(ray.cluster_resources().get("CPU", 1)))
        harvests = run_step(command, "harvest", "harvest", options.inputs, shards, options.output)
        wins = run_step(command, "search", "wins", harvests, shards, options.output)
    finally:
        ray.shutdown()
    last = [*passed_on("opt", "baseline", "llvm-tests"), *(["--check-patches"] if options.check_patches else [])]
    return subprocess.run([*command, *last, "--", *wins], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())

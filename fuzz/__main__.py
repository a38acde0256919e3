"""Run each harness under atheris. An input that fails is saved in fuzz/found/, and given as --replay runs again."""

import argparse
import importlib
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

FOUND = Path(__file__).with_name("found")
_SECONDS_OF_A_HANG = 20
_MOST_MEGABYTES = 2048


def fuzz(name, seconds, replay):
    import atheris

    # A module that was first imported during the run would not guide the fuzzer.
    with atheris.instrument_imports(include=["formatkit"]):
        import formatkit

        for module in pkgutil.walk_packages(formatkit.__path__, "formatkit."):
            if not module.name.startswith(("formatkit.__main__", "formatkit.cli")):
                importlib.import_module(module.name)
    from fuzz.harnesses import HARNESSES

    folder = Path(os.environ["FORMATKIT_CACHE_DIR"])
    (corpus := folder / name).mkdir()
    for number, seed in enumerate(HARNESSES[name].seeds(folder)):
        (corpus / str(number)).write_bytes(seed)
    flags = {
        "max_total_time": seconds,
        "timeout": _SECONDS_OF_A_HANG,
        "rss_limit_mb": _MOST_MEGABYTES,
        "artifact_prefix": FOUND / f"{name}-",
        "verbosity": 0,
        "print_final_stats": 1,
    }
    arguments = [sys.argv[0], replay or str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(arguments, lambda data: HARNESSES[name].run(folder, data))
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("names", metavar="HARNESS", nargs="*", help="by default, all")
    parser.add_argument("--seconds", type=int, default=60, help="for each")
    parser.add_argument("--replay", metavar="FILE", default="")
    parser.add_argument("--in-this-process", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.in_this_process:
        return fuzz(args.names[0], args.seconds, args.replay)
    from fuzz.harnesses import HARNESSES

    if unknown := set(args.names) - set(HARNESSES):
        parser.error(f"there is no harness {min(unknown)}; there are {', '.join(HARNESSES)}")
    FOUND.mkdir(exist_ok=True)
    failed = []
    # libFuzzer ends its process, so each harness gets its own.
    for name in args.names or HARNESSES:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "fuzz", name, f"--seconds={args.seconds}", f"--replay={args.replay}"]
            environment = os.environ | {"FORMATKIT_CACHE_DIR": folder, "FORMATKIT_CACHE_SIZE": "100000"}
            if subprocess.run([*command, "--in-this-process"], env=environment).returncode:
                failed.append(name)
    print(f"failed: {', '.join(failed)}; see {FOUND}" if failed else "nothing failed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())

"""Rerun every benchmark, or those that are named. Some need root, and the peers.

python -m benchmarks DATA_FOLDER [NAME ...]
"""

import argparse
import subprocess
import sys
from pathlib import Path


def main() -> None:
    files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    names = [file.stem for file in files if "\ndef main(" in file.read_text()]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    args = parser.parse_args()
    failed = []
    for name in args.names or names:
        print(f"\n## {name}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", args.data]):
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

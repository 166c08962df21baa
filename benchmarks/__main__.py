"""`python -m benchmarks [NAME ...]`: each stage beside its fastest peer. Run it on an otherwise idle machine."""

import sys
from importlib import import_module

PARTS = {
    "encoding": ["middling_encoding", "encoding", "wide_encoding", "small_study"],
    "shuffles": ["shuffle", "few_channels"],
    "states": ["states"],
    "probes": ["probes"],
    "maps": ["maps"],
    "scaling": ["startup", "scaling"],
    "features": ["features"],
    "gpu": ["gpu"],
    "transfers": ["transfers"],
}
HOMES = {name: module for module, names in PARTS.items() for name in names}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(HOMES):
        raise SystemExit(f"Unknown: {', '.join(unknown)}. The choices are: {', '.join(HOMES)}.")
    print("| Work | Unshallow | Peer | Peer's time over ours | Answers |\n| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or HOMES:
        getattr(import_module(f"benchmarks.{HOMES[name]}"), name)()
    print("\n\\* Extrapolated from a slice.")

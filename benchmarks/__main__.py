"""`python -m benchmarks [NAME ...]`: each stage beside its fastest peer. Run it on an otherwise idle machine."""

import sys
from importlib import import_module

HOMES = {
    "encoding": "encoding",
    "wide_encoding": "encoding",
    "scores": "encoding",
    "shuffle": "encoding",
    "joint": "encoding",
    "states": "model",
    "probes": "model",
    "maps": "model",
}
HOMES |= {"startup": "scaling", "scaling": "scaling", "gpu": "gpu"}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(HOMES):
        raise SystemExit(f"Unknown: {', '.join(unknown)}. The choices are: {', '.join(HOMES)}.")
    print("| Work | Unshallow | Peer | Peer's time over ours | Answers |\n| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or HOMES:
        getattr(import_module(f"benchmarks.{HOMES[name]}"), name)()
    print("\n\\* Extrapolated from a slice.")

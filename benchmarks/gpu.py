"""The GPU targets: encoding, the paper's shuffles, and extraction at Qwen2.5-14B's shape."""

from dataclasses import replace

import numpy as np
import torch
import transformers

from benchmarks.encoding import LAGS, PODCAST, WIDE_PODCAST, Peer, our_encoding, peer_encoding
from benchmarks.measure import isolated, report, require, require_r, stopwatch
from unshallow.language.forward import Network
from unshallow.language.windows import exact_windows, read_windows, strided_windows

CUDA_PEERS = [Peer("torch_cuda", 16384, 1), Peer("torch_cuda", 65536, 1), Peer("torch_cuda", 16384, 10)]


def gpu():
    if not torch.cuda.is_available():
        print("| GPU benchmarks: skipped, no CUDA device | | | | |")
        return
    for size in (PODCAST, WIDE_PODCAST):
        _encoding(size)
        _shuffles(size)
    _states()


def _encoding(size):
    """Beside himalaya's CUDA backend, which is timed on all targets. Four channels warm the card up."""
    few = replace(size, channels=4)
    apart = abs(our_encoding(few, "cuda").answer - our_encoding(few, "cpu").answer)
    ours = our_encoding(size, "cuda")
    torch.cuda.empty_cache()
    timed = [isolated(peer_encoding, size, peer, size.channels * len(LAGS)) for peer in CUDA_PEERS]
    peer = min(timed, key=lambda measured: measured.seconds)
    agreement = require(apart < 1e-4, f"r within {apart:.0e} of the CPU")
    report(f"GPU: encoding, {size}", ours, peer, f"{require_r(ours, peer)}; {agreement}")


def _shuffles(size):
    for precision, name in {"highest": "float32", "high": "TF32"}.items():
        torch.set_float32_matmul_precision(precision)
        report(f"GPU: 500 shuffles in {name}, {size}", our_encoding(size, "cuda", protocol="paper"))
    torch.set_float32_matmul_precision("highest")


def _states():
    shape = {
        "hidden_size": 5120,
        "intermediate_size": 13824,
        "num_hidden_layers": 48,
        "num_attention_heads": 40,
        "num_key_value_heads": 8,
    }
    with torch.device("cuda"):
        body = transformers.AutoModel.from_config(
            transformers.Qwen2Config(vocab_size=152064, **shape), dtype=torch.bfloat16
        )
    network, ids = (
        Network(body.eval(), 48, "random weights"),
        np.random.default_rng(0).integers(152064, size=160_001).tolist(),
    )
    with stopwatch() as measured:
        for start in range(1, len(ids), 1000):
            read_windows(network, strided_windows(ids, 50, start, start + 1000), [0, 6, 20, 30])
        read_windows(network, exact_windows(ids, 50, 1, 5492), [0, 6, 20, 30])
    report("GPU: states for a study, random weights of Qwen2.5-14B's shape", measured)

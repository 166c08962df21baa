"""The GPU targets: encoding, the paper's shuffles, and extraction at Qwen2.5-14B's shape."""

import numpy as np
import torch
import transformers

import unshallow as us
from benchmarks.encoding import WIDTHS, our_encoding, problem
from benchmarks.measure import report, require, stopwatch
from unshallow.language.forward import Network
from unshallow.language.windows import exact_windows, read_windows, strided_windows


def gpu():
    if not torch.cuda.is_available():
        print("| GPU benchmarks: skipped, no CUDA device | | | | |")
        return
    memory_gb = 0.75 * torch.cuda.get_device_properties().total_memory / 2**30
    for width in WIDTHS:
        onsets, [features], responses = problem(width, 4)
        cpu, cuda = (
            us.encode({"a": features}, responses, onsets=onsets, device=device).r for device in ("cpu", "cuda")
        )
        apart = float(np.abs(cpu - cuda).max())
        report(
            f"GPU: five levels, {width} dimensions",
            our_encoding(width, "cuda", memory_gb=memory_gb),
            agreement=require(apart < 1e-4, f"r within {apart:.0e} of the CPU"),
        )
        torch.set_float32_matmul_precision("high")
        report(
            f"GPU: the same with 500 shuffles in TF32, {width} dimensions",
            our_encoding(width, "cuda", memory_gb=memory_gb, protocol="paper"),
        )
        torch.set_float32_matmul_precision("highest")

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

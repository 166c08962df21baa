"""What an encoding at the defaults would ask of a GPU, counted on the tests' mock device. Nothing here is a time."""

import unshallow as us
from benchmarks.encoding import LAGS, LEVELS, problem
from tests.mock_gpu import MockGpu, pretend_cuda

CHANNELS = 64


def transfers():
    pretend_cuda(setattr, free_gib=78)
    onsets, features, responses = problem(768, CHANNELS, len(LEVELS))
    with MockGpu() as gpu:
        us.encode(dict(zip(LEVELS, features, strict=True)), responses, onsets=onsets, lags=LAGS, device="cuda")
    counts = f"{gpu.copies:,} copies, {gpu.waits:,} other waits, {gpu.products:,} products"
    sizes = f"{gpu.sent / 2**20:,.0f} MiB sent, of which {responses.nbytes / 2**20:,.0f} are the responses"
    print(f"| On a mock GPU, {CHANNELS} channels | {counts} | | | {sizes} |", flush=True)

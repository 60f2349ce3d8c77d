"""What the fuzz tests share. FUZZ=50 makes each of them try fifty times as many examples."""

import os

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

_SCALE = int(os.environ.get("FUZZ", 1))


def fuzz(examples, **strategies):
    # A seed does not shrink to a simpler one, and trying takes minutes.
    phases = [Phase.generate] if "random" in strategies else list(Phase)
    profile = settings(
        max_examples=examples * _SCALE, suppress_health_check=list(HealthCheck), phases=phases
    )
    return lambda test: profile(given(**strategies)(test))


# Far cheaper than drawing each byte through Hypothesis, and its seed still replays a failure.
randoms = st.randoms(use_true_random=True)


def soup(*pieces, most=8):
    """Text made mostly of a language's own pieces, which gets much further into its parser."""
    odd = ["\x00", "\n", "\t", "\N{NO-BREAK SPACE}", "\udc80", "²", "٣", "İ", "ß", "9" * 400]
    piece = st.sampled_from([*pieces, *pieces, *odd]) | st.sampled_from(pieces) | st.characters()
    return st.lists(piece, max_size=most).map("".join)


def mangle(random, data):
    """The same bytes with one kind of damage, such as disks, networks and copies do."""
    while True:
        start = random.randrange(len(data))
        size = random.choice([1, 1, 2, 8, 512, 4096])
        before, hit, after = data[:start], data[start : start + size], data[start + size :]
        elsewhere = random.randrange(len(data))
        damaged = random.choice(
            [
                before + bytes([hit[0] ^ 1 << random.randrange(8)]) + data[start + 1 :],
                before + random.randbytes(len(hit)) + after,
                before + bytes(len(hit)) + after,
                before + data[elsewhere : elsewhere + len(hit)].ljust(len(hit)) + after,
                before,
                before + after,
                before + hit + hit + after,
            ]
        )
        if damaged != data:
            return damaged


def split(random, data):
    cuts = sorted(random.randint(0, len(data)) for _ in range(random.choice([0, 1, 5, 40])))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]

"""MAD-GAN's inversion of a whole batch against one window at a time."""

import torch
from common import show, telemetry, timed

import offbeat

detector = offbeat.create("mad-gan", steps=100).fit(telemetry(2000, 8))
windows = torch.from_numpy(telemetry(512 * detector.config.window, 8, seed=1)).float().view(512, -1, 8)
detector.network.invert(windows)
_, batched = timed(detector.network.invert, windows)
_, singly = timed(lambda: [detector.network.invert(window[None]) for window in windows])
show([{"windows": len(windows), "batched s": batched, "one at a time s": singly, "ratio": singly / batched}])

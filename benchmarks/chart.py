"""Draws docs/speed.svg from the README's table."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\| (.+?) \| (.+?) \| \**([\d.]+)x\** \|$", re.MULTILINE)

if __name__ == "__main__":
    jobs, peers, ratios = zip(*ROW.findall((ROOT / "README.md").read_text())[::-1], strict=True)
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "mapside"}
    figure = Figure((8.5, 0.3 * len(jobs) + 0.6), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(jobs, list(map(float, ratios)), color="#0072b2")
    labels = [f"{ratio}x {peer}" for ratio, peer in zip(ratios, peers, strict=True)]
    axes.bar_label(bars, labels, padding=4)
    axes.axvline(1, color="#e69f00")
    axes.set(xlabel="Times as fast as the peer", xlim=(0, 1.45 * max(map(float, ratios))))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "speed.svg", metadata={"Date": None, "Creator": None})

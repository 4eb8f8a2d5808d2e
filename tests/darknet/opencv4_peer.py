"""Run by another Python, which has OpenCV 4: CFG WEIGHTS FOLDER. Saves the heads and the last convolution."""

import re
import sys
from pathlib import Path

import cv2
import numpy as np

cfg, weights, folder = map(Path, sys.argv[1:])
# OpenCV takes `thresh` for the lowest score to report.
text = re.sub(r"(?m)^(\[(yolo|region)\])", r"\1\nthresh=0", re.sub(r"(?m)^thresh\s*=.*", "", cfg.read_text()))
net = cv2.dnn.readNetFromDarknet(np.frombuffer(text.encode(), np.uint8), np.fromfile(weights, np.uint8))
net.setInput(np.load(folder / "input.npy"))
last = [name for name in net.getLayerNames() if name.startswith("conv")][-1]
*heads, convolution = net.forward([*net.getUnconnectedOutLayersNames(), last])
np.savez(folder / "outputs.npz", heads=np.concatenate(sorted(heads, key=len, reverse=True)), convolution=convolution)

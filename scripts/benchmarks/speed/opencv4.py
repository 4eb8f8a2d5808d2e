"""Run by a Python that has OpenCV 4: CFG WEIGHTS PHOTOS SIDE THREADS. Each line of input starts a pass over them."""

import sys

import cv2
import numpy as np

cfg, weights, archive, side, threads = sys.argv[1:]
cv2.setNumThreads(int(threads))
model = cv2.dnn.DetectionModel(weights, cfg)
model.setInputParams(1 / 255, (int(side), int(side)))
photos = list(np.load(archive).values())
for _ in sys.stdin:
    print(sum(len(model.detect(photo, 0.25, 0.45)[0]) for photo in photos), flush=True)

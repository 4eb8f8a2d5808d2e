"""Running trained networks fast: fused layers, lower precision, and CUDA graphs."""

from yolo9000.engine.precision import choose_arithmetic
from yolo9000.engine.runner import Engine

__all__ = ["Engine", "choose_arithmetic"]

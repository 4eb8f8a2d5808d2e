"""Detectors as ONNX files, which run without PyTorch or this package."""

from importlib.util import find_spec

from yolo9000.errors import InputError

if _missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if not find_spec(name)]:
    raise InputError(f"ONNX files need {', '.join(_missing)}: install the extra with pip install 'yolo9000[export]'")

from yolo9000.export.onnx.running import OnnxModel
from yolo9000.export.onnx.writing import export_onnx

__all__ = ["OnnxModel", "export_onnx"]

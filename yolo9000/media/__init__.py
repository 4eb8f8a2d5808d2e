"""Pixels in: pictures, arrays, videos and cameras. Nothing here imports torch."""

"""`python -m yolo9000`, which is also how torchrun starts each rank."""

import sys

from yolo9000.cli import main

if __name__ == "__main__":  # Spawned loader workers import this module too.
    sys.exit(main())

"""Loading models in a process that has 2 GB and a minute for them all."""

from ..capped import printed_by

LOAD_EACH = """
import yolo9000
for path in sys.argv[1:]:
    try:
        print(yolo9000.load(path, device="cpu"))
    except yolo9000.InputError as error:
        print(error)
"""


def refusals(paths):
    """Why each model does not load."""
    return printed_by(LOAD_EACH, paths, mib=2048, seconds=60)

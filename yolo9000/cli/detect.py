"""`yolo9000 detect`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

import tyro

from yolo9000.cli.job import Job, JobOptions, note
from yolo9000.errors import InputError
from yolo9000.inference.classes import ClassList
from yolo9000.inference.options import DetectOptions
from yolo9000.results.saving import OutputNames
from yolo9000.results.writers import AnnotatedWriter


@dataclass(frozen=True, kw_only=True)
class Command(DetectOptions, JobOptions):
    """Find and name the objects in pictures, videos or a camera's view."""

    under: Annotated[str | None, tyro.conf.arg(metavar="LIST")] = None
    """Keep only objects that are kinds of these nodes, given as for --classes: animal,vehicle."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """Save the annotated pictures and videos in this folder."""
    crops: tyro.conf.FlagCreatePairsOff[bool] = False
    """Also save each object, cut out, in the folder crops under --out."""
    overwrite: tyro.conf.FlagCreatePairsOff[bool] = False
    """Replace files that are already under --out, instead of numbering the new ones. Inputs are never replaced."""

    def run(self) -> int:
        if self.crops and not self.out:
            raise InputError("--crops needs a folder to save them in; add --out DIR")
        job = Job(self, [self.classes, self.under], self.out)
        names = OutputNames(job.inputs, overwrite=not self.skip) if self.overwrite else OutputNames()
        writer = AnnotatedWriter(self.out, names, self.crops) if self.out else None
        if job.has_work:
            self._detect(job, writer)
        return job.finish()

    def _detect(self, job: Job, writer: AnnotatedWriter | None) -> None:
        model = job.load()
        results = model.stream(job.frames, **{field.name: getattr(self, field.name) for field in fields(DetectOptions)})
        if self.under:
            tops = [model.tree.ids[node] for node in ClassList.parse(model.tree, self.under).nodes]
            results = (found.under(*tops) for found in results)
        job.run(results, writer, advice="" if self.json or writer else "add --out DIR to save annotated pictures")
        if writer and writer.names.renamed:
            note(f"some names in {writer.folder} were taken, so those outputs are numbered; see --overwrite")

"""The hierarchical softmax in vectorised PyTorch, in many ways, so that the kernel can be timed against the best.

A rival is a way to get each group's log softmax and a way to sum those along the paths. Most work on transposed
logits [C, N], where picking a node copies a whole row. Index tensors are made beforehand, and are not timed.
"""

import warnings
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from yolo9000.ops import TreeLayout

Step = Callable[[Tensor], Tensor]


def rivals(layout: TreeLayout) -> dict[str, Step]:
    """Functions from logits [N, C] to log P(node) [N, C]."""
    parents = layout.parents
    conditionals = {
        "scatter": _scatter(parents, dim=0),
        "segments": _segments(parents),
        "buckets": _buckets(layout, growth=2),
        "coarse buckets": _buckets(layout, growth=4),
    }
    sums = {"levels": _levels(layout, dim=0), "sparse product": _sparse(parents), "embedding bag": _bag(parents)}

    def transposed(conditional: Step, total: Step) -> Step:
        return lambda logits: total(conditional(logits.T.contiguous())).T

    found = {f"{a} + {b}": transposed(first, second) for a, first in conditionals.items() for b, second in sums.items()}
    by_row, down_rows = _scatter(parents, dim=1), _levels(layout, dim=1)
    return found | {"scatter + levels, not transposed": lambda logits: down_rows(by_row(logits))}


def _scatter(parents: Tensor, dim: int) -> Step:
    """Each group's maximum and sum, by scattering."""
    distinct, group = parents.unique_consecutive(return_inverse=True)

    def step(z: Tensor) -> Tensor:
        shape = (len(distinct), z.shape[1]) if dim == 0 else (z.shape[0], len(distinct))
        index = group.unsqueeze(1 - dim).expand_as(z)
        top = z.new_full(shape, -torch.inf).scatter_reduce_(dim, index, z.detach(), "amax")
        total = z.new_zeros(shape).scatter_add_(dim, index, (z - _pick(top, dim, group)).exp_())
        return z - _pick(total.log() + top, dim, group)

    return step


def _segments(parents: Tensor) -> Step:
    """The same by reducing runs of adjacent rows, with the embedding layer's fused kernels."""
    _, group, sizes = parents.unique_consecutive(return_inverse=True, return_counts=True)
    nodes, begins = torch.arange(len(parents), device=parents.device), sizes.cumsum(0) - sizes

    def step(z: Tensor) -> Tensor:
        top = torch.segment_reduce(z.detach(), "max", lengths=sizes, unsafe=True)
        total = embedding_bag(nodes, (z - top.index_select(0, group)).exp_(), begins, mode="sum")
        return z - (total.log() + top).index_select(0, group)

    return step


def _buckets(layout: TreeLayout, growth: int) -> Step:
    """An ordinary log_softmax on groups padded to a power of `growth`."""
    begins, ends = layout.groups.T
    tables, width = [], growth
    while len(begins):
        fits = ends - begins <= width
        table = begins[fits, None] + torch.arange(width, device=layout.device)
        tables.append(table.where(table < ends[fits, None], len(layout)))  # the row of padding
        begins, ends, width = begins[~fits], ends[~fits], width * growth
    source = torch.cat([table.flatten() for table in tables])
    back, sizes = source.argsort()[: len(layout)], [table.numel() for table in tables]

    def step(z: Tensor) -> Tensor:
        parts = pad(z, (0, 0, 0, 1), value=-torch.inf).index_select(0, source).split(sizes)
        done = [part.unflatten(0, t.shape).log_softmax(1).flatten(0, 1) for part, t in zip(parts, tables, strict=True)]
        return torch.cat(done).index_select(0, back)

    return step


def _levels(layout: TreeLayout, dim: int) -> Step:
    """Adds each level's totals to the next."""
    depths = _paths(layout.parents)[0].bincount()
    order, sizes = depths.argsort(stable=True), depths.bincount()[1:].tolist()
    back = order.argsort()
    above = [torch.searchsorted(upper, layout.parents[lower]) for upper, lower in pairwise(order.split(sizes))]

    def step(log_p: Tensor) -> Tensor:
        first, *rest = _pick(log_p, dim, order).split(sizes, dim)
        totals = [first]
        for level, parent in zip(rest, above, strict=True):
            totals.append(_pick(totals[-1], dim, parent).add_(level))
        return _pick(torch.cat(totals, dim), dim, back)

    return step


def _sparse(parents: Tensor) -> Step:
    """Multiplies by the matrix of paths, whose transpose is kept for the backward pass."""
    pairs = _paths(parents)
    with warnings.catch_warnings(action="ignore"):  # "sparse CSR support is in beta"
        paths = torch.sparse_coo_tensor(pairs, torch.ones_like(pairs[0], dtype=torch.float32))
        down, up = paths.to_sparse_csr(), paths.T.to_sparse_csr()
    return _linear(down.matmul, up.matmul)


def _bag(parents: Tensor) -> Step:
    """The same product, by the embedding layer's kernel."""

    def bag(rows: Tensor, columns: Tensor) -> Step:
        members, counts = columns[rows.argsort(stable=True)], rows.bincount()
        begins = counts.cumsum(0) - counts
        return lambda values: embedding_bag(members, values.detach(), begins, mode="sum")

    nodes, ancestors = _paths(parents)
    return _linear(bag(nodes, ancestors), bag(ancestors, nodes))


def _linear(forward: Step, adjoint: Step) -> Step:
    """A linear map with a hand-written backward pass."""

    class Map(torch.autograd.Function):
        @staticmethod
        def forward(ctx: object, values: Tensor) -> Tensor:
            return forward(values)

        @staticmethod
        def backward(ctx: object, *gradients: Tensor) -> Tensor:
            return adjoint(gradients[0].contiguous())

    return Map.apply


def _paths(parents: Tensor) -> Tensor:
    """[2, P]: every pair of a node and a node on its path, itself included."""
    pairs = [torch.arange(len(parents), device=parents.device).expand(2, -1)]
    while pairs[-1].numel():
        nodes, above = pairs[-1][0], parents[pairs[-1][1]]
        pairs.append(torch.stack([nodes, above])[:, above >= 0])
    return torch.cat(pairs, dim=1)


def _pick(values: Tensor, dim: int, index: Tensor) -> Tensor:
    return values.index_select(0, index) if dim == 0 else values.gather(1, index.expand(len(values), -1))

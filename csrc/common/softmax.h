// The hierarchical softmax of one sibling group, and its gradient.
//
// A team shares the group's nodes: each member takes every kSize-th from its `rank`, and `max` and `sum` combine the
// members' values. On the GPU it is part of a warp. On the CPU it is one thread, whose values are vectors of rows.
#pragma once

#include "common/tensor.h"

namespace yolo9000 {

// The tables of a TreeLayout.
struct Tree {
  Indices<1> parents;
  Indices<2> groups;
  Indices<1> levels;

  HOST_DEVICE int64_t node_count() const { return parents.size[0]; }
  HOST_DEVICE int64_t group_count() const { return groups.size[0]; }
  HOST_DEVICE int64_t depth() const { return levels.size[0] - 1; }
  HOST_DEVICE Range groups_at(int64_t level) const { return bounded(levels(level), levels(level + 1), group_count()); }
  HOST_DEVICE Range nodes_of(int64_t group) const { return bounded(groups(group, 0), groups(group, 1), node_count()); }

  // Negative for the roots.
  HOST_DEVICE int64_t parent_of(Range siblings) const {
    return siblings.begin < siblings.end ? smaller(parents(siblings.begin), siblings.begin - 1) : -1;
  }
};

// One group of a Tree, as one member of its team sees it. T is a float or a vector of them.
//
// P(node | parent) = exp(logit - top) / total. The floors on both make it 0, not NaN, when every logit is -inf.
template <class T, class Team>
struct Group {
  Range nodes;
  int64_t parent;  // negative if no parent's log P is to be added
  T top, total;

  HOST_DEVICE void open(const Tree& tree, int64_t group, bool absolute) {
    nodes = tree.nodes_of(group);
    parent = absolute ? tree.parent_of(nodes) : -1;
  }

  template <class Logits>
  HOST_DEVICE void find_top(Logits logit) {
    T own = splat<T>(-FLT_MAX);
    for (int64_t i = first(); i < nodes.end; i += Team::kSize) own = larger(own, logit(i));
    top = Team::max(own);
  }

  // `weight(node)` is exp(logit - top).
  template <class Weights>
  HOST_DEVICE void find_total(Weights weight) {
    total = larger(sum(weight), splat<T>(1));
  }

  // Writes the group's part of `log_p`, which may be where the logits are. The parent's group must be done already.
  template <class Logits>
  HOST_DEVICE void forward(Logits logit, T log_total, T* log_p) const {
    const T shift = (parent < 0 ? T{} : log_p[parent]) - log_total, offset = top;
    for (int64_t i = first(); i < nodes.end; i += Team::kSize) log_p[i] = logit(i) - offset + shift;
  }

  // Turns the group's part of `gradient` from that of log P into that of the logits, and hands its sum up to the
  // parent. The children's groups must be done already.
  template <class Weights>
  HOST_DEVICE void backward(Weights weight, T* gradient) const {
    const T upstream = sum([&](int64_t i) { return gradient[i]; }), scale = upstream / total;
    if (parent >= 0 && Team::rank() == 0) gradient[parent] += upstream;
    for (int64_t i = first(); i < nodes.end; i += Team::kSize) gradient[i] -= weight(i) * scale;
  }

  HOST_DEVICE int64_t first() const { return nodes.begin + Team::rank(); }

  template <class Terms>
  HOST_DEVICE T sum(Terms term) const {
    T own{};
    for (int64_t i = first(); i < nodes.end; i += Team::kSize) own += term(i);
    return Team::sum(own);
  }
};

}  // namespace yolo9000

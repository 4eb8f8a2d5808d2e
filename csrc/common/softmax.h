// The hierarchical softmax of one sibling group, and its gradient.
//
// A team shares the group's nodes: member `rank` of `size` takes every size-th, and `max` and `sum` combine the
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

// P(node | parent) = exp(logit - top) / total. The floors on both make it 0, not NaN, when every logit is -inf.
template <class T>
struct Normaliser {
  T top, total;
};

template <class T, class Team, class Logits>
HOST_DEVICE Normaliser<T> normalise(Team team, Range nodes, Logits logits) {
  T top = splat<T>(-FLT_MAX), total{};
  for (int64_t i = nodes.begin + team.rank; i < nodes.end; i += team.size) top = larger(top, logits(i));
  top = team.max(top);
  for (int64_t i = nodes.begin + team.rank; i < nodes.end; i += team.size) total += exp(logits(i) - top);
  return {top, larger(team.sum(total), splat<T>(1))};
}

// Writes the group's part of `log_p`, which may be where the logits are. The parent's group must be done already.
template <class T, class Team, class Logits>
HOST_DEVICE void forward_group(Team team, const Tree& tree, int64_t group, bool absolute, Logits logits, T* log_p) {
  const Range nodes = tree.nodes_of(group);
  const int64_t parent = absolute ? tree.parent_of(nodes) : -1;
  const Normaliser<T> by = normalise<T>(team, nodes, logits);
  const T shift = (parent < 0 ? T{} : log_p[parent]) - log(by.total);
  for (int64_t i = nodes.begin + team.rank; i < nodes.end; i += team.size) log_p[i] = logits(i) - by.top + shift;
}

// Turns the group's part of `gradient` from that of log_p into that of the logits, and hands its sum up to the parent.
// The children's groups must be done already.
template <class T, class Team, class Logits>
HOST_DEVICE void backward_group(Team team, const Tree& tree, int64_t group, bool absolute, Logits logits, T* gradient) {
  const Range nodes = tree.nodes_of(group);
  const int64_t parent = absolute ? tree.parent_of(nodes) : -1;
  const Normaliser<T> by = normalise<T>(team, nodes, logits);
  T sum{};
  for (int64_t i = nodes.begin + team.rank; i < nodes.end; i += team.size) sum += gradient[i];
  sum = team.sum(sum);
  if (parent >= 0 && team.rank == 0) gradient[parent] += sum;
  const T scale = sum / by.total;
  for (int64_t i = nodes.begin + team.rank; i < nodes.end; i += team.size)
    gradient[i] -= exp(logits(i) - by.top) * scale;
}

}  // namespace yolo9000

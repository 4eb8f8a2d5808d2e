// Following the likeliest child. A group's logits are summarised as they are computed, and never stored.
#pragma once

#include "common/tensor.h"

namespace yolo9000 {

// The best of some siblings, and the sum of exp(logit - top()) over all of them.
struct Best {
  int64_t node;
  float logit, total;

  static HOST_DEVICE Best none() { return {INT64_MAX, -INFINITY, 0}; }
  static HOST_DEVICE Best only(int64_t node, float logit) {
    return {node, logit, exp(logit - larger(logit, -FLT_MAX))};
  }

  HOST_DEVICE float top() const { return larger(logit, -FLT_MAX); }
  HOST_DEVICE float probability() const { return total == 0 ? 0 : 1 / total; }

  // As in torch's argmax, NaN beats every number and the first node wins a tie.
  HOST_DEVICE bool beats(const Best& other) const {
    const bool nan = logit != logit, other_nan = other.logit != other.logit;
    if (nan != other_nan) return nan;
    return nan || logit == other.logit ? node < other.node : logit > other.logit;
  }
};

HOST_DEVICE Best merge(const Best& a, const Best& b) {
  const bool first = a.beats(b);
  const Best winner = first ? a : b, loser = first ? b : a;
  return {winner.node, winner.logit, winner.total + loser.total * exp(loser.top() - winner.top())};
}

struct Descent {
  Indices<2> children;  // as in TreeLayout
  int64_t depth;
  float hier;
  Array<int64_t, 2> nodes;
  Array<float, 2> p;

  // Finds one row's path, given `best_of(siblings)`. Of the threads that walk together only one `writes`.
  template <class BestOf>
  HOST_DEVICE void walk(int64_t row, bool writes, BestOf best_of) const {
    int64_t level = 0, node = -1;
    for (float chance = 1; level < depth; ++level) {
      const Range siblings = bounded(children(node + 1, 0), children(node + 1, 1), children.size[0] - 1);
      if (siblings.begin == siblings.end) break;
      const Best best = best_of(siblings);
      node = best.node;
      chance *= best.probability();
      if (level > 0 && !(chance > hier)) break;
      if (writes) nodes(row, level) = node, p(row, level) = chance;
    }
    if (writes) pad(row, level);
  }

  HOST_DEVICE void pad(int64_t row, int64_t level) const {
    for (; level < depth; ++level) nodes(row, level) = -1, p(row, level) = 0;
  }
};

}  // namespace yolo9000

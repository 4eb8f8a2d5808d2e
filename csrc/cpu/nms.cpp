// Greedy NMS. A vector holds a tile of consecutive candidates, which is compared with the boxes kept so far.
// Threads share the groups, or the tiles of a large group.
#include <array>
#include <numeric>
#include <vector>

#include "common/boxes.h"
#include "cpu/simd.h"

namespace yolo9000 {
namespace {

constexpr int64_t kRound = 1024;  // candidates whose tiles are screened in parallel against those kept before them
constexpr int64_t kLargeGroup = 4 * kRound;

struct Entry {
  uint64_t key;
  int64_t box;
};

// A stable radix sort, which skips the bytes that all keys share.
void sort_by_key(std::vector<Entry>& entries) {
  uint64_t varying = 0;
  for (const Entry& entry : entries) varying |= entry.key ^ entries[0].key;
  std::vector<Entry> sorted(entries.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((varying >> shift & 0xff) == 0) continue;
    std::array<size_t, 257> next{};
    for (const Entry& entry : entries) ++next[(entry.key >> shift & 0xff) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (const Entry& entry : entries) sorted[next[entry.key >> shift & 0xff]++] = entry;
    entries.swap(sorted);
  }
}

// Smaller for a better score. As in torch's sort, NaN is best of all and the two zeros tie.
uint32_t rank_key(float score) {
  if (score != score) return 0;
  const uint32_t bits = bit_cast<uint32_t>(score == 0 ? 0.f : score);
  return score < 0 ? bits : bits ^ 0x7fffffff;
}

struct Tile {
  Box<Vector> boxes;
  Mask suppressed;

  void load(const Floats<2> from, const Entry* entries, int64_t count) {
    float sides[4][kLanes];
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const Box<float> box = read_box(from, entries[smaller(lane, count - 1)].box);
      sides[0][lane] = box.x1, sides[1][lane] = box.y1, sides[2][lane] = box.x2, sides[3][lane] = box.y2;
    }
    memcpy(&boxes, sides, sizeof boxes);
    suppressed = lane_numbers(Lanes{}) >= float(count);
  }

  void yield_to(const Box<float>& kept, float iou) {
    const Box<Vector> rival{splat<Vector>(kept.x1), splat<Vector>(kept.y1), splat<Vector>(kept.x2),
                            splat<Vector>(kept.y2)};
    suppressed |= overlaps(boxes, rival, iou);
  }

  void yield_to(const std::vector<Box<float>>& kept, size_t from, float iou) {
    Tile tile = *this;  // a copy, so that it stays in registers
    for (size_t k = from; k < kept.size() && !all_of(tile.suppressed);) {
      for (const size_t stop = smaller(k + 32, kept.size()); k < stop; ++k) tile.yield_to(kept[k], iou);
    }
    suppressed = tile.suppressed;
  }
};

// Sets `keep` for the survivors of one group, whose entries come best first.
void suppress(ThisCpu cpu, const Floats<2>& boxes, const Entry* entries, int64_t size, float iou, uint8_t* keep) {
  std::vector<Box<float>> kept;
  kept.reserve(size);
  Tile tiles[kRound / kLanes];
  for (; size > 0; entries += kRound, size -= kRound) {
    const int64_t tile_count = ceil_div(smaller(size, kRound), kLanes);
    const size_t screened = kept.size();
    parallel_for(cpu, tile_count, screened > kRound, [&](int64_t t) {
      tiles[t].load(boxes, entries + t * kLanes, size - t * kLanes);
      tiles[t].yield_to(kept, 0, iou);
    });
    for (int64_t t = 0; t < tile_count; ++t) {
      Tile& tile = tiles[t];
      tile.yield_to(kept, screened, iou);
      if (all_of(tile.suppressed)) continue;
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        if (tile.suppressed[lane]) continue;
        keep[entries[t * kLanes + lane].box] = true;
        kept.push_back({tile.boxes.x1[lane], tile.boxes.y1[lane], tile.boxes.x2[lane], tile.boxes.y2[lane]});
        tile.yield_to(kept.back(), iou);
      }
    }
  }
}

}  // namespace

template <>
int64_t nms(ThisCpu cpu, Floats<2> boxes, Floats<1> scores, double iou, Indices<1> groups, Array<int64_t, 1> indices) {
  const int64_t size = scores.size[0];
  std::vector<Entry> ranking(size);
  for (int64_t box = 0; box < size; ++box) ranking[box] = {rank_key(scores(box)), box};
  sort_by_key(ranking);

  std::vector<Entry> by_group;
  std::vector<Range> small, large;
  const auto add_group = [&](int64_t begin, int64_t end) {
    (end - begin < kLargeGroup ? small : large).push_back({begin, end});
  };
  if (groups.data) {
    by_group = ranking;
    for (Entry& entry : by_group) entry.key = groups(entry.box);
    sort_by_key(by_group);
    for (int64_t begin = 0, end = 0; begin < size; begin = end) {
      while (end < size && by_group[end].key == by_group[begin].key) ++end;
      add_group(begin, end);
    }
  } else {
    add_group(0, size);
  }

  const Entry* order = groups.data ? by_group.data() : ranking.data();
  std::vector<uint8_t> keep(size);
  const auto run = [&](ThisCpu on, Range group) {
    suppress(on, boxes, order + group.begin, group.end - group.begin, round_down(iou), keep.data());
  };
  parallel_for(cpu, small.size(), size > kLargeGroup, [&](int64_t i) { run({1}, small[i]); });
  for (const Range& group : large) run(cpu, group);

  int64_t count = 0;
  for (const Entry& entry : ranking) {
    indices(count) = entry.box;
    count += keep[entry.box];
  }
  return count;
}

}  // namespace yolo9000

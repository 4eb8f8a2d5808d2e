// Views of torch's tensors. Kernels read them in place, whatever their strides and precision.
#pragma once

#include "common/arithmetic.h"

namespace yolo9000 {

template <int Rank>
struct Strided {
  static constexpr int kRank = Rank;
  int64_t size[Rank], stride[Rank];  // in elements

  template <class... Index>
  HOST_DEVICE int64_t offset(Index... index) const {
    static_assert(sizeof...(Index) == Rank);
    int64_t sum = 0;
    int axis = 0;
    ((sum += index * stride[axis++]), ...);
    return sum;
  }
};

// Elements of one known type. An optional tensor that is absent has no data.
template <class T, int Rank>
struct Array : Strided<Rank> {
  T* data;

  template <class... Index>
  HOST_DEVICE T& operator()(Index... index) const {
    return data[this->offset(index...)];
  }
};

template <int Rank>
using Indices = Array<const int64_t, Rank>;

enum class Precision { kFloat32, kFloat16, kBFloat16 };

// Floating-point input, widened to float as it is read.
template <int Rank>
struct Floats : Strided<Rank> {
  const void* data;
  Precision precision;

  HOST_DEVICE float at(int64_t offset) const {
    if (precision == Precision::kFloat32) return static_cast<const float*>(data)[offset];
    const uint32_t bits = static_cast<const uint16_t*>(data)[offset];
    return precision == Precision::kFloat16 ? from_float16<float>(bits) : from_bfloat16<float>(bits);
  }

  template <class... Index>
  HOST_DEVICE float operator()(Index... index) const {
    return at(this->offset(index...));
  }
};

// Contiguous output in float32 or bfloat16.
template <int Rank>
struct Results : Floats<Rank> {};

struct Range {
  int64_t begin, end;
};

// A range read from one of a tree's tables, held within [0, limit) so that a corrupt table cannot reach other memory.
HOST_DEVICE Range bounded(int64_t begin, int64_t end, int64_t limit) {
  begin = clamp<int64_t>(begin, 0, limit);
  return {begin, clamp(end, begin, limit)};
}

}  // namespace yolo9000

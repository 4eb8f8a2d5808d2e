// Starting a kernel on torch's stream.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "kernels.h"

namespace yolo9000 {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffff;

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

// The caller holds torch's device guard, which restores the device afterwards.
template <class... Parameters, class... Arguments>
void launch(Gpu gpu, void (*kernel)(Parameters...), int64_t blocks, int threads, Arguments... arguments) {
  if (blocks == 0) return;
  if (blocks > INT32_MAX) throw std::length_error("the input is too large for one CUDA launch: split it");
  check(cudaSetDevice(gpu.index));
  kernel<<<unsigned(blocks), threads, 0, reinterpret_cast<cudaStream_t>(gpu.stream)>>>(arguments...);
  check(cudaGetLastError());
}

}  // namespace yolo9000

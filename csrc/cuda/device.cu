// Whether a GPU can run this build. One that cannot is left to the PyTorch twins.
#include "cuda/launch.cuh"

namespace yolo9000 {
namespace {

__global__ void probe() {}

}  // namespace

bool supports_gpu(int index) {
  cudaFuncAttributes attributes;
  const bool works = cudaSetDevice(index) == cudaSuccess && cudaFuncGetAttributes(&attributes, probe) == cudaSuccess;
  cudaGetLastError();  // so that a failure here is not reported by a later launch
  return works;
}

}  // namespace yolo9000

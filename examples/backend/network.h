// The sample backend's own IR: a list of layers, each of which gives a matrix. It knows nothing of hlofuse.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace sample {

enum class Op { kInput, kMatmul, kAddBias, kRelu, kAdd, kTanh, kSoftmax, kDropout };

struct Layer {
  std::string name;
  Op op;
  std::vector<size_t> operands;  // Earlier layers.
  int64_t rows = 0;
  int64_t columns = 0;
};

// The last layer is the result.
class Network {
 public:
  const std::vector<Layer>& layers() const { return layers_; }

  size_t Input(std::string name, int64_t rows, int64_t columns) {
    layers_.push_back({std::move(name), Op::kInput, {}, rows, columns});
    return layers_.size() - 1;
  }

  size_t Add(std::string name, Op op, const std::vector<size_t>& operands) {
    layers_.push_back(
        {std::move(name), op, operands, layers_[operands.front()].rows, layers_[operands.back()].columns});
    return layers_.size() - 1;
  }

 private:
  std::vector<Layer> layers_;
};

}  // namespace sample

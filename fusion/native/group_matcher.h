// Applies the matcher to groups of a graph's nodes. A model repeats its layers, so each kind of body is matched once.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "hlofuse/fusion/facts/graph.h"
#include "hlofuse/fusion/native/match.h"

namespace hlofuse::native {

// What the matcher says of every subgraph with one structure.
struct Outcome {
  Verdict verdict;
  Price price;
  Cost cost;
  int64_t registers_per_thread = 0;
  // Whether its parts would stay as they are beside those of another kernel.
  bool is_modest = false;
  // Whether threads hand values to each other, where XLA's would each compute them again.
  bool keeps_values = false;
  // Whether it writes a whole array where a root only updates an input.
  bool copies_updated_input = false;
  // Whether some scatter stays in its rows or has sorted indices. Any other must be a root, and update an input.
  bool can_fuse_scatters = false;
  // Its plan names no instructions. These do, by their place among the inputs and then the members.
  KernelPlan plan;
  absl::InlinedVector<uint32_t, 2> heroes;
  absl::InlinedVector<uint32_t, 2> updated_inputs;

  KernelPlan PlanOf(const Graph& graph, const Subgraph& subgraph) const;
};

class GroupMatcher {
 public:
  explicit GroupMatcher(const Graph& graph) : graph_(graph), body_(graph.module()) {}

  std::shared_ptr<const Outcome> Match(const Subgraph& subgraph);

  // Matches anew, and leaves the subgraph in body(). Its arguments and results are in the subgraph's order.
  Verdict MatchInFull(const Subgraph& subgraph, Matched& matched);
  const Body& body() const { return body_; }

 private:
  struct Key {
    std::vector<uint64_t> words;
    size_t hash = 0;

    friend bool operator==(const Key& a, const Key& b) { return a.hash == b.hash && a.words == b.words; }
  };
  struct HashOfKey {
    size_t operator()(const Key& key) const { return key.hash; }
  };

  void Place(const Subgraph& subgraph);
  void WriteKey(const Subgraph& subgraph);
  void WriteAttributes(const Instruction& instruction);
  bool SlicesAnUpdatedArray(const Subgraph& subgraph) const;
  void WriteBody(const Subgraph& subgraph);
  Outcome MatchAnew(const Subgraph& subgraph);

  const Graph& graph_;
  IdVector<NodeId, uint32_t> places_;  // Among the inputs and then the members.
  Key key_;
  absl::flat_hash_map<Key, std::shared_ptr<const Outcome>, HashOfKey> known_;
  size_t known_words_ = 0;
  Body body_;
  std::vector<OpId> ops_;  // By place.
  IdVector<OpId, uint32_t> places_of_ops_;
  std::vector<OpId> operands_;
  Matched matched_;
};

}  // namespace hlofuse::native

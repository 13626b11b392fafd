// A module: computations, a header, and the memory that they point into.
//
// Instructions and shapes never change. A pass writes a new computation and puts it in the old one's place, so a
// copy of a module is cheap and shares all that it has not replaced.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

#include "hlofuse/hlo/arena.h"
#include "hlofuse/hlo/call_sites.h"
#include "hlofuse/hlo/ids.h"
#include "hlofuse/hlo/instruction.h"
#include "hlofuse/hlo/shape_table.h"

namespace hlofuse {

// The text that a module was parsed from.
struct Source {
  std::string name;
  std::string text;
};

// FileNames, FunctionNames, FileLocations or StackFrames.
struct DebugTable {
  std::string_view title;
  std::vector<std::string_view> rows;
};

struct ModuleHeader {
  std::string_view name;
  Attributes attributes;  // Aliasing, the entry's layout, is_scheduled and the rest.
  std::vector<DebugTable> debug_tables;
};

class Module {
 public:
  explicit Module(std::shared_ptr<const Source> source = nullptr) : source_(std::move(source)) {}

  const ModuleHeader& header() const { return header_; }
  const Source* source() const { return source_.get(); }
  ComputationId entry() const { return entry_; }
  // Callees come before their callers.
  std::span<const ComputationId> computations() const { return order_; }
  // One more than the largest id, for sizing side tables.
  size_t computation_id_count() const { return computations_.size(); }
  size_t instruction_count() const;

  const Computation& operator[](ComputationId id) const { return computations_[id]; }
  const Instruction& operator[](InstructionRef ref) const { return computations_[ref.computation][ref.instruction]; }

  // A pass renumbers instructions. In a module that a Builder made, these two lead from and to the ids that it gave.
  // The instruction that now gives the value. None if it is dead, or is computed only inside fusions.
  InstructionRef Find(InstructionRef built) const;
  // The one that `instruction` is a copy or a piece of. None for a fusion, its parameters, and other new plumbing.
  InstructionRef BuiltAs(const Instruction& instruction) const;

  // The rest is for the parser, the builder and passes.

  ModuleHeader& mutable_header() { return header_; }
  const CallSiteTree& call_sites() const { return call_sites_; }
  CallSiteTree& mutable_call_sites() { return call_sites_; }
  Arena& arena() { return arenas_.own(); }
  void set_entry(ComputationId id) { entry_ = id; }
  // Places the computation last, and invalidates references to the others.
  ComputationId Add(const Computation& computation);
  void Replace(ComputationId id, const Computation& computation) { computations_[id] = computation; }
  // Records the ids for Find and BuiltAs. Each instruction's origin must be a number of its own.
  void RememberBuiltIds();
  bool has_built_ids() const { return !built_.empty(); }
  // To go with a Replace that moves instructions. An id that is not in the table is forgotten.
  void Renumber(ComputationId id, const IdVector<InstructionId, InstructionId>& new_ids);
  // Keeps the computations that the entry reaches, and moves callees ahead of their callers.
  void RemoveUnreachableComputations();
  void set_order(std::vector<ComputationId> order) { order_ = std::move(order); }

  absl::StatusOr<const Shape*> ArrayShape(const ArraySpec& spec) { return shapes_.Array(spec, arena()); }
  const Shape& NestedShape(ElementType type, std::span<const Shape* const> elements) {
    return *shapes_.Nested(type, elements, arena());
  }
  const Shape& TupleShape(std::span<const Shape* const> elements) { return NestedShape(ElementType::kTuple, elements); }
  const Shape* FindShape(std::string_view text) const { return shapes_.Find(text); }

  // `stem.N`, with an N that no name given to ReserveName, and no earlier fresh name, ends in.
  std::string_view FreshName(std::string_view stem);
  void ReserveName(std::string_view name);

 private:
  // A copy keeps the original's arenas alive, and writes only to one of its own.
  class Arenas {
   public:
    Arenas() : all_{std::make_shared<Arena>()} {}
    Arenas(const Arenas& other) : all_(other.all_) { all_.push_back(std::make_shared<Arena>()); }
    Arenas(Arenas&&) = default;
    Arenas& operator=(const Arenas& other) { return *this = Arenas(other); }
    Arenas& operator=(Arenas&&) = default;
    ~Arenas() = default;

    Arena& own() { return *all_.back(); }

   private:
    std::vector<std::shared_ptr<Arena>> all_;
  };

  std::shared_ptr<const Source> source_;
  Arenas arenas_;
  ShapeTable shapes_;
  ModuleHeader header_;
  CallSiteTree call_sites_;
  IdVector<ComputationId, Computation> computations_;
  std::vector<ComputationId> order_;
  ComputationId entry_;
  uint64_t next_name_number_ = 1;
  std::span<const InstructionRef> built_;                       // By origin.
  IdVector<ComputationId, std::vector<InstructionId>> places_;  // By the id that a Builder gave.
};

}  // namespace hlofuse

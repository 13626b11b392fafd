// Which launch wrote each value of a computation, behind the instructions that only rename values.
#pragma once

#include <cstdint>

#include "hlofuse/hlo/instruction.h"

namespace hlofuse {

// A kernel or a library call, as opposed to control flow and plumbing.
bool IsLaunch(const Instruction& instruction);

class Dataflow {
 public:
  Dataflow() = default;
  explicit Dataflow(const Computation& computation);

  // The first instruction that has this value: behind bitcasts, barriers, and tuples that are unpacked again.
  InstructionId ValueOf(InstructionId id) const { return facts_[id].value; }
  // The instruction whose result, or part of whose result, the value is.
  InstructionId WriterOf(InstructionId id) const { return facts_[ValueOf(id)].writer; }
  // Whether the value is a result, or goes into control flow.
  bool Escapes(InstructionId id) const { return facts_[ValueOf(id)].escapes || facts_[WriterOf(id)].escapes; }
  bool IsBehindBarrier(InstructionId id) const { return facts_[id].behind_barrier; }
  bool HasOneReader(InstructionId id) const { return facts_[ValueOf(id)].readers == 1 && !Escapes(id); }

 private:
  struct Facts {
    InstructionId value;
    InstructionId writer;
    InstructionId last_reader;
    uint32_t readers = 0;  // Launches.
    bool escapes = false;
    bool behind_barrier = false;
  };

  IdVector<InstructionId, Facts> facts_;
};

}  // namespace hlofuse

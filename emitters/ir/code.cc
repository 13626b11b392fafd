#include "hlofuse/emitters/ir/code.h"

#include <algorithm>
#include <limits>

#include "hlofuse/fusion/facts/arithmetic.h"

namespace hlofuse::emit {

// Forgets what was computed while it lived, since that does not dominate what follows.
class Code::Scope {
 public:
  explicit Scope(Code& code)
      : code_(code),
        marks_{code.atoms_.mark(), code.sums_.mark(), code.clamped_.mark(), code.coordinates_.mark(),
               code.elements_.mark()} {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    code_.atoms_.RollBack(marks_[0]);
    code_.sums_.RollBack(marks_[1]);
    code_.clamped_.RollBack(marks_[2]);
    code_.coordinates_.RollBack(marks_[3]);
    code_.elements_.RollBack(marks_[4]);
  }

 private:
  Code& code_;
  size_t marks_[5];
};

Code::Code(llvm::Function& function) : function_(function), builder_(function.getContext()) {
  builder_.SetInsertPoint(NewBlock("entry"));
}

llvm::BasicBlock* Code::NewBlock(const char* name) {
  return llvm::BasicBlock::Create(function_.getContext(), name, &function_);
}

Index Code::Variable(Value* value, int64_t highest) {
  const AtomId atom = algebra_.NewVariable(highest);
  atoms_.Add(atom, value);
  return algebra_.Of(atom);
}

Index Code::Clamped(Value* value, bool is_signed, Interval interval) {
  if (interval.low == interval.high) return ConstantIndex(interval.low);
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(value)) {
    const int64_t number =
        is_signed ? known->getSExtValue() : static_cast<int64_t>(known->getLimitedValue(interval.high));
    return ConstantIndex(std::clamp(number, interval.low, interval.high));
  }
  const std::tuple key(value, is_signed, interval.low, interval.high);
  if (const Index* found = clamped_.Find(key)) return *found;
  llvm::IntegerType* narrow = TypeFor({0, interval.high - interval.low});
  llvm::IntegerType* type = value->getType()->getIntegerBitWidth() > 32 ? builder_.getInt64Ty() : narrow;
  Value* low = llvm::ConstantInt::getSigned(type, interval.low);
  value = builder_.CreateBinaryIntrinsic(is_signed ? llvm::Intrinsic::smin : llvm::Intrinsic::umin,
                                         builder_.CreateIntCast(value, type, is_signed),
                                         llvm::ConstantInt::getSigned(type, interval.high));
  if (is_signed) value = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, value, low);
  if (interval.low != 0) value = builder_.CreateSub(value, low);
  const Index index = Variable(builder_.CreateTrunc(value, narrow), interval.high - interval.low) + interval.low;
  clamped_.Add(key, index);
  return index;
}

llvm::IntegerType* Code::TypeFor(Interval range) {
  using Limits = std::numeric_limits<int32_t>;
  return range.low >= Limits::min() && range.high <= Limits::max() ? builder_.getInt32Ty() : builder_.getInt64Ty();
}

Value* Code::Materialize(Index index) { return Materialize(index, TypeFor(algebra_.RangeOf(index))); }

Value* Code::Materialize(Index index, llvm::IntegerType* type) {
  const auto number = [&](int64_t value) { return llvm::ConstantInt::getSigned(type, value); };
  if (index.is_constant()) return number(index.constant);
  Value* sum = nullptr;
  if (Value* const* found = sums_.Find({index.sum, type})) {
    sum = *found;
  } else {
    // Older atoms come first, so that what a loop does not change can be hoisted out of it.
    for (const auto& [atom, factor] : algebra_.terms(index.sum)) {
      Value* term = builder_.CreateZExtOrTrunc(Materialize(atom), type);
      if (factor != 1) term = builder_.CreateMul(term, number(factor));
      sum = sum == nullptr ? term : builder_.CreateAdd(sum, term);
    }
    sums_.Add({index.sum, type}, sum);
  }
  return index.constant == 0 ? sum : builder_.CreateAdd(sum, number(index.constant));
}

Value* Code::Materialize(AtomId id) {
  if (Value* const* found = atoms_.Find(id)) return *found;
  const Atom atom = algebra_[id];
  Value* argument = Materialize(atom.argument);
  Value* divisor = llvm::ConstantInt::getSigned(argument->getType(), atom.divisor);
  Value* value = atom.kind == Atom::Kind::kQuotient ? builder_.CreateUDiv(argument, divisor)
                                                    : builder_.CreateURem(argument, divisor);
  atoms_.Add(id, value);
  return value;
}

Value* Code::Holds(const Condition& condition) {
  if (condition.is_never || condition.is_always()) return builder_.getInt1(!condition.is_never);
  Value* all = nullptr;
  for (const auto& [sum, interval] : condition.bounds) {
    // One unsigned comparison tests both ends.
    Value* shifted = Materialize(Index{sum, -interval.low});
    Value* width = llvm::ConstantInt::getSigned(shifted->getType(), interval.high - interval.low);
    Value* holds = builder_.CreateICmpULE(shifted, width);
    all = all == nullptr ? holds : builder_.CreateAnd(all, holds);
  }
  return all;
}

Condition Code::Below(Index index, int64_t limit) {
  Condition condition;
  algebra_.RequireBelow(index, limit, condition);
  return condition;
}

Index Code::OffsetOf(std::span<const Index> coordinates, std::span<const int64_t> sizes) {
  const Index offset = algebra_.Linearize(coordinates, sizes);
  if (sizes.size() > 1)
    coordinates_.Add({offset, ProductOf(sizes)},
                     {{coordinates.begin(), coordinates.end()}, {sizes.begin(), sizes.end()}});
  return offset;
}

Indices Code::CoordinatesOf(Index offset, std::span<const int64_t> sizes) {
  const KnownCoordinates* known = coordinates_.Find({offset, ProductOf(sizes)});
  return known == nullptr ? algebra_.Delinearize(offset, sizes)
                          : algebra_.Regroup(known->coordinates, known->sizes, sizes);
}

Value* Code::Recall(const void* owner, uint32_t array, Index offset) const {
  Value* const* found = elements_.Find({owner, array, offset});
  return found == nullptr ? nullptr : *found;
}

Values Code::Forgetting(absl::FunctionRef<Values()> body) {
  const Scope scope(*this);
  return body();
}

Values Code::If(Value* condition, const Values& otherwise, absl::FunctionRef<Values()> then) {
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* inside = NewBlock("then");
  builder_.SetInsertPoint(inside);
  const Scope scope(*this);
  Values values = then();
  llvm::BasicBlock* last = builder_.GetInsertBlock();
  llvm::BasicBlock* after = NewBlock("after");
  builder_.CreateBr(after);
  llvm::BranchInst::Create(inside, after, condition, before);
  builder_.SetInsertPoint(after);
  for (size_t i = 0; i < values.size(); ++i) {
    llvm::PHINode* either = builder_.CreatePHI(values[i]->getType(), 2);
    either->addIncoming(values[i], last);
    either->addIncoming(otherwise[i], before);
    values[i] = either;
  }
  return values;
}

Values Code::If(const Condition& condition, const Values& otherwise, absl::FunctionRef<Values()> then) {
  if (condition.is_never) return otherwise;
  return condition.is_always() ? then() : If(Holds(condition), otherwise, then);
}

void Code::If(const Condition& condition, absl::FunctionRef<void()> then) {
  if (condition.is_always()) return then();
  if (!condition.is_never) If(Holds(condition), then);
}

void Code::If(Value* condition, absl::FunctionRef<void()> then) {
  If(condition, {}, [&] {
    then();
    return Values();
  });
}

void Code::IfElse(const Condition& condition, absl::FunctionRef<void()> then, absl::FunctionRef<void()> otherwise) {
  const auto giving_nothing = [](absl::FunctionRef<void()> arm) {
    return [arm] {
      arm();
      return Values();
    };
  };
  Choose(condition, giving_nothing(then), giving_nothing(otherwise));
}

Values Code::Choose(const Condition& condition, absl::FunctionRef<Values()> then,
                    absl::FunctionRef<Values()> otherwise) {
  if (condition.is_never || condition.is_always()) return condition.is_never ? otherwise() : then();
  llvm::BasicBlock* arms[] = {NewBlock("then"), NewBlock("else")};
  llvm::BasicBlock* after = NewBlock("after");
  builder_.CreateCondBr(Holds(condition), arms[0], arms[1]);
  Values given[2];
  for (const size_t at : {0U, 1U}) {
    builder_.SetInsertPoint(arms[at]);
    const Scope scope(*this);
    given[at] = (at == 0 ? then : otherwise)();
    builder_.CreateBr(after);
    arms[at] = builder_.GetInsertBlock();
  }
  after->moveAfter(builder_.GetInsertBlock());
  builder_.SetInsertPoint(after);
  Values values;
  for (size_t i = 0; i < given[0].size(); ++i) {
    llvm::PHINode* either = builder_.CreatePHI(given[0][i]->getType(), 2);
    for (const size_t at : {0U, 1U}) either->addIncoming(given[at][i], arms[at]);
    values.push_back(either);
  }
  return values;
}

Values Code::Loop(int64_t count, const Values& initial, absl::FunctionRef<Values(Index, const Values&)> body) {
  if (count <= 1) return count == 1 ? body({}, initial) : initial;
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* head = NewBlock("loop");
  builder_.CreateBr(head);
  builder_.SetInsertPoint(head);
  llvm::IntegerType* type = TypeFor({0, count});
  const auto carry = [&](Value* first) {
    llvm::PHINode* phi = builder_.CreatePHI(first->getType(), 2);
    phi->addIncoming(first, before);
    return phi;
  };
  llvm::PHINode* turn = carry(llvm::ConstantInt::get(type, 0));
  Values carried;
  for (Value* each : initial) carried.push_back(carry(each));

  const Scope scope(*this);
  Values last = body(Variable(turn, count - 1), carried);
  Value* next = builder_.CreateNUWAdd(turn, llvm::ConstantInt::get(type, 1));
  turn->addIncoming(next, builder_.GetInsertBlock());
  for (size_t i = 0; i < last.size(); ++i)
    llvm::cast<llvm::PHINode>(carried[i])->addIncoming(last[i], builder_.GetInsertBlock());
  llvm::BasicBlock* after = NewBlock("after");
  builder_.CreateCondBr(builder_.CreateICmpNE(next, llvm::ConstantInt::getSigned(type, count)), head, after);
  builder_.SetInsertPoint(after);
  return last;
}

// Or else ptxas would unroll it further, and may spill for that.
void Code::ForbidUnrolling() {
  llvm::LLVMContext& context = function_.getContext();
  llvm::MDNode* hint = llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
  llvm::MDNode* loop = llvm::MDNode::getDistinct(context, {nullptr, hint});
  loop->replaceOperandWith(0, loop);
  builder_.GetInsertBlock()->getSinglePredecessor()->getTerminator()->setMetadata(llvm::LLVMContext::MD_loop, loop);
}

Values Code::StridedLoop(Index first, int64_t step, int64_t limit, int64_t unroll, const Values& initial,
                         absl::FunctionRef<Values(std::span<const Index>, const Values&)> body) {
  const auto guarded = [&](Index at, const Values& carried) {
    return If(Below(at, limit), carried, [&] { return body({&at, 1}, carried); });
  };
  // A long loop is worth a second copy of its body: without the test, its loads can be issued several turns ahead.
  constexpr int64_t kLongLoop = 4;
  const int64_t whole_turns = limit / step;
  if (unroll == 1 && whole_turns < kLongLoop) {
    return Loop(CeilDiv(limit, step), initial,
                [&](Index turn, const Values& carried) { return guarded(algebra_.Add(first, turn, step), carried); });
  }
  const auto take = [&](Index from, int64_t count, const Values& carried) {
    Indices turns;
    for (int64_t at = 0; at < count; ++at) turns.push_back(from + at * step);
    return count == 0 ? carried : body(turns, carried);
  };
  const int64_t rounds = whole_turns / unroll;
  Values last = Loop(rounds, initial, [&](Index round, const Values& carried) {
    return take(algebra_.Add(first, round, unroll * step), unroll, carried);
  });
  if (rounds > 1 && unroll > 1) ForbidUnrolling();
  last = take(first + rounds * unroll * step, whole_turns % unroll, last);
  return guarded(first + whole_turns * step, last);
}

Values Code::While(const Values& initial, absl::FunctionRef<Value*(const Values&)> test,
                   absl::FunctionRef<Values(const Values&)> body) {
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* head = NewBlock("while");
  builder_.CreateBr(head);
  builder_.SetInsertPoint(head);
  Values carried;
  for (Value* each : initial) {
    carried.push_back(builder_.CreatePHI(each->getType(), 2));
    llvm::cast<llvm::PHINode>(carried.back())->addIncoming(each, before);
  }
  const Scope scope(*this);
  Value* goes_on = test(carried);
  llvm::BasicBlock* tested = builder_.GetInsertBlock();
  llvm::BasicBlock* inside = NewBlock("trip");
  builder_.SetInsertPoint(inside);
  const Values next = body(carried);
  for (size_t i = 0; i < next.size(); ++i)
    llvm::cast<llvm::PHINode>(carried[i])->addIncoming(next[i], builder_.GetInsertBlock());
  builder_.CreateBr(head);
  llvm::BasicBlock* after = NewBlock("after");
  llvm::BranchInst::Create(inside, after, goes_on, tested);
  builder_.SetInsertPoint(after);
  return carried;
}

void Code::Repeat(Value* initial, absl::FunctionRef<std::pair<Value*, Value*>(Value*)> body) {
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* head = NewBlock("repeat");
  builder_.CreateBr(head);
  builder_.SetInsertPoint(head);
  llvm::PHINode* carried = builder_.CreatePHI(initial->getType(), 2);
  carried->addIncoming(initial, before);
  const Scope scope(*this);
  const auto [next, is_done] = body(carried);
  carried->addIncoming(next, builder_.GetInsertBlock());
  llvm::BasicBlock* after = NewBlock("after");
  builder_.CreateCondBr(is_done, after, head);
  builder_.SetInsertPoint(after);
}

}  // namespace hlofuse::emit

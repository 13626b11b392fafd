#include "hlofuse/fusion/facts/index_algebra.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace hlofuse::algebra {
namespace {

// Ranges are loose, so they can pass what any true index does.
constexpr __int128_t kWidestRange = __int128_t{1} << 62;

int64_t FloorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

}  // namespace

Condition Conjunction(std::span<const Condition> conditions) {
  Condition all;
  for (const Condition& condition : conditions) {
    all.is_never |= condition.is_never;
    for (const auto& [sum, interval] : condition.bounds) {
      auto* known = std::ranges::find(all.bounds, sum, &Bound::sum);
      if (known == all.bounds.end()) known = &all.bounds.emplace_back(Bound{sum, interval});
      known->interval = {std::max(known->interval.low, interval.low), std::min(known->interval.high, interval.high)};
      all.is_never |= known->interval.low > known->interval.high;
    }
  }
  return all;
}

SumId IndexAlgebra::Intern(const Terms& terms) {
  const auto [found, is_new] = sum_ids_.try_emplace(terms, sums_.size());
  if (!is_new) return found->second;
  Sum sum{terms};
  for (const auto& [atom, factor] : terms) {
    int64_t& end = factor < 0 ? sum.range.low : sum.range.high;
    end =
        static_cast<int64_t>(std::clamp(end + __int128_t{factor} * atoms_[atom].highest, -kWidestRange, kWidestRange));
    sum.common_factor = std::gcd(sum.common_factor, factor);
  }
  return sums_.Add(std::move(sum));
}

Interval IndexAlgebra::RangeOf(Index index) const {
  const Interval range = sums_[index.sum].range;
  return {range.low + index.constant, range.high + index.constant};
}

bool IndexAlgebra::IsMultiple(Index index, int64_t factor) const {
  return index.constant % factor == 0 && sums_[index.sum].common_factor % factor == 0;
}

Index IndexAlgebra::Add(Index a, Index b, int64_t factor) {
  const int64_t constant = a.constant + factor * b.constant;
  if (b.is_constant() || factor == 0) return {a.sum, constant};
  if (a.is_constant() && factor == 1) return {b.sum, constant};
  Terms sum = terms(a.sum);
  for (const auto& [atom, times] : terms(b.sum)) {
    auto* at = std::ranges::lower_bound(sum, atom, {}, &Term::first);
    if (at == sum.end() || at->first != atom) at = sum.emplace(at, atom, 0);
    at->second += factor * times;
    if (at->second == 0) sum.erase(at);
  }
  return {Intern(sum), constant};
}

Index IndexAlgebra::AtomOf(Atom::Kind kind, Index argument, int64_t divisor) {
  const auto [found, is_new] = atom_ids_.try_emplace({kind, argument, divisor}, atoms_.size());
  if (is_new)
    atoms_.Add(
        {kind, argument, divisor, kind == Atom::Kind::kQuotient ? RangeOf(argument).high / divisor : divisor - 1});
  return Of(found->second);
}

const Atom* IndexAlgebra::AsAtom(Index index) const {
  const Terms& sum = terms(index.sum);
  return index.constant == 0 && sum.size() == 1 && sum.front().second == 1 ? &atoms_[sum.front().first] : nullptr;
}

std::pair<Index, Index> IndexAlgebra::TakeMultiples(Index index, int64_t divisor) {
  Terms multiples;
  Terms others;
  for (const auto& [atom, factor] : terms(index.sum)) {
    if (factor % divisor == 0) {
      multiples.emplace_back(atom, factor / divisor);
    } else {
      others.emplace_back(atom, factor);
    }
  }
  const Index rest{Intern(others), index.constant};
  const int64_t turns = FloorDiv(RangeOf(rest).low, divisor);
  return {{Intern(multiples), turns}, rest - turns * divisor};
}

IndexAlgebra::Split IndexAlgebra::SplitAtCommonFactor(Index index, int64_t divisor) {
  Terms by_size = terms(index.sum);
  std::ranges::sort(by_size, std::greater(), [](const Term& each) { return std::abs(each.second); });
  int64_t factor = divisor;
  for (const Term& each : by_size) {
    factor = std::gcd(factor, each.second);
    if (factor == 1) break;
    const auto [high, low] = TakeMultiples(index, factor);
    if (RangeOf(low).high < factor) return {factor, high, low};
  }
  return {};
}

Index IndexAlgebra::Quotient(Index index, int64_t divisor) {
  if (divisor == 1) return index;
  const auto [whole, rest] = TakeMultiples(index, divisor);
  if (RangeOf(rest).high < divisor) return whole;
  if (const Split split = SplitAtCommonFactor(rest, divisor); split.factor > 1)
    return Add(whole, Quotient(split.high, divisor / split.factor));
  if (const Atom* found = AsAtom(rest)) {
    const Atom inner = *found;
    if (inner.kind == Atom::Kind::kQuotient) return Add(whole, Quotient(inner.argument, inner.divisor * divisor));
    if (inner.kind == Atom::Kind::kRemainder && inner.divisor % divisor == 0)
      return Add(whole, Remainder(Quotient(inner.argument, divisor), inner.divisor / divisor));
  }
  return Add(whole, AtomOf(Atom::Kind::kQuotient, rest, divisor));
}

Index IndexAlgebra::Remainder(Index index, int64_t divisor) {
  const Index rest = TakeMultiples(index, divisor).second;
  if (RangeOf(rest).high < divisor) return rest;
  for (const auto& [id, factor] : Terms(terms(rest.sum))) {
    // An inner remainder that only drops multiples of this divisor need not be taken.
    const Atom inner = atoms_[id];
    if (inner.kind == Atom::Kind::kRemainder && factor * inner.divisor % divisor == 0)
      return Remainder(Add(Add(rest, Of(id), -factor), inner.argument, factor), divisor);
  }
  if (const Split split = SplitAtCommonFactor(rest, divisor); split.factor > 1)
    return Add(split.low, Remainder(split.high, divisor / split.factor), split.factor);
  return AtomOf(Atom::Kind::kRemainder, rest, divisor);
}

Index IndexAlgebra::Recombine(Index index) {
  const auto newest = [&](Index of) { return of.is_constant() ? Term() : terms(of.sum).back(); };
  for (size_t at = terms(index.sum).size(); at-- > 0;) {
    const auto [id, factor] = terms(index.sum)[at];
    const Atom atom = atoms_[id];
    if (atom.kind != Atom::Kind::kRemainder) continue;
    const Index quotient = Quotient(atom.argument, atom.divisor);
    const auto [partner, times] = newest(quotient);
    if (std::ranges::count(terms(index.sum), Term(partner, times * factor * atom.divisor)) == 0) continue;
    index = Add(Add(Add(index, Of(id), -factor), quotient, -factor * atom.divisor), atom.argument, factor);
    at = terms(index.sum).size();
  }
  return index;
}

Index IndexAlgebra::Linearize(std::span<const Index> coordinates, std::span<const int64_t> sizes) {
  Index offset;
  int64_t stride = 1;
  for (size_t d = sizes.size(); d-- > 0; stride *= sizes[d]) {
    if (sizes[d] != 1) offset = Add(offset, coordinates[d], stride);
  }
  return sizes.size() > 1 ? Recombine(offset) : offset;
}

Indices IndexAlgebra::Delinearize(Index offset, std::span<const int64_t> sizes) {
  Indices coordinates(sizes.size());
  const auto first =
      static_cast<size_t>(std::ranges::find_if(sizes, [](int64_t each) { return each != 1; }) - sizes.begin());
  for (size_t d = sizes.size(); d-- > first;) {
    coordinates[d] = d == first ? offset : Remainder(offset, sizes[d]);
    if (d != first) offset = Quotient(offset, sizes[d]);
  }
  return coordinates;
}

Indices IndexAlgebra::Regroup(std::span<const Index> coordinates, std::span<const int64_t> from,
                              std::span<const int64_t> to) {
  Indices result;
  while (!from.empty() && !to.empty()) {
    size_t taken = 1;
    size_t given = 1;
    for (int64_t have = from[0], want = to[0]; have != want;) {
      if (have < want) {
        have *= from[taken++];
      } else {
        want *= to[given++];
      }
    }
    for (const Index each : Delinearize(Linearize(coordinates.first(taken), from.first(taken)), to.first(given)))
      result.push_back(each);
    coordinates = coordinates.subspan(taken);
    from = from.subspan(taken);
    to = to.subspan(given);
  }
  result.resize(result.size() + to.size());
  return result;
}

void IndexAlgebra::RequireBelow(Index index, int64_t limit, Condition& condition) {
  const int64_t factor = std::max<int64_t>(1, sums_[index.sum].common_factor);
  const SumId sum = TakeMultiples({index.sum}, factor).first.sum;
  const Interval range = sums_[sum].range;
  const Interval allowed{std::max(range.low, -FloorDiv(index.constant, factor)),
                         std::min(range.high, FloorDiv(limit - 1 - index.constant, factor))};
  if (allowed.low > allowed.high) {
    condition.is_never = true;
  } else if (allowed != range) {
    condition.bounds.push_back({sum, allowed});
  }
}

}  // namespace hlofuse::algebra

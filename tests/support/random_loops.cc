#include "tests/support/random_loops.h"

#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"

#include "hlofuse/hlo/text/concat.h"
#include "tests/support/seeded_text.h"

namespace hlofuse {
namespace {

// `@a` and `@b` are arrays of `#R` rows of `#H`. `$` starts a fresh name, and `$r` is the result.
constexpr int kDotRecipes = 2;
constexpr const char* kRowRecipes[] = {
    "$r = s32[#R,#H] dot(@a, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
    "$r = s32[#R,#H] dot(@a, w), lhs_contracting_dims={1}, rhs_contracting_dims={1}",
    "$r = add(@a, @b)",
    "$r = xor(@a, @b)",
    "$r = reverse(@a), dimensions={1}",
    R"($s = reduce(@a, zero), dimensions={1}, to_apply=sum
$b = s32[#R,#H] broadcast($s), dimensions={0}
$r = xor(@b, $b))",
    "$p = pad(@a, zero), padding=0_0x1_-1\n$r = subtract($p, @b)",
    "$r = reduce-window(@a, zero), window={size=1x#H pad=0_0x#L_0}, to_apply=later",
    "$r = reduce-window(@a, zero), window={size=1x#H pad=0_0x0_#L}, to_apply=sum",
    R"($w = reduce-window(@a, zero), window={size=1x#H pad=0_0x#L_0}, to_apply=sum
$t = slice($w), slice={[0:#R], [#L:#H]}
$s = s32[#R] bitcast($t)
$b = s32[#R,#H] broadcast($s), dimensions={0}
$r = xor(@b, $b))",
    R"($n = s32[#R,1] iota(), iota_dimension=0
$c = slice(@b), slice={[0:#R], [0:1]}
$m = s32[] constant(#H)
$k = s32[#R,1] broadcast($m), dimensions={}
$j = remainder($c, $k)
$i = concatenate($n, $j), dimensions={1}
$u = s32[#R,1,1] bitcast($c)
$f = not(@a)
$s = scatter($f, $i, $u), update_window_dims={1,2}, inserted_window_dims={}, scatter_dims_to_operand_dims={0,1}, index_vector_dim=1, to_apply=sum
$r = xor($s, @b))",
};

// These also have the counter `i`, the state `u` that all rows share, and the stacked input `xs`.
constexpr const char* kTripRecipes[] = {
    R"($x = dynamic-slice(xs, i, zero, zero), dynamic_slice_sizes={1,#R,#H}
$b = s32[#R,#H] bitcast($x)
$r = add(@a, $b))",
    "$b = s32[#R,#H] broadcast(u), dimensions={1}\n$r = subtract(@a, $b)",
    "$c = concatenate(@a, @b), dimensions={1}\n$r = dynamic-slice($c, zero, i), dynamic_slice_sizes={#R,#H}",
};

constexpr const char* kAcrossRowsRecipes[] = {
    R"($s = reduce(@a, zero), dimensions={0}, to_apply=sum
$b = s32[#R,#H] broadcast($s), dimensions={1}
$r = xor(@b, $b))",
};

// Here the arrays are `#H` by `#R` by `#I`, and all but the last two keep each index of `#R` to itself.
constexpr const char* kStridedRecipes[] = {
    "$r = xor(@a, @b)",
    "$r = reverse(@a), dimensions={0,2}",
    "$p = pad(@a, zero), padding=1_-1x0_0x0_0\n$r = subtract($p, @b)",
    R"($s = reduce(@a, zero), dimensions={0,2}, to_apply=sum
$b = s32[#H,#R,#I] broadcast($s), dimensions={1}
$r = xor(@b, $b))",
    R"($t = s32[#R,#I,#H] transpose(@a), dimensions={1,2,0}
$s = reduce($t, zero), dimensions={2}, to_apply=most
$b = s32[#H,#R,#I] broadcast($s), dimensions={1,2}
$r = add(@b, $b))",
    "$c = concatenate(@a, @b), dimensions={0}\n$r = dynamic-slice($c, i, zero, zero), dynamic_slice_sizes={#H,#R,#I}",
    R"($x = dynamic-slice(xs, i, zero, zero, zero), dynamic_slice_sizes={1,#H,#R,#I}
$b = s32[#H,#R,#I] bitcast($x)
$r = add(@a, $b))",
    "$p = pad(@a, zero), padding=0_0x1_-1x0_0\n$r = add($p, @b)",
    "$m = s32[#R,#H,#I] bitcast(@a)\n$t = s32[#H,#R,#I] transpose($m), dimensions={1,0,2}\n$r = add($t, @b)",
};

// For an even number of rows. The first few reduce columns.
constexpr size_t kColumnRecipes = 2;
constexpr const char* kWholeArrayRecipes[] = {
    R"($x = s32[2,#Q,#H] bitcast(@a)
$s = reduce($x, zero), dimensions={1}, to_apply=most
$b = s32[2,#Q,#H] broadcast($s), dimensions={0,2}
$d = subtract($x, $b)
$t = reduce($d, zero), dimensions={1}, to_apply=sum
$c = s32[2,#Q,#H] broadcast($t), dimensions={0,2}
$y = xor($d, $c)
$r = s32[#R,#H] bitcast($y))",
    R"($x = s32[2,#Q,2,#G] bitcast(@a)
$s = reduce($x, zero), dimensions={1}, to_apply=sum
$m = reduce($s, zero), dimensions={2}, to_apply=most
$t = s32[2,2,#Q,#G] transpose($x), dimensions={0,2,1,3}
$b = s32[2,2,#Q,#G] broadcast($m), dimensions={0,1}
$d = xor($t, $b)
$y = s32[2,#Q,2,#G] transpose($d), dimensions={0,2,1,3}
$r = s32[#R,#H] bitcast($y))",
    R"($p = s32[#N] bitcast(@a)
$i = s32[#N,1] bitcast(@b)
$m = s32[] constant(9)
$k = s32[#N,1] broadcast($m), dimensions={}
$j = remainder($i, $k)
$u = s32[#N,1] bitcast($p)
$f = s32[8] iota(), iota_dimension=0
$s = scatter($f, $j, $u), update_window_dims={1}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=most
$g = s32[8] broadcast($m), dimensions={}
$c = scatter($g, $j, $k), update_window_dims={1}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
$e = xor($s, $c)
$t = reduce($e, zero), dimensions={0}, to_apply=sum
$b = s32[#R,#H] broadcast($t), dimensions={}
$r = add(@a, $b))",
    R"($n = s32[#R,1] iota(), iota_dimension=0
$m = s32[] constant(13)
$k = s32[#R,1] broadcast($m), dimensions={}
$j = divide($n, $k)
$u = s32[#R,1,#H] bitcast(@a)
$f = negate(@b)
$r = scatter($f, $j, $u), update_window_dims={1,2}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, indices_are_sorted=true, to_apply=sum)",
    R"($n = s32[#N,1] iota(), iota_dimension=0
$m = s32[] constant(5)
$k = s32[#N,1] broadcast($m), dimensions={}
$j = divide($n, $k)
$u = s32[#N,1] bitcast(@a)
$g = s32[#N] bitcast(@b)
$f = negate($g)
$s = scatter($f, $j, $u), update_window_dims={1}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, indices_are_sorted=true, to_apply=sum
$r = s32[#R,#H] bitcast($s))",
};

class LoopText : SeededText {
 public:
  explicit LoopText(uint32_t seed) : SeededText(seed) {}

  Module Loop() {
    rows_ = OneOf({1, 6, 37, 150});
    length_ = OneOf({2, 4, 24, 32});
    const size_t kind = Below(5);
    return Parse(kind == 0 ? BatchedLoop() : CountedLoop(kind));
  }

  Module RowWork() {
    rows_ = OneOf({2, 74, 160});
    length_ = OneOf({6, 16, 64, 256});
    // Products of long rows would stay with a library.
    std::vector<const char*> recipes(std::begin(kRowRecipes) + (length_ > 16 ? kDotRecipes : 0), std::end(kRowRecipes));
    recipes.insert(recipes.end(), std::begin(kWholeArrayRecipes), std::end(kWholeArrayRecipes));
    return EntryOf(recipes);
  }

  Module ColumnWork() {
    rows_ = OneOf({260, 274, 512});
    length_ = OneOf({256, 288, 320});
    return EntryOf(std::span(kWholeArrayRecipes).first(kColumnRecipes));
  }

  // The state `u` never reads the others, and is stacked as it is.
  Module StridedLoop() {
    rows_ = OneOf({37, 150});
    length_ = OneOf({2, 3});
    const std::string start = Unpack({"i", "a", "b", "u", "ys", "us", "xs"}) + "end = s32[] constant(5)\n";
    const std::string work = AddWork(kStridedRecipes);
    const std::string other = Recent();
    const std::string text = absl::StrReplaceAll(
        Concat("test {\n", start, "ROOT more = compare(i, end), direction=LT\n}\ntrip {\n", start, work,
               R"(y = s32[1,#H,#R,#I] bitcast(@last)
more_ys = dynamic-update-slice(ys, y, i, zero, zero, zero)
more_us = dynamic-update-slice(us, u, i, zero)
ROOT all = tuple(add(i, one), @last, @other, not(u), more_ys, more_us, xs)
}
ENTRY main {
a = s32[#H,#R,#I] parameter(0)
u = s32[1,#R] parameter(1)
xs = s32[5,#H,#R,#I] parameter(2)
zero = s32[] constant(0)
b = s32[#H,#R,#I] iota(), iota_dimension=1
ys = s32[5,#H,#R,#I] broadcast(zero), dimensions={}
us = s32[5,#R] broadcast(zero), dimensions={}
loop = while(tuple(zero, a, b, u, ys, us, xs)), condition=test, body=trip@config
last = get-tuple-element(loop), index=1
shared = get-tuple-element(loop), index=3
all_ys = get-tuple-element(loop), index=4
all_us = get-tuple-element(loop), index=5
ROOT results = tuple(last, shared, all_ys, all_us)
}
)"),
        {{"@state", "(s32[], s32[#H,#R,#I], s32[#H,#R,#I], s32[1,#R], s32[5,#H,#R,#I], s32[5,#R], s32[5,#H,#R,#I])"},
         {"@last", arrays_.back()},
         {"@other", other},
         {"@config", Below(3) == 0 ? "" : R"(, backend_config={"known_trip_count":{"n":"5"}})"}});
    return Parse(absl::StrReplaceAll(text, {{"#I", Below(2) == 0 ? "1" : "2"}}));
  }

 private:
  std::string Recent() { return arrays_[arrays_.size() - 1 - Below(std::min<size_t>(3, arrays_.size()))]; }

  Module EntryOf(std::span<const char* const> recipes) {
    const std::string work = AddWork(recipes);
    return Parse(
        Concat("ENTRY main {\na = s32[#R,#H] parameter(0)\nb = s32[#R,#H] parameter(1)\nw = s32[#H,#H] parameter(2)\n",
               "zero = s32[] constant(0)\n", work, "ROOT results = tuple(", arrays_.back(), ", ", Recent(), ")\n}\n"));
  }

  std::string AddWork(std::span<const char* const> recipes) {
    std::string lines;
    for (size_t steps = 2 + Below(4); steps > 0; --steps) {
      const std::string name = Concat("v", arrays_.size());
      const std::string a = arrays_.back();
      const std::string b = Recent();
      lines += absl::StrReplaceAll(recipes[Below(recipes.size())], {{"@a", a}, {"@b", b}, {"$", name}}) + "\n";
      arrays_.push_back(name + "r");
    }
    return lines;
  }

  static std::string Unpack(std::initializer_list<const char*> names) {
    std::string lines = "state = @state parameter(0)\nzero = s32[] constant(0)\none = s32[] constant(1)\n";
    int index = 0;
    for (const char* each : names) lines += Concat(each, " = get-tuple-element(state), index=", index++, "\n");
    return lines;
  }

  std::string BatchedLoop() {
    const std::string start =
        Unpack({"n", "a", "b", "w"}) +
        "ends = s32[#R] broadcast(zero), dimensions={}\nactive = compare(n, ends), direction=GT\n";
    const std::string work = AddWork(kRowRecipes);
    return absl::StrReplaceAll(
        Concat("test {\n", start,
               "no = pred[] constant(false)\nROOT more = reduce(active, no), dimensions={0}, to_apply=any\n}\n",
               "trip {\n", start, work,
               R"(step = s32[] constant(9)
steps = s32[#R] broadcast(step), dimensions={}
less = subtract(n, steps)
left = select(active, less, n)
mask = pred[#R,#H] broadcast(active), dimensions={0}
next = select(mask, )",
               arrays_.back(), R"(, a)
ROOT all = tuple(left, next, b, w)
}
ENTRY main {
n = s32[#R] parameter(0)
a = s32[#R,#H] parameter(1)
b = s32[#R,#H] parameter(2)
w = s32[#H,#H] parameter(3)
start = tuple(n, a, b, w)
loop = while(start), condition=test, body=trip
left = get-tuple-element(loop), index=0
last = get-tuple-element(loop), index=1
ROOT results = tuple(left, last)
}
)"),
        {{"@state", "(s32[#R], s32[#R,#H], s32[#R,#H], s32[#H,#H])"}});
  }

  // Of kind 1 the length is not known, 2 fills its stacks backwards, and 3 leaves their last slices as they were.
  std::string CountedLoop(size_t kind) {
    const int64_t slices = OneOf({2, 5, 9});
    const int64_t trips = kind == 3 ? slices - 1 : slices;
    std::vector<const char*> recipes(std::begin(kRowRecipes), std::end(kRowRecipes));
    for (int twice = 0; twice < 2; ++twice)
      recipes.insert(recipes.end(), std::begin(kTripRecipes), std::end(kTripRecipes));
    recipes.insert(recipes.end(), std::begin(kAcrossRowsRecipes), std::end(kAcrossRowsRecipes));
    const std::string start = Unpack({"i", "a", "b", "u", "ys", "us", "xs", "w"}) + "end = s32[] constant(@trips)\n";
    const std::string work = AddWork(recipes);
    const std::string other = Recent();
    return absl::StrReplaceAll(
        Concat("test {\n", start, "ROOT more = compare(i, end), direction=LT\n}\ntrip {\n", start, work,
               R"(j = add(i, one)
back = subtract(end, j)
v = s32[#H] dot(u, w), lhs_contracting_dims={0}, rhs_contracting_dims={0}
y = s32[1,#R,#H] bitcast(@last)
more_ys = dynamic-update-slice(ys, y, @place, zero, zero)
row = s32[1,#H] bitcast(v)
more_us = dynamic-update-slice(us, row, @place, zero)
ROOT all = tuple(j, @last, @other, v, more_ys, more_us, xs, w)
}
ENTRY main {
a = s32[#R,#H] parameter(0)
u = s32[#H] parameter(1)
xs = s32[@slices,#R,#H] parameter(2)
w = s32[#H,#H] parameter(3)
zero = s32[] constant(0)
seven = s32[] constant(7)
b = s32[#R,#H] iota(), iota_dimension=0
ys = s32[@slices,#R,#H] broadcast(seven), dimensions={}
us = s32[@slices,#H] broadcast(seven), dimensions={}
start = tuple(zero, a, b, u, ys, us, xs, w)
loop = while(start), condition=test, body=trip@config
count = get-tuple-element(loop), index=0
last = get-tuple-element(loop), index=1
shared = get-tuple-element(loop), index=3
all_ys = get-tuple-element(loop), index=4
all_us = get-tuple-element(loop), index=5
ROOT results = tuple(last, shared, count, all_ys, all_us)
}
)"),
        {{"@state", Concat("(s32[], s32[#R,#H], s32[#R,#H], s32[#H], s32[", slices, ",#R,#H], s32[", slices,
                           ",#H], s32[", slices, ",#R,#H], s32[#H,#H])")},
         {"@trips", Concat(trips)},
         {"@slices", Concat(slices)},
         {"@last", arrays_.back()},
         {"@other", other},
         {"@place", kind == 2 ? "back" : "i"},
         {"@config", kind == 1 ? "" : Concat(R"(, backend_config={"known_trip_count":{"n":")", trips, "\"}}")}});
  }

  std::vector<std::string> arrays_ = {"b", "a"};
};

}  // namespace

Module RandomLoop(uint32_t seed) { return LoopText(seed).Loop(); }
Module RandomRowWork(uint32_t seed) { return LoopText(seed).RowWork(); }
Module RandomColumnWork(uint32_t seed) { return LoopText(seed).ColumnWork(); }
Module RandomStridedLoop(uint32_t seed) { return LoopText(seed).StridedLoop(); }

}  // namespace hlofuse

#include "tests/support/random_patterns.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"

#include "hlofuse/hlo/text/concat.h"
#include "tests/support/seeded_text.h"

namespace hlofuse {
namespace {

class PatternText : SeededText {
 public:
  explicit PatternText(uint32_t seed) : SeededText(seed) {}

  Module SortedScatters() {
    rows_ = OneOf({45, 70, 300});
    length_ = OneOf({160, 450, 700});
    return Parse(
        absl::StrReplaceAll(R"(ENTRY main {
a = s32[#N,1] parameter(0)
b = s32[#R] parameter(1)
n = s32[#N,1] iota(), iota_dimension=0
run = s32[] constant(@run)
runs = s32[#N,1] broadcast(run), dimensions={}
step = s32[] constant(@step)
steps = s32[#N,1] broadcast(step), dimensions={}
spaced = multiply(divide(n, runs), steps)
j = s32[#N,1] opt-barrier(subtract(spaced, steps))
fill = s32[#R] broadcast(step), dimensions={}
s = scatter(@start, j, a), @form, to_apply=sum
m = scatter(fill, j, xor(a, n)), @form, to_apply=most
ROOT results = @results
}
)",
                            {{"@run", Concat(OneOf({61, 500, 1301}))},
                             {"@step", Concat(OneOf({1, 3}))},
                             {"@start", Below(2) == 0 ? "fill" : "b"},
                             {"@results", Below(2) == 0 ? "tuple(s, m)" : "subtract(s, m)"},
                             {"@form",
                              "update_window_dims={1}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, "
                              "index_vector_dim=1, indices_are_sorted=true"}}));
  }

  Module TreeOfWindows() {
    rows_ = OneOf({1, 1, 2});
    length_ = rows_ == 1 ? OneOf({16'400, 24'002, 135'001}) : OneOf({16'401, 17'000});
    // Each level sums runs of 16, and adds the running total of the runs' ends, which the next level gives.
    std::string up;
    std::string down;
    int64_t length = length_;
    for (; length > 16; length = (length + 15) / 16) {
      const int64_t runs = (length + 15) / 16;
      const std::vector<std::pair<absl::string_view, std::string>> names = {{"@n", Concat(length)},
                                                                            {"@runs", Concat(runs)},
                                                                            {"@extra", Concat(16 * runs - length)},
                                                                            {"@all", Concat(16 * runs)}};
      up += absl::StrReplaceAll(R"(p@n = pad(x@n, zero), padding=0_0x0_@extra
r@n = s32[#R,@runs,16] bitcast(p@n)
w@n = reduce-window(r@n, zero), window={size=1x1x16 pad=0_0x0_0x15_0}, to_apply=@fold
e@n = slice(w@n), slice={[0:#R], [0:@runs], [15:16]}
x@runs = s32[#R,@runs] bitcast(e@n)
)",
                                names);
      down.insert(0, absl::StrReplaceAll(R"(s@n = pad(y@runs, zero), padding=0_0x1_-1
b@n = s32[#R,@runs,16] broadcast(s@n), dimensions={0,1}
j@n = @op(w@n, b@n)
f@n = s32[#R,@all] bitcast(j@n)
y@n = slice(f@n), slice={[0:#R], [0:@n]}
)",
                                         names));
    }
    const bool adds = Below(3) > 0;
    return Parse(absl::StrReplaceAll(
        Concat("ENTRY main {\na = s32[#R,#H] parameter(0)\nzero = s32[] constant(0)\nx#H = negate(a)\n", up, "y",
               length, " = reduce-window(x", length, ", zero), window={size=1x", length, " pad=0_0x", length - 1,
               "_0}, to_apply=@fold\n", down, "ROOT z = xor(y#H, a)\n}\n"),
        {{"@fold", adds ? "sum" : "most"}, {"@op", adds ? "add" : "maximum"}}));
  }

  Module AllPairs() {
    rows_ = OneOf({70, 131, 250});
    length_ = OneOf({250, 500, 512});
    return Parse(absl::StrReplaceAll(
        R"(body {
x = s32[#H,3] parameter(0)
z = s32[#R,3] parameter(1)
w = s32[#H,#R] parameter(2)
zero = s32[] constant(0)
turned = s32[3,#H]{1,0} transpose(x), dimensions={1,0}
xs = s32[#R,3,#H] broadcast(turned), dimensions={1,2}
zs = s32[#R,3,#H] broadcast(z), dimensions={0,1}
d = divide(multiply(xs, xs), subtract(xs, zs))
r = reduce(remainder(d, zs), zero), dimensions={1}, to_apply=sum
t = s32[#H,#R]{1,0} transpose(r), dimensions={1,0}
k = power(xor(t, w), w)
back = s32[#R,#H]{1,0} transpose(k), dimensions={1,0}
ks = s32[#R,3,#H] broadcast(back), dimensions={0,2}
f = divide(ks, d)
dx = s32[3,#H]@layout reduce(f, zero), dimensions={0}, to_apply=sum
dz = reduce(abs(f), zero), dimensions=@along, to_apply=most
each = reduce(xor(f, d), zero), dimensions={2}, to_apply=sum
dl = reduce(each, zero), dimensions={0}, to_apply=sum
total = reduce(k, zero), dimensions={0,1}, to_apply=sum
ROOT all = tuple(dx, negate(dz), dl, total)
}
ENTRY main {
x = s32[#H,3] parameter(0)
z = s32[#R,3] parameter(1)
w = s32[#H,#R] parameter(2)
ROOT f = fusion(x, z, w), kind=kCustom, calls=body, backend_config={"fusion_backend_config":{"kind":"__hlofuse_all-pairs"}}
}
)",
        {{"@layout", Below(2) == 0 ? "{0,1}" : "{1,0}"}, {"@along", Below(2) == 0 ? "{2}" : "{1,2}"}}));
  }

  Module TopK(bool as_fusion) {
    length_ = OneOf({3, 9, 40, 250, 1000, 2501, 17'000});
    rows_ = length_ < 1000 ? OneOf({1, 37}) : OneOf({1, 2});
    const int64_t count = std::min(OneOf({1, 2, 7, 40}), length_ - 1);
    const int64_t start = Below(2) == 0 ? 0 : length_ - count;
    constexpr const char* kKeys[] = {"negate(x)", "add(x, n)", "reverse(x), dimensions={1}"};
    constexpr const char* kOrders[] = {"not(places)", "reverse(places), dimensions={1}", "add(places, values)"};
    const std::string order = kOrders[Below(std::size(kOrders))];
    const int64_t order_start = order.starts_with("reverse") ? length_ - count - start : start;
    const std::string body = absl::StrReplaceAll(R"({
x = s32[#R,#H] parameter(0)
n = s32[#R,#H] iota(), iota_dimension=1
keys = @keys
sorted = (s32[#R,#H], s32[#R,#H]) sort(keys, n), dimensions={1}, is_stable=true, to_apply=before
values = get-tuple-element(sorted), index=0
places = get-tuple-element(sorted), index=1
order = @order
chosen = slice(order), slice={[0:#R], [@chosen]}
kept = slice(values), slice={[0:#R], [@kept]}
zero = s32[] constant(0)
total = reduce(kept, zero), dimensions={1}, to_apply=sum
ROOT both = tuple(chosen, total)
}
)",
                                                 {{"@keys", kKeys[Below(std::size(kKeys))]},
                                                  {"@order", order},
                                                  {"@chosen", Concat(order_start, ":", order_start + count)},
                                                  {"@kept", Concat(start, ":", start + count)}});
    const std::string comparator = Concat(R"(before {
a = s32[] parameter(0)
b = s32[] parameter(1)
i = s32[] parameter(2)
j = s32[] parameter(3)
ROOT r = compare(a, b), direction=)",
                                          Below(2) == 0 ? "LT" : "GT", "\n}\n");
    if (!as_fusion) return Parse(Concat(comparator, "ENTRY main ", body));
    return Parse(Concat(comparator, "body ", body, "ENTRY main {\np = s32[#R,#H] parameter(0)\nROOT f = (s32[#R,",
                        count, R"(], s32[#R]) fusion(p), kind=kCustom, calls=body, )",
                        R"(backend_config={"fusion_backend_config":{"kind":"__hlofuse_top-k"}})", "\n}\n"));
  }
};

}  // namespace

Module RandomSegments(uint32_t seed) { return PatternText(seed).SortedScatters(); }
Module RandomScanTree(uint32_t seed) { return PatternText(seed).TreeOfWindows(); }
Module RandomPairs(uint32_t seed) { return PatternText(seed).AllPairs(); }
Module RandomTopK(uint32_t seed) { return PatternText(seed).TopK(/*as_fusion=*/true); }
Module RandomUnfusedTopK(uint32_t seed) { return PatternText(seed).TopK(/*as_fusion=*/false); }

}  // namespace hlofuse

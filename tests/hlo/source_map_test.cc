#include "hlofuse/hlo/source_map.h"

#include <string>

#include "gmock/gmock.h"

#include "hlofuse/hlo/passes.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

constexpr const char* kModuleWithFrames = R"(HloModule m

FileNames
1 "model.py"
2 "/env/site-packages/flax/linear.py"

FunctionNames
1 "step"
2 "layer"
3 "__call__"

FileLocations
1 {file_name_id=1 function_name_id=1 line=30}
2 {file_name_id=1 function_name_id=2 line=12}
3 {file_name_id=2 function_name_id=3 line=99}

StackFrames
1 {file_location_id=1 parent_frame_id=1}
2 {file_location_id=2 parent_frame_id=2}
3 {file_location_id=3 parent_frame_id=3}

ENTRY main {
  bare = f32[] parameter(0)
  own = f32[] negate(bare), metadata={op_name="jit(step)/neg" stack_frame_id=2}
  installed = f32[] negate(own), metadata={stack_frame_id=3}
  old = f32[] negate(installed), metadata={op_name="a \"b\"" source_file="old.py" source_line=7}
  ROOT lost = f32[] negate(old), metadata={op_name="neg" stack_frame_id=40}
})";

TEST(SourceMap, ReadsFramesAndOldMetadata) {
  const Module module = ParseOrThrow(kModuleWithFrames);
  SourceMap map(module);
  const auto describe = [&](std::string_view name) {
    const auto [location, op_name] = map.Of(*Named(module, name));
    return Concat(location.file, "|", location.line, "|", location.function, "|", op_name);
  };
  EXPECT_EQ(describe("bare"), "|0||");
  EXPECT_EQ(describe("own"), "model.py|12|layer|jit(step)/neg");
  EXPECT_EQ(describe("installed"), "model.py|12|layer|");
  EXPECT_EQ(describe("old"), "old.py|7||a \"b\"");
  EXPECT_EQ(describe("lost"), "|0||neg");
}

TEST(SourceMap, SearchesTheCallersOfAFrame) {
  const Module module = ParseOrThrow(kModuleWithFrames);
  SourceMap map(module);
  const auto passes_through = [&](int64_t line) {
    return map.AnyFrame(*Named(module, "own"), [&](const SourceLocation& each) { return each.line == line; });
  };
  EXPECT_TRUE(passes_through(30));
  EXPECT_FALSE(passes_through(99));
}

TEST(SourceMap, AnInlinedOpWithNoLineHasItsCalls) {
  Module module = ParseOrThrow(R"(
inner { p = f32[] parameter(0) ROOT e = exponential(p), metadata={op_name="exp"} }
outer {
  q = f32[] parameter(0)
  c = call(q), to_apply=inner
  ROOT n = negate(c), metadata={source_file="model.py" source_line=3}
}
ENTRY main { x = f32[] parameter(0) ROOT y = call(x), to_apply=outer, metadata={source_file="model.py" source_line=8} })");
  ASSERT_EQ(InlineCalls(module), absl::OkStatus());
  SourceMap map(module);
  const Computation& entry = module[module.entry()];
  const Instruction& negate = entry[entry.root];
  EXPECT_EQ(map.Of(entry[negate.operand(0)]).location.line, 8);
  EXPECT_EQ(map.Of(negate).location.line, 3);
  EXPECT_TRUE(map.AnyFrame(negate, [](const SourceLocation& each) { return each.line == 8; }));
}

}  // namespace
}  // namespace hlofuse

// What can be told of a kernel from its PTX, and from ptxas where CUDA_HOME has it.
#include <cstdio>
#include <cstdlib>
#include <regex>

#include "gmock/gmock.h"

#include "hlofuse/emitters/emit.h"
#include "hlofuse/fusion/kernels.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/sample_kernels.h"

namespace hlofuse {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string OnlyPtx(const Module& module, const Device& device = H100().device()) {
  launch::Program program = Emit(Fuse(module, Target::Native(device)).value(), device).value();
  EXPECT_EQ(program.manifest.kernels.size(), 1);
  return program.files.at(program.manifest.kernels.front().file);
}

Module Negation(const std::string& shape) {
  return ParseOrThrow(Concat("x = ", shape, " parameter(0)\nROOT y = negate(x)"));
}

TEST(Ptx, LoopsMove128BitsAndReadThroughTheReadOnlyCache) {
  for (const char* type : {"f32", "bf16", "s8"}) {
    const std::string ptx = OnlyPtx(Negation(Concat(type, "[4096,4096]")));
    EXPECT_THAT(ptx, testing::ContainsRegex(R"(ld\.global\.nc\.(v4\..32|v2\..64))")) << type;
    EXPECT_THAT(ptx, testing::ContainsRegex(R"(st\.global\.(v4\..32|v2\..64))")) << type;
    EXPECT_THAT(ptx, Not(HasSubstr(".local"))) << type;
  }
}

TEST(Ptx, IndicesAre32BitsUnlessAnArrayIsTooLarge) {
  const auto wide = testing::ContainsRegex(R"((mul\.lo|shl)\.[sub]64)");
  const auto row_major = [](const std::string& size) {
    return OnlyPtx(ParseOrThrow(Concat("x = s8[", size, "] parameter(0)\nb = s8[", size, ",", size,
                                       "] broadcast(x), dimensions={0}\nROOT y = negate(b)")));
  };
  EXPECT_THAT(row_major("1000"), Not(wide));
  EXPECT_THAT(row_major("1000000"), wide);
}

TEST(Ptx, IndexArithmeticThatCancelsIsNotEmitted) {
  const std::string ptx =
      OnlyPtx(ParseOrThrow("x = f32[300,700] parameter(0)\na = f32[21,100,100] bitcast(x)\nb = negate(a)\nc = "
                           "f32[7,30000] reshape(b)\nROOT d = abs(c)"));
  EXPECT_THAT(ptx, Not(testing::ContainsRegex(R"(div\.|rem\.|mul\.hi)")));
}

TEST(Ptx, ReductionsShuffleAndUseNoFloatAtomics) {
  const std::string ptx = OnlyPtx(Sample("gradient_norm"));
  EXPECT_THAT(ptx, HasSubstr("shfl.sync"));
  EXPECT_THAT(ptx, Not(testing::ContainsRegex(R"((atom|red)\.[a-z.]*\.f(16|32|64))")));
}

TEST(Ptx, LaterGpusGetTheNewestTargetThatTheirDriverCompiles) {
  Device device = H100().device();
  for (const auto& [capability, target] : {std::pair(75, "sm_75"), {86, "sm_86"}, {90, "sm_90"}, {120, "sm_90"}}) {
    device.compute_capability = capability;
    EXPECT_THAT(OnlyPtx(Negation("f32[8]"), device), HasSubstr(Concat(".target ", target, "\n")));
  }
  device.compute_capability = 70;
  EXPECT_FALSE(Emit(Negation("f32[8]"), device).ok());
}

class Ptxas : public testing::Test {
 protected:
  void SetUp() override {
    const char* home = std::getenv("CUDA_HOME");
    if (home == nullptr || !std::filesystem::exists(Concat(home, "/bin/ptxas")))
      GTEST_SKIP() << "CUDA_HOME has no ptxas";
  }

  struct Usage {
    int64_t registers = 0;
    int64_t spilled_bytes = 0;
  };

  static Usage Assemble(const std::string& ptx, const std::string& architecture) {
    const std::string path = Concat(testing::TempDir(), "hlofuse_", getpid());
    std::ofstream(path + ".ptx") << ptx;
    setenv("KERNEL", path.c_str(), 1);
    const std::string command = R"("$CUDA_HOME/bin/ptxas" -v -o "$KERNEL.cubin" "$KERNEL.ptx" 2>"$KERNEL.log" -arch=)";
    const int status = std::system((command + architecture).c_str());
    const std::string log = ReadText(path + ".log");
    for (const char* each : {".ptx", ".cubin", ".log"}) std::filesystem::remove(path + each);
    EXPECT_EQ(status, 0) << log;
    const auto number = [&](const char* pattern) {
      std::smatch match;
      return std::regex_search(log, match, std::regex(pattern)) ? std::stol(match[1]) : -1;
    };
    return {number(R"(Used (\d+) registers)"), number(R"((\d+) bytes spill stores)")};
  }
};

TEST_F(Ptxas, SamplesAssembleWithoutSpillsAndNearTheirEstimatedRegisters) {
  for (const char* id : {"h100-sxm", "t4"}) {
    const Target target = Target::Native(FindDevice(id).value());
    for (const std::string& name : SampleNames()) {
      SCOPED_TRACE(Concat(name, " on ", id));
      const Module fused = Fuse(Sample(name), target).value();
      const launch::Program program = Emit(fused, target.device()).value();
      const std::vector<Kernel> kernels = ListKernels(fused, target).kernels;
      for (size_t at = 0; at < kernels.size(); ++at) {
        const Usage usage =
            Assemble(program.files.at(program.manifest.kernels[at].file), program.manifest.architecture);
        EXPECT_EQ(usage.spilled_bytes, 0);
        EXPECT_NEAR(usage.registers, kernels[at].registers_per_thread, 32);
      }
    }
  }
}

TEST_F(Ptxas, TheKernelThatThePlannerSplitsDoesSpillAndItsPiecesDoNot) {
  const auto spilled_bytes = [](const Target& target) {
    const launch::Program program = Emit(Fuse(ManyLiveValues(400), target).value(), target.device()).value();
    int64_t bytes = 0;
    for (const launch::KernelEntry& each : program.manifest.kernels)
      bytes += Assemble(program.files.at(each.file), program.manifest.architecture).spilled_bytes;
    return bytes;
  };
  EXPECT_GT(spilled_bytes(H100()), 0);
  EXPECT_EQ(spilled_bytes(NativeH100()), 0);
}

}  // namespace
}  // namespace hlofuse

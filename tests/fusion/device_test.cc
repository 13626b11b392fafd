#include "hlofuse/fusion/device.h"

#include <string>
#include <utility>

#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

#include "hlofuse/fusion/device/catalogue.h"
#include "hlofuse/fusion/device/probes.h"
#include "hlofuse/fusion/plan.h"
#include "hlofuse/hlo/text/concat.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

std::string IdOrError(std::string_view name) {
  const absl::StatusOr<Device> device = FindDevice(name);
  return device.ok() ? device->id : std::string(device.status().message());
}

TEST(Devices, AreFoundByAnySpelling) {
  const std::pair<const char*, const char*> cases[] = {{"TPU 7x", "tpu-7x"},
                                                       {"TPU7x", "tpu-7x"},
                                                       {" tpu  7X ", "tpu-7x"},
                                                       {"tpu7x", "tpu-7x"},
                                                       {"7x", "tpu-7x"},
                                                       {"TPU7", "tpu-7"},
                                                       {"TPU v5", "tpu-v5p"},
                                                       {"v5p-8", "tpu-v5p"},
                                                       {"TPU v5 lite", "tpu-v5e"},
                                                       {"v5e", "tpu-v5e"},
                                                       {"v5litepod-16", "tpu-v5e"},
                                                       {"NVIDIA_H100_80GB_HBM3", "h100-sxm"},
                                                       {"h100 sxm", "h100-sxm"},
                                                       {"p5.48xlarge", "h100-sxm"},
                                                       {"NVIDIA H100 80GB", "h100-sxm"},
                                                       {"NVIDIA A100 80GB", "a100-sxm-80"},
                                                       {"nvidia-tesla-a100", "a100-sxm-40"},
                                                       {"RTX 4090", "rtx4090"},
                                                       {"AMD Instinct MI355X", "mi355x"},
                                                       {"nvidia-gb200", "gb200"},
                                                       {"Intel(R) Data Center GPU Max 1100", "pvc-1100"}};
  for (const auto& [name, id] : cases) EXPECT_EQ(IdOrError(name), id) << name;
}

// Two devices that shared a key would both be found as the first.
TEST(Devices, ShareNoSpelling) {
  for (const CatalogueEntry& each : Catalogue()) {
    const std::string spellings = Concat(each.spellings, "|", each.device.name, "| ", each.device.id);
    for (const absl::string_view name : absl::StrSplit(spellings, '|', absl::SkipEmpty()))
      EXPECT_EQ(IdOrError(std::string(name)), each.device.id) << name;
  }
}

TEST(Devices, EachGpuArchitectureHasATypicalProduct) {
  for (const Device& each : KnownDevices()) {
    if (each.platform == Platform::kTpu) continue;
    EXPECT_EQ(FindDevice(TypicalDeviceId(each.architecture)).value().architecture, each.architecture);
  }
}

TEST(Devices, HaveTheFiguresOfTheirDriversAndDataSheets) {
  EXPECT_EQ(FindDevice("h200")->l2_cache_bytes, 60 << 20);
  for (const auto& [id, clock_ghz] : {std::pair("mi350x", 2.2), {"mi355x", 2.4}}) {
    const Device device = FindDevice(id).value();
    EXPECT_EQ(device.clock_ghz, clock_ghz);
    EXPECT_EQ(device.core_count, 256);
    EXPECT_EQ(device.memory_bytes, int64_t{288} << 30);
    EXPECT_EQ(device.shared_memory_per_core_bytes, 160 << 10);
  }
}

TEST(Devices, AnAmbiguousNameListsItsCandidates) {
  const std::pair<const char*, const char*> cases[] = {{"A100", "a100-sxm-40, a100-sxm-80 or a100-pcie-80"},
                                                       {"NVIDIA H100", "h100-sxm or h100-pcie"},
                                                       {"v5", "tpu-v5e or tpu-v5p"},
                                                       {"gfx950", "mi350x or mi355x"},
                                                       {"gfx90a:sramecc+:xnack-", "mi210, mi250x"},
                                                       {"AMD Instinct MI250X / MI250", "mi210, mi250x"}};
  for (const auto& [name, candidates] : cases)
    EXPECT_THAT(IdOrError(name),
                testing::StartsWith(Concat("ambiguous device '", name, "'; it could be ", candidates)));
}

TEST(Devices, APartOfANameIsOnlyASuggestion) {
  const std::pair<const char*, const char*> cases[] = {{"NVIDIA A10G", "a10"},
                                                       {"NVIDIA H20", "h200"},
                                                       {"NVIDIA A100-SXM4-40GB MIG 1g.5gb", "a100-sxm-40"},
                                                       {"h200-8", "h200"}};
  for (const auto& [name, near] : cases) {
    EXPECT_THAT(IdOrError(name), testing::StartsWith(Concat("unknown device '", name, "'")));
    EXPECT_THAT(IdOrError(name), testing::ContainsRegex(Concat("Did you mean.* ", near, "[ ?]")));
  }
}

constexpr const char* kSoftplus = R"(
  x = f32[4096,4096] parameter(0)
  e = exponential(x)
  ROOT l = log-plus-one(e))";

TEST(Devices, EachGpuCanBePlannedForAndNoTpu) {
  const Module module = ParseOrThrow(kSoftplus);
  for (const Device& each : KnownDevices()) {
    EXPECT_EQ(PlanFusion(module, Target::Xla(each)).ok(), each.platform != Platform::kTpu) << each.id;
    EXPECT_EQ(each.is_nvidia(), each.compute_capability > 0) << each.id;
    EXPECT_GT(std::min(each.memory_bytes, each.bandwidth_bytes_per_s), 0) << each.id;
  }
}

TEST(Devices, AStreamingKernelIsSlowerWithLessBandwidth) {
  const Module module = ParseOrThrow(kSoftplus);
  Device slow = H100().device();
  ASSERT_TRUE(OverrideFigure(slow, "bandwidth_bytes_per_s=1e11").ok());
  const double streaming_ps = 2.0 * 4096 * 4096 * 4 / 1e11 * 1e12;
  EXPECT_NEAR(PlanFusion(module, Target::Xla(slow))->groups().front().cost().time_ps, streaming_ps, streaming_ps / 100);
  EXPECT_LT(PlanFusion(module, H100())->groups().front().cost().time_ps, streaming_ps / 10);
}

TEST(Devices, WithLessBandwidthAValueIsRecomputedAndNotStored) {
  const Module module = ParseOrThrow(R"(
    x = f32[4096,4096] parameter(0)
    s = sine(x)
    b = f32[64,4096,4096] broadcast(s), dimensions={1,2}
    ROOT n = negate(b))");
  Device slow = H100().device();
  ASSERT_TRUE(OverrideFigure(slow, "bandwidth_bytes_per_s=1e11").ok());
  EXPECT_EQ(PlanFusion(module, H100())->groups().size(), 2);
  EXPECT_EQ(PlanFusion(module, Target::Xla(slow))->groups().size(), 1);
}

TEST(Devices, AMissingOrForeignDriverLibraryIsNamed) {
  const std::string message(
      DetectDevice({.cuda = {"libabsent.so"}, .hip = {"libm.so.6"}, .level_zero = {"libgone.so"}}).status().message());
  EXPECT_THAT(message, testing::HasSubstr("CUDA: no driver library (libabsent.so"));
  EXPECT_THAT(message, testing::HasSubstr("HIP: libm.so.6 failed to start: it has no hipInit"));
  EXPECT_THAT(message, testing::HasSubstr("Level Zero: no driver library (libgone.so"));
}

}  // namespace
}  // namespace hlofuse

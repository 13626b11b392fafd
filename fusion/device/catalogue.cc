// The devices that can be planned for without having one. docs/devices.md says where the figures come from.
#include "hlofuse/fusion/device/catalogue.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"

#include "hlofuse/fusion/device/figures.h"
#include "hlofuse/hlo/text/concat.h"

namespace hlofuse {
namespace {

struct Architecture {
  std::string_view name;
  Platform platform;
  int compute_capability = 0;
  int64_t fpus_per_core = 0;
  int64_t threads_per_core = 0;
  int64_t warp_size = 0;
  int64_t shared_bytes_per_block = 0;
  int64_t shared_bytes_opt_in = 0;
  int64_t shared_bytes_per_core = 0;
  std::string_view typical_product = {};  // Taken where only the architecture is known.
  FigureSource fpus_and_threads = FigureSource::kCatalogue;
};

// One device as software sees it: a die of an MI250X, and what JAX counts as one TPU.
struct Product {
  std::string_view id;
  std::string_view name;
  std::string_view architecture;
  int64_t memory_bytes;
  int64_t bandwidth_bytes_per_s;
  int64_t core_count;
  double clock_ghz;
  int64_t l2_cache_bytes;
  std::string_view spellings;
};

// clang-format off
constexpr Architecture kArchitectures[] = {
    {"sm_60",  Platform::kCuda,       60,  64, 2048, 32,  49'152,  49'152,  65'536, "p100"},
    {"sm_70",  Platform::kCuda,       70,  64, 2048, 32,  49'152,  98'304,  98'304, "v100"},
    {"sm_75",  Platform::kCuda,       75,  64, 1024, 32,  49'152,  65'536,  65'536, "t4"},
    {"sm_80",  Platform::kCuda,       80,  64, 2048, 32,  49'152, 166'912, 167'936, "a100-sxm-80"},
    {"sm_86",  Platform::kCuda,       86, 128, 1536, 32,  49'152, 101'376, 102'400, "a10"},
    {"sm_89",  Platform::kCuda,       89, 128, 1536, 32,  49'152, 101'376, 102'400, "l40s"},
    {"sm_90",  Platform::kCuda,       90, 128, 2048, 32,  49'152, 232'448, 233'472, "h100-sxm"},
    {"sm_100", Platform::kCuda,      100, 128, 2048, 32,  49'152, 232'448, 233'472, "b200"},
    {"sm_103", Platform::kCuda,      103, 128, 2048, 32,  49'152, 232'448, 233'472, "b300"},
    {"sm_120", Platform::kCuda,      120, 128, 1536, 32,  49'152, 101'376, 102'400, "rtx-pro-6000"},
    {"gfx90a", Platform::kRocm,        0, 128, 2048, 64,  65'536,  65'536,  65'536, "mi250x"},
    {"gfx942", Platform::kRocm,        0, 128, 2048, 64,  65'536,  65'536,  65'536, "mi300x", FigureSource::kAssumed},
    {"gfx950", Platform::kRocm,        0, 128, 2048, 64, 163'840, 163'840, 163'840, "mi355x", FigureSource::kAssumed},
    {"PVC",    Platform::kLevelZero,   0, 128, 1024, 32, 131'072, 131'072, 131'072, "pvc-1100"},
    {"BMG",    Platform::kLevelZero,   0, 128, 1024, 32, 131'072, 131'072, 131'072, "bmg-b580"},
    {"tpu",    Platform::kTpu},
};

// The default comes first.
constexpr Product kProducts[] = {
    {"h100-sxm", "NVIDIA H100 SXM", "sm_90", 84'942'979'072, 3'352'320'000'000, 132, 1.98, 52'428'800,
     "NVIDIA H100 80GB HBM3|nvidia-h100-80gb|nvidia-h100-mega-80gb|a3-highgpu-8g|a3-megagpu-8g|p5.48xlarge|"
     "Standard_ND96isr_H100_v5|H100 SXM5"},
    {"p100", "NVIDIA P100 SXM2 16 GB", "sm_60", 17'066'885'120, 732'160'000'000, 56, 1.4805, 4'194'304,
     "Tesla P100-SXM2-16GB"},
    {"v100", "NVIDIA V100 SXM2 16 GB", "sm_70", 16'935'682'048, 898'048'000'000, 80, 1.53, 6'291'456,
     "Tesla V100-SXM2-16GB|nvidia-tesla-v100"},
    {"t4", "NVIDIA T4", "sm_75", 15'843'721'216, 320'064'000'000, 40, 1.59, 4'194'304,
     "Tesla T4|nvidia-tesla-t4|g4dn.xlarge"},
    {"a100-sxm-40", "NVIDIA A100 SXM 40 GB", "sm_80", 42'331'013'120, 1'555'200'000'000, 108, 1.41, 41'943'040,
     "NVIDIA A100-SXM4-40GB|A100-SXM4-40GB|nvidia-tesla-a100|a2-highgpu-8g|p4d.24xlarge"},
    {"a100-sxm-80", "NVIDIA A100 SXM 80 GB", "sm_80", 85'100'068'864, 2'039'040'000'000, 108, 1.41, 41'943'040,
     "NVIDIA A100-SXM4-80GB|nvidia-a100-80gb|p4de.24xlarge"},
    {"a100-pcie-80", "NVIDIA A100 PCIe 80 GB", "sm_80", 79'050'250'240, 2'039'000'000'000, 108, 1.1105, 41'943'040,
     "NVIDIA A100 80GB PCIe"},
    {"a10", "NVIDIA A10", "sm_86", 23'696'375'808, 600'096'000'000, 72, 1.695, 6'291'456,
     "Standard_NV36ads_A10_v5"},
    {"a6000", "NVIDIA RTX A6000", "sm_86", 51'041'271'808, 768'096'000'000, 84, 1.8, 6'291'456, ""},
    {"rtx3090", "NVIDIA GeForce RTX 3090", "sm_86", 25'443'893'248, 936'096'000'000, 82, 1.695, 6'291'456, ""},
    {"l4", "NVIDIA L4", "sm_89", 23'612'293'120, 300'048'000'000, 58, 2.04, 50'331'648,
     "g2-standard-12|g6.xlarge"},
    {"l40s", "NVIDIA L40S", "sm_89", 47'576'711'168, 864'096'000'000, 142, 2.52, 100'663'296,
     "g6e.xlarge"},
    {"rtx4090", "NVIDIA GeForce RTX 4090", "sm_89", 25'250'627'584, 1'008'096'000'000, 128, 2.52, 75'497'472, ""},
    {"h100-pcie", "NVIDIA H100 PCIe", "sm_90", 84'942'979'072, 2'039'040'000'000, 114, 1.755, 52'428'800, ""},
    {"h200", "NVIDIA H200", "sm_90", 151'397'597'184, 4'800'000'000'000, 132, 1.98, 62'914'560,
     "NVIDIA H200 141GB HBM3e|nvidia-h200-141gb|a3-ultragpu-8g|p5e.48xlarge|p5en.48xlarge|Standard_ND96isr_H200_v5"},
    {"b200", "NVIDIA B200", "sm_100", 191'514'411'008, 7'672'320'000'000, 148, 1.965, 132'644'864,
     "a4-highgpu-8g|p6-b200.48xlarge"},
    {"gb200", "NVIDIA GB200", "sm_100", 197'897'748'480, 7'928'064'000'000, 152, 2.062, 135'528'448,
     "a4x-highgpu-4g"},
    {"b300", "NVIDIA B300", "sm_103", 297'021'865'984, 7'936'000'000'000, 158, 1.965, 135'528'448,
     "NVIDIA B300 SXM6 AC|p6-b300.48xlarge"},
    {"gb300", "NVIDIA GB300", "sm_103", 297'021'079'552, 7'928'064'000'000, 152, 2.07, 135'528'448, ""},
    {"rtx5090", "NVIDIA GeForce RTX 5090", "sm_120", 33'668'857'856, 1'792'128'000'000, 170, 2.407, 100'663'296, ""},
    {"rtx-pro-6000", "NVIDIA RTX PRO 6000 Blackwell", "sm_120", 103'079'215'104, 1'792'000'000'000, 188, 2.6, 134'217'728,
     "NVIDIA RTX PRO 6000 Blackwell Workstation Edition|rtx6000pro"},
    {"mi210", "AMD Instinct MI210", "gfx90a", 67'628'957'696, 1'638'400'000'000, 104, 1.7, 8'388'608, ""},
    {"mi250x", "AMD Instinct MI250X, one die", "gfx90a", 67'628'957'696, 1'638'400'000'000, 110, 1.7, 8'388'608, ""},
    {"mi300x", "AMD Instinct MI300X", "gfx942", 206'141'652'992, 5'300'000'000'000, 304, 2.1, 33'554'432,
     "AMD Instinct MI300X OAM|AMD Instinct MI300X VF|Standard_ND96isr_MI300X_v5"},
    {"mi350x", "AMD Instinct MI350X", "gfx950", 309'237'645'312, 8'000'000'000'000, 256, 2.2, 33'554'432,
     "AMD Instinct MI350X OAM|AMD Instinct MI350X VF"},
    {"mi355x", "AMD Instinct MI355X", "gfx950", 309'237'645'312, 8'000'000'000'000, 256, 2.4, 33'554'432,
     "AMD Instinct MI355X OAM|AMD Instinct MI355X VF"},
    {"pvc-1100", "Intel Data Center GPU Max 1100", "PVC", 48'946'688'000, 1'228'800'000'000, 56, 1.55, 201'326'592,
     "Max 1100"},
    {"bmg-b580", "Intel Arc B580", "BMG", 12'168'933'376, 456'000'000'000, 20, 2.85, 18'874'368,
     "Intel(R) Arc(TM) B580 Graphics|B580|bmg_g21"},
    {"tpu-v2", "TPU v2", "tpu", 8'000'000'000, 358'000'000'000, 0, 0, 0, ""},
    {"tpu-v3", "TPU v3", "tpu", 17'200'000'000, 412'500'000'000, 0, 0, 0, ""},
    {"tpu-v4i", "TPU v4i", "tpu", 8'590'000'000, 614'000'000'000, 0, 0, 0,
     "TPU v4 lite"},
    {"tpu-v4", "TPU v4", "tpu", 34'400'000'000, 1'230'000'000'000, 0, 0, 0,
     "v4|tpu-v4-podslice|ct4p-hightpu-4t"},
    {"tpu-v5e", "TPU v5e", "tpu", 17'200'000'000, 820'000'000'000, 0, 0, 0,
     "TPU v5 lite|v5litepod|tpu-v5-lite-podslice|ct5lp-hightpu-4t"},
    {"tpu-v5p", "TPU v5p", "tpu", 103'000'000'000, 2'460'000'000'000, 0, 0, 0,
     "TPU v5|v5p|tpu-v5p-slice|ct5p-hightpu-4t"},
    {"tpu-v6e", "TPU v6e", "tpu", 34'400'000'000, 1'640'000'000'000, 0, 0, 0,
     "TPU v6 lite|v6e|tpu-v6e-slice|ct6e-standard-4t"},
    {"tpu-7", "TPU 7", "tpu", 103'000'000'000, 3'700'000'000'000, 0, 0, 0,
     "tpu7-standard-4t"},
    {"tpu-7x", "TPU 7x", "tpu", 103'000'000'000, 3'700'000'000'000, 0, 0, 0,
     "tpu7x-standard-4t"},
};
// clang-format on

Device DeviceOf(const Product& product) {
  const Architecture& architecture = *std::ranges::find(kArchitectures, product.architecture, &Architecture::name);
  Device device{.id = std::string(product.id),
                .name = std::string(product.name),
                .compute_capability = architecture.compute_capability,
                .platform = architecture.platform,
                .architecture = std::string(architecture.name)};
  const std::pair<Figure, int64_t> figures[] = {{Figure::kMemory, product.memory_bytes},
                                                {Figure::kBandwidth, product.bandwidth_bytes_per_s},
                                                {Figure::kCores, product.core_count},
                                                {Figure::kL2Cache, product.l2_cache_bytes},
                                                {Figure::kWarpSize, architecture.warp_size},
                                                {Figure::kSharedMemoryPerBlock, architecture.shared_bytes_per_block},
                                                {Figure::kSharedMemoryPerBlockOptIn, architecture.shared_bytes_opt_in},
                                                {Figure::kSharedMemoryPerCore, architecture.shared_bytes_per_core}};
  for (const auto& [figure, value] : figures) SetWholeFigure(device, figure, value, FigureSource::kCatalogue);
  SetWholeFigure(device, Figure::kFpusPerCore, architecture.fpus_per_core, architecture.fpus_and_threads);
  SetWholeFigure(device, Figure::kThreadsPerCore, architecture.threads_per_core, architecture.fpus_and_threads);
  SetClock(device, product.clock_ghz, FigureSource::kCatalogue);
  SetMatrixAndLinkRates(device);
  return device;
}

}  // namespace

std::vector<CatalogueEntry> Catalogue() {
  std::vector<CatalogueEntry> entries;
  for (const Product& each : kProducts) entries.push_back({DeviceOf(each), each.spellings});
  return entries;
}

std::vector<Device> KnownDevices() {
  std::vector<Device> devices;
  for (const Product& each : kProducts) devices.push_back(DeviceOf(each));
  return devices;
}

std::string_view TypicalDeviceId(std::string_view architecture) {
  const auto* same = std::ranges::find(kArchitectures, architecture, &Architecture::name);
  if (same != std::end(kArchitectures)) return same->typical_product;
  int capability = 0;
  if (!architecture.starts_with("sm_") || !absl::SimpleAtoi(ToAbsl(architecture.substr(3)), &capability)) return {};
  std::string_view nearest;
  for (const Architecture& each : kArchitectures) {
    if (each.platform == Platform::kCuda && each.compute_capability <= capability) nearest = each.typical_product;
  }
  return nearest;
}

void SetComputeCapability(Device& device, int major, int minor) {
  device.compute_capability = 10 * major + minor;
  device.architecture = Concat("sm_", device.compute_capability);
}

void SetFpusByComputeCapability(Device& device) {
  for (const Architecture& each : kArchitectures) {
    if (each.platform != Platform::kCuda || each.compute_capability > device.compute_capability) break;
    const bool same = each.compute_capability == device.compute_capability;
    SetWholeFigure(device, Figure::kFpusPerCore, each.fpus_per_core,
                   same ? FigureSource::kCatalogue : FigureSource::kAssumed);
  }
}

}  // namespace hlofuse

#include "hlofuse/fusion/target.h"

#include "hlofuse/fusion/backend.h"

namespace hlofuse {

Target Target::Custom(Device device, Backend backend, Emitters beneath) {
  Target target(std::move(device), beneath);
  target.backend_ = std::make_shared<const Backend>(std::move(backend));
  return target;
}

}  // namespace hlofuse

// `hlofuse shape`: a shape or its tiled bitcast, and its sizes.
#include <optional>
#include <string>

#include "absl/strings/ascii.h"

#include "cli/command.h"
#include "cli/files.h"
#include "hlofuse/hlo/parser.h"
#include "hlofuse/hlo/text/concat.h"
#include "hlofuse/hlo/text/diagnostic.h"
#include "hlofuse/hlo/tiled_bitcast.h"

namespace hlofuse::cli {
namespace {

absl::StatusOr<const Shape*> ShapeArgument(const std::string& text, const std::string& name, Module& module) {
  const absl::StatusOr<const Shape*> shape = ParseShape(text, module, name);
  // The message brings its own position.
  return shape.ok() ? shape : absl::DataLossError(shape.status().message());
}

absl::Status BitcastRefusal(const Shape& from, std::string_view to, const absl::Status& reason) {
  return InvalidInput(Printable(Concat("cannot bitcast ", from.text, " to ", to, ": ", reason.message())));
}

// The target is an element type to infer a shape for, or a whole shape to verify.
absl::StatusOr<const Shape*> BitcastShape(const Shape& from, const std::string& target, Module& module) {
  if (target.find('[') != std::string::npos) {
    const absl::StatusOr<const Shape*> to = ShapeArgument(target, "<bitcast>", module);
    if (!to.ok()) return to;
    const absl::Status status = VerifyTiledBitcast(from, **to);
    return status.ok() ? to : BitcastRefusal(from, (*to)->text, status);
  }
  const std::optional<ElementType> type = ElementTypeNamed(absl::AsciiStrToLower(target));
  if (!type) return InvalidInput("unknown element type '", Printable(target), "'");
  const absl::StatusOr<const Shape*> to = InferTiledBitcast(from, *type, module);
  return to.ok() ? to : BitcastRefusal(from, Name(*type), to.status());
}

}  // namespace

absl::Status RunShape(const Options& options) {
  Module module;
  absl::StatusOr<const Shape*> shape = ShapeArgument(options.shape, "<shape>", module);
  if (shape.ok() && options.bitcast) shape = BitcastShape(**shape, *options.bitcast, module);
  if (!shape.ok()) return shape.status();
  const Shape& result = **shape;
  return WriteFile(options.output,
                   Concat(Printable(result.text), "\n", result.element_count, " elements\n", result.padded_byte_size,
                          " bytes with padding\n", result.byte_size, " bytes without padding\n"));
}

}  // namespace hlofuse::cli

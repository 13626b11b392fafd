#include "hlofuse/emitters/launch/npy.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"

#include "hlofuse/hlo/text/concat.h"

namespace hlofuse::launch {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kNpyAlignment = 64;
constexpr size_t kLongestQuoted = 200;

// Without the mark of byte order.
std::string NumpyType(ElementType type) {
  const bool is_numpy_float = type == ElementType::kF16 || type == ElementType::kF32 || type == ElementType::kF64;
  const char* kind = type == ElementType::kPred            ? "b"
                     : Family(type) == TypeFamily::kSigned ? "i"
                     : IsComplex(type)                     ? "c"
                     : is_numpy_float                      ? "f"
                                                           : "u";
  return Concat(kind, ByteWidth(type));
}

// ml_dtypes has NumPy save its types as raw bytes, but for float8_e5m2, which it calls a float of one byte.
bool IsSavedAs(ElementType type, std::string_view saved) {
  const std::string plain = NumpyType(type);
  const bool is_of_ml_dtypes = IsFloating(type) ? plain.starts_with('u') : IsInteger(type) && BitWidth(type) < 8;
  return saved == plain || (is_of_ml_dtypes && saved == Concat("V", ByteWidth(type))) ||
         (type == ElementType::kF8E5M2 && saved == "f1");
}

void SwapBytes(std::string& elements, ElementType type) {
  const int width = ByteWidth(type) / (IsComplex(type) ? 2 : 1);
  for (auto at = elements.begin(); at != elements.end(); at += width) std::reverse(at, at + width);
}

std::string NumpyShape(const ArrayLayout& layout) {
  return Concat("(", absl::StrJoin(layout.dimensions, ","), layout.dimensions.size() == 1 ? ",)" : ")");
}

// The header has lost its spaces.
std::string_view Field(std::string_view header, std::string_view before, char end) {
  const size_t found = header.find(before);
  if (found == std::string_view::npos) return {};
  header.remove_prefix(found + before.size());
  return header.substr(0, std::min(header.find(end), kLongestQuoted));
}

}  // namespace

absl::StatusOr<std::string> ParseNpy(std::string_view file, const ArrayLayout& expected) {
  if (!file.starts_with(kNpyMagic) || file.size() < kNpyMagic.size() + 6) return InvalidInput("it is not a .npy file");
  const size_t length_bytes = file[kNpyMagic.size()] == 1 ? 2 : 4;
  file.remove_prefix(kNpyMagic.size() + 2);
  size_t length = 0;
  for (size_t at = length_bytes; at-- > 0;) length = length << 8 | static_cast<unsigned char>(file[at]);
  std::string header(file.substr(length_bytes, length));
  std::erase(header, ' ');
  file.remove_prefix(std::min(file.size(), length_bytes + length));

  const std::string_view descr = Field(header, "'descr':'", '\'');
  const std::string shape = Concat(Field(header, "'shape':", ')'), ")");
  if (descr.empty() || !IsSavedAs(expected.type, descr.substr(1)) || shape != NumpyShape(expected)) {
    return InvalidInput("it holds ", absl::CEscape(ToAbsl(descr)), " of shape ", absl::CEscape(shape), ", and ",
                        Name(expected.type), "[", absl::StrJoin(expected.dimensions, ","), "] needs <",
                        NumpyType(expected.type), " of shape ", NumpyShape(expected));
  }
  const int64_t bytes = expected.element_count() * ByteWidth(expected.type);
  if (std::ssize(file) != bytes)
    return InvalidInput("it has ", file.size(), " bytes of elements, and its shape needs ", bytes);
  std::string elements(file);
  if (descr.starts_with('>')) SwapBytes(elements, expected.type);
  if (header.find("'fortran_order':True") == std::string::npos) return elements;
  ArrayLayout by_columns{expected.type, expected.dimensions, expected.minor_to_major, 8 * ByteWidth(expected.type)};
  std::iota(by_columns.minor_to_major.begin(), by_columns.minor_to_major.end(), 0);
  return ToRowMajor(by_columns, elements);
}

std::string NpyHeader(const ArrayLayout& layout) {
  std::string header = Concat("{'descr': '", ByteWidth(layout.type) == 1 ? "|" : "<", NumpyType(layout.type),
                              "', 'fortran_order': False, 'shape': ", NumpyShape(layout), ", }");
  const size_t before = kNpyMagic.size() + 4;
  header.append(kNpyAlignment - 1 - (before + header.size()) % kNpyAlignment, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(header.size() & 0xff),
                                     static_cast<char>(header.size() >> 8)};
  return Concat(kNpyMagic, std::string_view(version_and_length, sizeof version_and_length), header);
}

}  // namespace hlofuse::launch

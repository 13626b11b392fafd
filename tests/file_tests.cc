// Runs each .hlo file under tests/ that has directives. With --update, rewrites their answers instead.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "gtest/gtest.h"

#include "tests/support/directives.h"
#include "tests/support/modules.h"

namespace hlofuse {
namespace {

class FileTest : public testing::Test {
 public:
  FileTest(std::filesystem::path path, bool update) : path_(std::move(path)), update_(update) {}

  void TestBody() override {
    const std::string stored = ReadText(path_);
    ASSERT_NE(stored.find("\n// > "), std::string::npos) << "the file has no directive";
    const std::string answered = AnswerDirectives(stored);
    if (update_) {
      std::ofstream(path_) << answered;
    } else {
      EXPECT_EQ(stored, answered) << "If the new answers are right, run ./dev test --update";
    }
  }

 private:
  std::filesystem::path path_;
  bool update_;
};

void RegisterFileTests(bool update) {
  const std::filesystem::path root = SourcePath("tests");
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    const std::filesystem::path& path = entry.path();
    const std::string folder = path.parent_path().lexically_relative(root).string();
    if (path.extension() != ".hlo" || folder == "fusion/xla_answers") continue;
    testing::RegisterTest(("Files/" + folder).c_str(), path.stem().c_str(), nullptr, nullptr, path.c_str(), 1,
                          [=]() -> FileTest* { return new FileTest(path, update); });
  }
}

}  // namespace
}  // namespace hlofuse

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  hlofuse::RegisterFileTests(std::count(argv, argv + argc, std::string_view("--update")) > 0);
  return RUN_ALL_TESTS();
}
